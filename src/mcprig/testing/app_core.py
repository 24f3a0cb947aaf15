"""What Python's sync and async tests and JavaScript's share of apps in a browser.

Every coroutine here runs on the portal's loop. Verdicts come as exceptions.
"""

import asyncio
import atexit
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from tempfile import mkdtemp
from time import monotonic
from typing import TYPE_CHECKING, Any

from mcprig.apps.browser import BrowserUnavailable, SharedBrowser
from mcprig.apps.host import AppCall, AppHost, ForwardedRequest, dimensions_of
from mcprig.apps.injections import CallInjector, ToolOutcome, made_up_answer
from mcprig.apps.serving import AppBackend, app_timeout
from mcprig.core.app_evidence import AppGone
from mcprig.core.apps import Theme, UnusableView, profile_for, view_of, view_uri
from mcprig.core.catalog import ListKind
from mcprig.core.errors import BaselineUnusable, UsageError
from mcprig.core.finding import Blame, Finding
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.record import EvidenceRecord
from mcprig.core.results import Verdict
from mcprig.core.secrets import Redactor
from mcprig.core.settings import RunSettings
from mcprig.core.steps import Injection, Step, as_viewport
from mcprig.core.text import seconds, some_of
from mcprig.engine.app_driver import AppDriver, start_injecting
from mcprig.engine.failures import StepFailure
from mcprig.engine.findings import finalize
from mcprig.engine.verdicts import decide
from mcprig.matchers import Observed
from mcprig.rules import Grader
from mcprig.rules.context import ServerRuleState
from mcprig.specs.files import read_text
from mcprig.store.snapshots import Snapshots
from mcprig.testing.client_core import ClientCore
from mcprig.testing.errors import ExpectationFailed, NoVerdict, ServerFault, error_for, with_verdict
from mcprig.testing.expectation import diff_lines, in_pythons_terms
from mcprig.testing.hosts import as_tool_result, checked_theme
from mcprig.testing.jsonable import arguments_of
from mcprig.testing.portal import wait_for
from mcprig.testing.results import ToolResult
from mcprig.testing.targets import require_positive

if TYPE_CHECKING:
    from mcprig.apps.host_page import HostPage
    from mcprig.apps.live import RunningApp, Serve

__tracebackhide__ = True
_MOCK_PATIENCE = 2.0  # a test may hold a mock's answer back, to look at the app meanwhile
MockAnswer = Callable[[AppCall], Awaitable[JsonObject]]
SnapshotsFor = Callable[[Redactor, bool], Snapshots]  # the flag says whether the screenshot has a name


@cache
def shared_browser() -> SharedBrowser:
    browser = SharedBrowser()
    atexit.register(lambda: wait_for(browser.close()))
    return browser


class OpenedApp:
    def __init__(self, group: "AppGroup", app: "RunningApp", client: ClientCore | None) -> None:
        self.group, self.app, self._client = group, app, client
        self.driver = AppDriver(app, self._keep_picture)
        self.result: ToolResult | None = None
        self._awaited: list[AppCall] = []
        self._pictures: list[Path] = []

    async def run(self, step: Step, snapshots: Snapshots | None = None) -> None:
        group = self.group
        group.require_open()
        failure, self._pictures = None, []
        try:
            with suppress(AppGone):
                await self.driver.run(step, step.timeout, snapshots)
        except StepFailure as error:
            failure = error
        await self.verify()  # a broken rule explains the failure, and a baseline must not be made from it
        if failure:
            raise group.error_for(failure, self._pictures)
        try:
            if snapshots:
                snapshots.save()
        except BaselineUnusable as error:
            raise NoVerdict(str(error)) from None

    def snapshots(self, step: Step, make: SnapshotsFor) -> Snapshots | None:
        """For the test's own thread, whose stack says which file asks."""
        wanted = step.expect.screenshot if step.expect else None
        return make(self.group.redactor, bool(getattr(wanted, "name", None))) if wanted else None

    async def emit_tool_result(self, result: Any) -> None:
        self.group.require_open()
        self.app.host.send_result(as_tool_result(result))
        await self.verify()

    async def next_call(self, tool: str, timeout: float | None) -> AppCall:
        host = self.app.host

        def first() -> AppCall | None:
            calls = (each for each in host.calls if each.name == tool and each.is_answered)
            return next((each for each in calls if not any(each is old for old in self._awaited)), None)

        def problem() -> str:
            if any(each.name == tool and not each.is_answered for each in host.calls):
                return f"got no answer to its call of {tool}"
            names = [each.name for each in host.calls]
            return f"did not call {tool}{' again' * (tool in names)}. It called {some_of(names) or 'nothing'}"

        await self._wait(first, timeout, problem)
        call = first()
        assert call is not None
        self._awaited.append(call)
        return call

    async def last_message(self, timeout: float | None) -> str:
        await self._wait(lambda: self.app.host.messages, timeout, lambda: "sent no message")
        return self.app.host.messages[-1]

    async def verify(self) -> None:
        await self.group.verify()
        if self._client and self._client.needs_verifying:
            await self._client.verify()
        if self.app.is_gone:  # though the rule that says why was accepted, or has raised before
            raise ServerFault(f"the app of {self.app.name} cannot be used")

    async def _wait(
        self, condition: Callable[[], object], timeout: float | None, problem: Callable[[], str]
    ) -> None:
        require_positive("timeout", timeout)
        if not await self.app.wait_until(condition, timeout := timeout or self.app.timeout):
            await self.verify()
            raise AssertionError(f"within {seconds(timeout)} the app {problem()}")

    def _keep_picture(self, name: str, picture: bytes) -> None:
        with suppress(OSError):
            folder = self._pictures[0].parent if self._pictures else Path(mkdtemp(prefix="mcprig-app-"))
            (folder / name).write_bytes(picture)
            self._pictures.append(folder / name)


class AppGroup:
    """The apps that one test has opened."""

    def __init__(self, settings: RunSettings, advice: Callable[[str], str] = in_pythons_terms) -> None:
        """`advice` puts a fix in the terms of the test's runner."""
        self.settings, self._advice = settings, advice
        self.redactor = Redactor({})
        self.findings: list[Finding] = []
        self.is_closed = False
        self._pages: list[HostPage] = []
        self._opened: list[OpenedApp] = []
        self._mock_errors: list[BaseException] = []

    def require_open(self) -> None:
        if self.is_closed:
            raise UsageError("the app is closed")

    async def open(self, client: ClientCore, step: Step, theme: Theme) -> OpenedApp:
        """`step` is an `app` step."""
        name, arguments, session = step.app or "", as_object(step.arguments), client.live.session
        context, definition = _context(step, theme), (await client.tool(name)).raw
        profile, backend = step.host or profile_for(definition), AppBackend(session)
        self.redactor = session.redactor
        injector, injection = self._start_injecting(step, session.catalog.named(ListKind.TOOLS))
        if injection and injection.error:
            observed = Observed("tools/call", *made_up_answer(injection))
            result = ToolResult(observed, f"tools/call {name}", self.redactor, self.settings)
        else:
            result = await client.call(name, arguments, {}, None)
        try:
            host = await client.perform(lambda: backend.host_for(definition, profile, context))
        except UnusableView as fault:
            kind = ServerFault if view_uri(definition, profile) else UsageError
            raise kind(f"the app of {name} cannot be shown: {fault}") from None

        async def serve(host: AppHost, request: ForwardedRequest) -> None:
            if not client.is_open:  # the server must not be started again
                return host.refuse(request, "the client is closed")
            return await backend.serve(host, request)

        host.send_input(arguments)
        outcome = ToolOutcome(result.raw, result.text, injection)
        opened = await self._show(name, host, serve, injector, outcome, client)
        opened.result = result
        return opened

    async def open_file(
        self, step: Step, theme: Theme, result: Any, tools: list[str], answer: MockAnswer, csp: Any
    ) -> OpenedApp:
        """`step` is an `app` step that names the file."""
        path, profile = Path(step.app or ""), step.host or "inspector"
        html = read_text(path)
        try:
            ui = arguments_of({"csp": csp}, {})
            view = view_of(f"ui://{path.name}", html, ui, profile != "chatgpt" or "ui/initialize" in html)
        except UnusableView as fault:
            raise UsageError(str(fault), str(path)) from None
        tool, listed = (
            {"name": path.name, "inputSchema": {"type": "object"}},
            {each: {"name": each} for each in tools},
        )
        host = AppHost(view, tool, listed, profile, _context(step, theme))
        injector, _ = self._start_injecting(step, listed)
        host.send_input(as_object(step.arguments))
        outcome = None if result is None else ToolOutcome(as_tool_result(result))
        return await self._show(path.name, host, partial(self._serve_mock, answer), injector, outcome, None)

    async def verify(self) -> None:
        """Raises for what the apps have done so far."""
        for app in self._apps() if not self.is_closed else ():
            with suppress(AppGone):
                await app.settle()
        shown: list[EvidenceRecord] = [app.take_activity() for app in self._apps()]
        graded = Grader(ServerRuleState(self.redactor, self.settings.limits), is_pinned=False).grade(shown)
        self.findings += (findings := finalize(graded, self.redactor, self.settings))
        if self._mock_errors:
            raise self._mock_errors.pop()
        if (decision := decide(findings, self.settings)).findings:
            raise error_for(decision)

    async def end_test(self) -> None:
        await self.verify()
        try:
            for opened in self._opened:
                opened.driver.require_injections_met()
        except StepFailure as failure:
            raise self.error_for(failure, []) from None

    async def close(self, error: BaseException | None = None, has_failed: bool = False) -> None:
        """After a failure only a mock's exception is raised. A broken rule is added to the test's `error`."""
        if self.is_closed:
            return
        self.is_closed = True
        if has_failed := has_failed or error is not None:
            self.forgive_injections()
        try:
            for app in self._apps():
                with suppress(AppGone):
                    await app.settle()
                    await app.tear_down()
        finally:
            await asyncio.gather(*(page.close() for page in self._pages))
        try:
            await self.end_test()
        except (ServerFault, NoVerdict) as fault:
            if not has_failed:
                raise
            if error:
                error.add_note(f"Its app also broke a rule:\n{fault}")
        finally:
            self._pages, self._opened = [], []

    def forgive_injections(self) -> None:
        """For a test that has failed before it came to them."""
        for opened in self._opened:
            opened.app.injector.unmet.clear()

    def error_for(self, failure: StepFailure, pictures: list[Path]) -> Exception:
        self.forgive_injections()
        decision = decide(findings := finalize(failure.findings, self.redactor, self.settings), self.settings)
        lines = [line for each in findings for line in diff_lines(each.message, each.diff)]
        lines += dict.fromkeys(self._advice(each.fix) for each in findings)
        message = "\n".join([*lines, *(f"picture: {each}" for each in pictures)])
        is_the_apps = any(each.blame is Blame.SERVER for each in findings)
        if is_the_apps and decision.verdict in (Verdict.FAILED, Verdict.SKIPPED):
            return with_verdict(ExpectationFailed(message, findings), decision)
        return error_for(decision, message)

    def _apps(self) -> Iterator["RunningApp"]:
        return (app for page in self._pages for app in page.apps)

    def _start_injecting(
        self, step: Step, listed: Mapping[str, JsonObject]
    ) -> tuple[CallInjector, Injection | None]:
        try:
            return start_injecting(step, listed)
        except StepFailure as failure:
            raise self.error_for(failure, []) from None

    async def _show(
        self,
        name: str,
        host: AppHost,
        serve: "Serve",
        injector: CallInjector,
        outcome: ToolOutcome | None,
        client: ClientCore | None,
    ) -> OpenedApp:
        try:
            chromium = await shared_browser().chromium()
        except BrowserUnavailable as problem:
            raise NoVerdict(str(problem)) from None
        from mcprig.apps.host_page import HostPage

        page = await HostPage.open(chromium, app_timeout(self.settings.limits), host.context["theme"])
        self._pages.append(page)
        self.is_closed = False  # an AppBrowser may be entered again
        app = page.add(name, host, serve, monotonic, self.redactor, injector)
        app.patience = None if client else _MOCK_PATIENCE
        self._opened.append(opened := OpenedApp(self, app, client))
        await page.load(app, outcome)
        await opened.verify()
        return opened

    async def _serve_mock(self, answer: MockAnswer, host: AppHost, request: ForwardedRequest) -> None:
        if request.call is None:
            return host.refuse(request, "there is no server")
        try:
            return host.answer(request, await answer(request.call))
        except asyncio.CancelledError:
            raise
        except BaseException as error:  # pytest.fail() raises no Exception
            self._mock_errors.append(error)
            return host.refuse(request, "the mock failed")


def _context(step: Step, theme: Theme) -> JsonObject:
    size = dimensions_of(as_viewport(step.viewport)) if step.viewport else {}
    return {"theme": checked_theme(theme)} | size
