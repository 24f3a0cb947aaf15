"""Carries out the steps of a test that open an app, use it and look at it."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

from msgspec import UNSET, structs

from mcprig.apps.browser import BrowserUnavailable
from mcprig.apps.serving import AppBackend, app_timeout, refuse_if_forbidden
from mcprig.core.app_evidence import AppGone, Attachment
from mcprig.core.apps import UnusableView, profile_for, view_uri
from mcprig.core.catalog import ListKind, no_such_tool
from mcprig.core.finding import Blame
from mcprig.core.jsonvalue import JsonObject, as_object, as_words
from mcprig.core.policy import ToolPolicy
from mcprig.core.registry import REGISTRY
from mcprig.core.steps import SUCCESS, VIEW_KEYS, Expect, Step
from mcprig.core.transcript import CallOutcome, ToolUse
from mcprig.engine.failures import StepFailure
from mcprig.engine.server_session import ServerSession
from mcprig.engine.spec.request_step import check_and_save, run_request
from mcprig.matchers import Observed, match
from mcprig.matchers.agent import tools_named_in
from mcprig.matchers.observed import AppState
from mcprig.rules.steps import APP_OPENS, APP_USABLE, TOOL_LISTED
from mcprig.rules.views import BROWSER
from mcprig.store.snapshots import Snapshots

if TYPE_CHECKING:
    from mcprig.apps.host_page import HostPage
    from mcprig.apps.live import RunningApp

_DEFAULT_TIMEOUT = 5.0  # for what a step expects to come true
_POLL_INTERVAL = 0.05
_ABSENCE_WATCH = 1.0  # the least time to watch for a call or a text that should not come
_SAY_WHICH = "Say which, with `nth`."


class AppStepRunner:
    """One app at a time, until the test ends."""

    def __init__(self, snapshots: Snapshots, policy: ToolPolicy) -> None:
        self._snapshots, self._policy = snapshots, policy
        self._page: HostPage | None = None
        self._session: ServerSession | None = None
        self._app: RunningApp | None = None

    async def run(
        self, step: Step, session: ServerSession, timeout: float | None, saved: JsonObject
    ) -> Observed:
        """Raises `StepFailure`, `WireError` and `AppGone`."""
        expect, observed = step.expect or SUCCESS, Observed("app", {"content": []})
        view_keys = {key: getattr(expect, key) for key in VIEW_KEYS}
        if step.app is not None:
            call_expectation = structs.replace(expect, **dict.fromkeys(VIEW_KEYS, UNSET))
            call = Step(call=step.app, arguments=step.arguments, expect=call_expectation, save=step.save)
            observed = await run_request(call, session, timeout, self._snapshots, saved)
            await self._open(step, session, timeout, observed)
        assert self._app is not None
        host = self._app.host
        _require_tools(expect, host.tools or {})
        since = (0, 0) if step.app else (len(host.calls), len(host.messages))
        try:
            await self._act(self._app, step, timeout or _DEFAULT_TIMEOUT)
            deadline = monotonic() + (timeout or _DEFAULT_TIMEOUT)
            await self._wait_for_expectations(self._app, Expect(**view_keys), since, deadline)
            if expect.never or expect.not_visible is not UNSET:
                absent = Expect(never=expect.never, not_visible=expect.not_visible)
                await self._watch(self._app, absent, since, deadline, step.timeout or _ABSENCE_WATCH)
        except StepFailure as failure:
            self._backend.raise_if_server_failed()
            for finding in failure.findings:
                finding.subject = self._app.name
                if finding.rule in ("expect-calls", "expect-never"):  # their matchers' fix speaks of a model
                    finding.fix = REGISTRY.rules[finding.rule].fix
            with suppress(AppGone):
                self._attach("failed.png", await self._app.picture())
            raise
        self._backend.raise_if_server_failed()
        return observed

    async def close(self, gently: bool = True) -> None:
        page, app, session = self._page, self._app, self._session
        self._page = self._app = None
        try:
            if app and session:
                with suppress(AppGone):
                    if gently:
                        await app.tear_down()
                session.recorder.add(app.take_activity())
        finally:
            if page and session:
                await session.run.browser.return_page(page)

    async def _open(
        self, step: Step, session: ServerSession, timeout: float | None, called: Observed
    ) -> None:
        await self.close()
        name = as_words(step.app)
        tool = session.catalog.named(ListKind.TOOLS)[name]
        profile = step.host or profile_for(tool)
        self._session, self._backend = (
            session,
            AppBackend(session, partial(refuse_if_forbidden, self._policy)),
        )
        try:
            host = await self._backend.host_for(tool, profile, {})
            await session.run.browser.chromium()
        except UnusableView as fault:
            blame = Blame.SERVER if view_uri(tool, profile) else Blame.TEST
            message = f"its app cannot be shown: {fault}"
            raise StepFailure.of(APP_OPENS, message, name, blame=blame).at("app") from None
        except BrowserUnavailable as error:
            raise StepFailure.of(BROWSER, str(error)) from None
        host.send_outcome(as_object(step.arguments), called.result, called.text)
        self._page = await session.run.browser.borrow_page(timeout or app_timeout(session.limits))
        self._app = await self._page.show(
            name, host, self._backend.serve, session.recorder.now, session.redactor
        )

    async def _act(self, app: "RunningApp", step: Step, timeout: float) -> None:
        from mcprig.apps.gestures import GestureFailed, perform

        if step.theme:
            await app.set_theme(step.theme)
        elif step.app is None:
            app.host.unusual_event = None
            try:
                await perform(app, step, timeout)
            except GestureFailed as error:
                if error.is_ambiguous:
                    raise StepFailure.of(APP_USABLE, str(error), fix=_SAY_WHICH, blame=Blame.TEST) from None
                raise StepFailure.of(APP_USABLE, str(error)) from None
        if step.app is None:
            await app.settle()

    async def _wait_for_expectations(
        self, app: "RunningApp", expect: Expect, since: tuple[int, int], deadline: float
    ) -> None:
        """A screenshot is taken once the rest holds, since it may become the baseline."""
        while (
            mismatches := match(expect, observed := await self._observe(app, since))
        ) and monotonic() < deadline:
            if all(each.place[0] == "never" for each in mismatches):  # a call that was made cannot be undone
                break
            await asyncio.sleep(_POLL_INTERVAL)
        assert observed.view is not None
        if expect.screenshot and not match(expect, observed):
            observed.view.picture = await app.stable_screenshot()
            while match(expect, observed) and observed.view.marked and monotonic() < deadline:
                observed.view.picture = await app.stable_screenshot()
        try:
            check_and_save(Step(expect=expect), observed, {})
        except StepFailure:
            if observed.view.marked:
                self._attach("difference.png", observed.view.marked)
            raise

    async def _watch(
        self, app: "RunningApp", absent: Expect, since: tuple[int, int], deadline: float, at_least: float
    ) -> None:
        """Only waiting can show that something does not come. It goes on while the app is at work."""
        earliest, is_over = monotonic() + at_least, False
        while not is_over:
            await asyncio.sleep(_POLL_INTERVAL)
            left = deadline - monotonic()
            is_over = monotonic() >= earliest and (left <= 0 or not await app.is_busy(left))
            check_and_save(Step(expect=absent), await self._observe(app, since), {})

    async def _observe(self, app: "RunningApp", since: tuple[int, int]) -> Observed:
        text, whole_text, own_text = await app.texts()
        view = AppState(text, app.host.messages[since[1] :], whole_text=whole_text, own_text=own_text)
        uses = [
            ToolUse(name=call.name, arguments=call.arguments, fate=CallOutcome.RAN)
            for call in app.host.calls[since[0] :]
        ]
        return Observed("app", {}, baselines=self._snapshots, uses=uses, view=view)

    def _attach(self, name: str, picture: bytes) -> None:
        assert self._session is not None
        self._session.recorder.add(Attachment(name, picture))


def _require_tools(expect: Expect, listed: Collection[str]) -> None:
    """Otherwise `never` would hold for a misspelt name."""
    for name in tools_named_in(expect):
        if name not in listed:
            raise StepFailure.of(TOOL_LISTED, no_such_tool(name, listed), name, fix="Correct the name.")
