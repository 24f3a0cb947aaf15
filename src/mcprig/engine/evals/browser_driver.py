"""The built-in agent, with its conversation shown in a browser and its apps in place."""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from mcprig.agents.toolbox import Toolbox
from mcprig.apps.browser import BrowserUnavailable
from mcprig.apps.host import AppHost, ForwardedRequest
from mcprig.apps.serving import AppBackend, app_timeout, refuse_if_forbidden
from mcprig.core.app_evidence import AppGone, Attachment
from mcprig.core.apps import Profile, UnusableView, view_uri
from mcprig.core.evals import AgentSettings
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.text import quote
from mcprig.core.transcript import CallOutcome, PromptRound, Screenshot, ToolUse
from mcprig.engine.context import RunContext
from mcprig.engine.evals.drivers import BuiltinDriver, CheckTools, Sessions
from mcprig.engine.failures import StepFailure
from mcprig.engine.server_session import ServerSession
from mcprig.models.chat import ChatModel
from mcprig.rules.views import BROWSER
from mcprig.wire.interception import ToolInterceptor

if TYPE_CHECKING:
    from mcprig.apps.conversation_page import ConversationPage
    from mcprig.apps.live import RunningApp


class BrowserDriver(BuiltinDriver):
    def __init__(
        self,
        run: RunContext,
        settings: AgentSettings,
        interceptor: ToolInterceptor,
        model: ChatModel,
        profile: Profile,
        code: str,
    ) -> None:
        super().__init__(settings, interceptor, run.redactor, model)
        self._run, self._profile, self.code = run, profile, code
        self._page: ConversationPage | None = None
        self._apps: list[tuple[RunningApp, ServerSession]] = []

    async def ask(
        self, prompt: str, sessions: Sessions, timeout: float | None, check: CheckTools
    ) -> PromptRound:
        self._recorder = next(iter(sessions.values())).recorder
        page = self._page = self._page or await self._open()

        def check_and_show_calls(toolbox: Toolbox) -> None:
            check(toolbox)
            toolbox.after_use = partial(self._show, page, sessions)

        await page.add_message("user", self._redactor.text(prompt))
        round = await super().ask(prompt, sessions, timeout, check_and_show_calls)
        await page.add_message("answer", round.answer or "")
        if picture := await page.picture():
            self._recorder.add(Attachment("conversation.png", picture))
            round.screenshot = Screenshot("image/png", picture)
        return round

    async def close(self) -> None:
        if (page := self._page) is None:
            return
        self._page = None
        try:
            for app, session in self._apps:
                session.recorder.add(app.take_activity())
            if video := await page.video():
                self._recorder.add(Attachment("conversation.webm", video))
        finally:
            await page.host_page.close()

    async def _open(self) -> "ConversationPage":
        try:
            await self._run.browser.chromium()
        except BrowserUnavailable as error:
            raise StepFailure.of(BROWSER, str(error)) from None
        from mcprig.apps.conversation_page import ConversationPage

        title = f"Emulated host: {self._profile}"
        return await ConversationPage.open(
            self._run.browser, app_timeout(self._run.settings.limits), title, self.code or ""
        )

    async def _show(
        self, page: "ConversationPage", sessions: Sessions, use: ToolUse, tool: JsonObject, result: JsonObject
    ) -> None:
        await page.add_message("call", f"{use.name} {quote(use.arguments, 200)}")
        if view_uri(tool, self._profile) is None:
            return
        if use.fate is CallOutcome.SKIPPED:
            self.hidden_app = use.name
            return
        session, redact = sessions[use.server or ""], self._redactor.data
        backend = AppBackend(session, partial(self._intercept, use.server or ""))
        backend.redact = redact  # the screenshot goes to a model
        with suppress(UnusableView, AppGone):  # the rules report these
            host = await backend.host_for(tool, self._profile, {})
            host.send_outcome(use.arguments, redact(result))
            app = await page.host_page.show(
                use.name, host, backend.serve, session.recorder.now, session.redactor
            )
            self._apps.append((app, session))
            await app.measure("in the conversation")

    def _intercept(self, server: str, host: AppHost, request: ForwardedRequest) -> bool:
        if (stub := self._interceptor.stub_for(server, request.params["name"])) is not None:
            host.answer(request, stub)
        return stub is not None or refuse_if_forbidden(
            self._interceptor.overrides.policy, host, request, server
        )
