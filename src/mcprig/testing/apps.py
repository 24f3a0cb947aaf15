"""Apps in a real browser, for sync tests.

The host runs on the portal's loop. The test gets its own Playwright, connected to the same browser.
"""

import asyncio
import atexit
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from time import monotonic
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from mcprig.apps.browser import BrowserUnavailable, SharedBrowser
from mcprig.apps.host import AppCall, AppHost, ForwardedRequest
from mcprig.apps.serving import AppBackend, app_timeout
from mcprig.core.app_evidence import AppGone
from mcprig.core.apps import PROFILES, Profile, Theme, UnusableView, profile_for, view_of, view_uri
from mcprig.core.errors import UsageError
from mcprig.core.finding import Finding
from mcprig.core.limits import Limits
from mcprig.core.secrets import Redactor
from mcprig.core.settings import RunSettings
from mcprig.core.text import seconds, some_of
from mcprig.engine.findings import finalize
from mcprig.engine.verdicts import decide
from mcprig.planning.settings import settings_from
from mcprig.rules import Grader
from mcprig.rules.context import ServerRuleState
from mcprig.specs.files import read_text
from mcprig.testing.client import Client
from mcprig.testing.errors import NoVerdict, ServerFault, error_for
from mcprig.testing.hosts import HostState, MockedTools, as_tool_result, checked_theme, mocked_result
from mcprig.testing.jsonable import arguments_of
from mcprig.testing.portal import wait_for
from mcprig.testing.results import ToolResult
from mcprig.testing.targets import StrPath, require_positive

if TYPE_CHECKING:
    from playwright.sync_api import Browser as Chromium, Frame

    from mcprig.apps.host_page import HostPage
    from mcprig.apps.live import RunningApp, Serve

__tracebackhide__ = True


@cache
def _shared_browser() -> SharedBrowser:
    browser = SharedBrowser()
    atexit.register(lambda: wait_for(browser.close()))
    return browser


class BrowserHost(HostState):
    def __init__(self, app: "RunningApp", verify: Callable[[], None]) -> None:
        super().__init__(app.host)
        self._app, self._verify = app, verify
        self._awaited: list[AppCall] = []

    def set_theme(self, theme: Theme) -> None:
        self._act(partial(self._app.set_theme, checked_theme(theme)))

    def emit_tool_result(self, result: Any) -> None:
        async def give() -> None:
            self._host.send_result(as_tool_result(result))

        self._act(give)

    def wait_for_call(self, tool: str, *, timeout: float | None = None) -> AppCall:
        """Returns the first answered call of the tool that no earlier wait has returned."""

        def first() -> AppCall | None:
            calls = (each for each in self._host.calls if each.name == tool and each.is_answered)
            return next((each for each in calls if not any(each is old for old in self._awaited)), None)

        def problem() -> str:
            return (
                f"did not call {tool}. It called "
                f"{some_of([each.name for each in self._host.calls]) or 'nothing'}"
            )

        self._wait(first, timeout, problem)
        call = first()
        assert call is not None
        self._awaited.append(call)
        return call

    def wait_for_message(self, *, timeout: float | None = None) -> str:
        """Waits for a message, and returns the latest."""
        self._wait(lambda: self._host.messages, timeout, lambda: "sent no message")
        return self._host.messages[-1]

    def _wait(
        self, condition: Callable[[], object], timeout: float | None, problem: Callable[[], str]
    ) -> None:
        require_positive("timeout", timeout)
        if not wait_for(self._app.wait_until(condition, timeout := timeout or self._app.timeout)):
            self._verify()
            raise AssertionError(f"within {seconds(timeout)} the app {problem()}")

    def _act(self, work: Callable[[], Any]) -> None:
        async def and_settle() -> None:
            with suppress(AppGone):
                await work()
                await self._app.settle()

        wait_for(and_settle())
        self._verify()


class App:
    """`frame` is Playwright's, of the app's own page. `result` is that of the call that opened it."""

    def __init__(self, frame: "Frame", host: BrowserHost, result: ToolResult | None) -> None:
        self.frame, self.host, self.result = frame, host, result


class AppBrowser:
    """Opens apps in emulated hosts. One that breaks a rule raises `ServerFault`, at the latest on closing."""

    def __init__(
        self,
        server: Client | Callable[[], Client] | None = None,
        *,
        timeout: float | None = None,
        strict: bool = False,
        ignore: Sequence[str] = (),
    ) -> None:
        require_positive("timeout", timeout)
        self._server = server
        self._settings = settings_from(
            {"strict": strict, "ignore": ignore}, RunSettings(limits=Limits(timeout=timeout))
        )
        self._redactor = Redactor({})
        self._pages: list[HostPage] = []
        self._stack = ExitStack()
        self._chromium: Chromium | None = None
        self._mock_errors: list[BaseException] = []
        self.findings: list[Finding] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            wait_for(self._tear_down())
        finally:
            self._stack.close()
            self._chromium = None
            wait_for(self._close_pages())
        try:
            self.verify(is_last=True)
        except (ServerFault, NoVerdict):
            if error is None:
                raise

    def open(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        host: Profile | None = None,
        theme: Theme = "light",
    ) -> App:
        """Call the tool, and show its app with the result. The app's own calls go to the server."""
        if self._server is None:
            raise UsageError("open() needs a server: AppBrowser(server). open_html() needs none.")
        client = self._server() if callable(self._server) else self._server
        session, definition = client._session.live.session, client.tool(tool).raw
        profile, server = _checked(host or profile_for(definition)), AppBackend(session)
        self._redactor = session.redactor
        result = client.call(tool, arguments)
        try:
            app_host = wait_for(server.host_for(definition, profile, {"theme": checked_theme(theme)}))
        except UnusableView as fault:
            kind = ServerFault if view_uri(definition, profile) else UsageError
            raise kind(f"the app of {tool} cannot be shown: {fault}") from None
        app_host.send_outcome(arguments_of(arguments, {}), result.raw, result.text)
        return self._show(tool, app_host, server.serve, result)

    def open_html(
        self,
        path: StrPath,
        *,
        result: Any = None,
        arguments: Mapping[str, Any] | None = None,
        tools: MockedTools | None = None,
        csp: Mapping[str, Sequence[str]] | None = None,
        host: Profile = "inspector",
        theme: Theme = "light",
    ) -> App:
        """Show a file with a canned result. It may call only the mocked `tools`."""
        name, mocks = Path(path).name, tools or {}
        html = read_text(Path(path))
        try:
            ui = arguments_of({"csp": csp}, {})
            view = view_of(f"ui://{name}", html, ui, _checked(host) == "inspector" or "ui/initialize" in html)
        except UnusableView as fault:
            raise UsageError(str(fault), str(path)) from None
        tool = {"name": name, "inputSchema": {"type": "object"}}
        app_host = AppHost(
            view, tool, {each: {"name": each} for each in mocks}, host, {"theme": checked_theme(theme)}
        )
        app_host.send_input(arguments_of(arguments, {}))
        if result is not None:
            app_host.send_result(as_tool_result(result))
        return self._show(name, app_host, partial(self._serve_mocks, mocks), None)

    def verify(self, is_last: bool = False) -> None:
        """Raises for what the apps have done so far."""
        shown = wait_for(self._take(is_last))
        graded = Grader(ServerRuleState(self._redactor, self._settings.limits), is_pinned=False).grade(shown)
        self.findings += (findings := finalize(graded, self._redactor, self._settings))
        if self._mock_errors:
            raise self._mock_errors.pop()
        if (decision := decide(findings, self._settings)).findings:
            raise error_for(decision)

    def _show(self, name: str, app_host: AppHost, serve: "Serve", result: ToolResult | None) -> App:
        try:
            endpoint = wait_for(_shared_browser().endpoint())
        except BrowserUnavailable as problem:
            raise NoVerdict(str(problem)) from None
        app = wait_for(self._mount(name, app_host, serve))
        self.verify()
        if app.is_gone:
            raise ServerFault(f"the app of {name} cannot be used")
        return App(self._frame_at(endpoint, app.url), BrowserHost(app, self.verify), result)

    def _frame_at(self, endpoint: str, url: str) -> "Frame":
        from playwright.sync_api import sync_playwright

        if self._chromium is None:
            self._chromium = self._stack.enter_context(sync_playwright()).chromium.connect(endpoint)
        chromium, timeout = self._chromium, app_timeout(self._settings.limits)
        deadline = monotonic() + timeout
        while monotonic() < deadline:
            frames = (
                frame for context in chromium.contexts for page in context.pages for frame in page.frames
            )
            if proxy := next((frame for frame in frames if frame.url == url and frame.child_frames), None):
                proxy.page.set_default_timeout(timeout * 1000)
                return proxy.child_frames[0]
            chromium.new_browser_cdp_session().detach()  # a round trip, which brings new frames
        raise NoVerdict("Playwright cannot find the app's frame")

    async def _mount(self, name: str, app_host: AppHost, serve: "Serve") -> "RunningApp":
        from mcprig.apps.host_page import HostPage

        chromium = await _shared_browser().chromium()
        page = await HostPage.open(chromium, app_timeout(self._settings.limits), app_host.context["theme"])
        self._pages.append(page)
        return await page.show(name, app_host, serve, monotonic, self._redactor)

    async def _serve_mocks(self, mocks: MockedTools, host: AppHost, request: ForwardedRequest) -> None:
        if request.call is None:
            return host.refuse(request, "there is no server")
        try:
            return host.answer(request, await asyncio.to_thread(mocked_result, mocks, request.call))
        except asyncio.CancelledError:
            raise
        except BaseException as error:  # pytest.fail() raises no Exception
            self._mock_errors.append(error)
            return host.refuse(request, "the mock failed")

    async def _take(self, is_last: bool) -> list[Any]:
        apps = [app for page in self._pages for app in page.apps]
        if is_last:
            self._pages = []
        else:
            for app in apps:
                with suppress(AppGone):
                    await app.settle()
        return [app.take_activity() for app in apps]

    async def _tear_down(self) -> None:
        for app in (app for page in self._pages for app in page.apps):
            with suppress(AppGone):
                await app.settle()
                await app.tear_down()

    async def _close_pages(self) -> None:
        await asyncio.gather(*(page.close() for page in self._pages))


def _checked(host: Profile) -> Profile:
    if host not in PROFILES:
        raise UsageError(f"a host is {' or '.join(PROFILES)}, not {host!r}")
    return host
