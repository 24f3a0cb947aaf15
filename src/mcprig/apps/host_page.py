"""A host's page in a browser context of its own. Its origins are made up, so nothing listens for them."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from secrets import token_hex
from typing import Any

from playwright.async_api import Browser, Error, Page, Request, Response, Route

from mcprig.apps.host import WIDTH, AppHost
from mcprig.apps.injections import CallInjector, ToolOutcome
from mcprig.apps.live import RunningApp, Serve
from mcprig.apps.sandbox import allow_attribute, page_file, policy_for, proxy_page
from mcprig.core.app_evidence import MADE_UP_DELAY, IncidentKind
from mcprig.core.apps import Theme
from mcprig.core.secrets import Redactor
from mcprig.core.steps import Viewport

HEIGHT = 900
# The host and the apps share a site, since a browser context denies storage to the frames of another.
_HOST = "http://host.mcprig.localhost"
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; frame-src http://*.mcprig.localhost/app"
_CLOSE_TIMEOUT = 5.0


class HostPage:
    def __init__(self, page: Page, timeout: float) -> None:
        self.page, self.apps = page, list[RunningApp]()
        self.timeout = timeout

    @classmethod
    async def open(
        cls, browser: Browser, timeout: float, theme: Theme = "light", width: int = WIDTH
    ) -> "HostPage":
        """`timeout` limits each thing that an app does."""
        context = await browser.new_context(
            viewport={"width": width, "height": HEIGHT},
            color_scheme=theme,
            locale="en-US",
            timezone_id="UTC",
            service_workers="block",
            accept_downloads=False,
        )
        host_page = cls(await context.new_page(), timeout)
        await asyncio.gather(
            context.route("http://*.mcprig.localhost/**", host_page._on_route),
            host_page.page.expose_binding("fromApp", host_page._on_app_message),
        )
        host_page.page.on("request", host_page._on_request)
        host_page.page.on("response", host_page._on_response)
        host_page.page.on("requestfinished", host_page._on_request_ended)
        host_page.page.on("requestfailed", host_page._on_request_failed)
        await host_page.page.goto(f"{_HOST}/")
        return host_page

    async def reset(self) -> bool:
        """Returns whether the page can be reused. The next app has another origin, so only cookies leak."""
        page = self.page
        if any(app.is_gone for app in self.apps):
            return False
        for app in self.apps:
            await app.stop()
        try:
            async with asyncio.timeout(_CLOSE_TIMEOUT):
                await self.run("unmountAll")
                await asyncio.gather(
                    page.context.clear_cookies(),
                    page.emulate_media(color_scheme="light"),
                    page.set_viewport_size({"width": WIDTH, "height": HEIGHT}),
                    page.mouse.move(-1, -1),  # or the next app would start with something hovered
                )
        except (Error, TimeoutError):
            return False
        self.apps = []
        return True

    async def close(self) -> None:
        for app in self.apps:
            await app.stop()
        with suppress(Error, TimeoutError):
            await asyncio.wait_for(self.page.context.close(), _CLOSE_TIMEOUT)

    async def show(
        self, name: str, host: AppHost, serve: Serve, clock: Callable[[], float], redactor: Redactor
    ) -> RunningApp:
        """Returns once the app has finished its handshake and settled, or has failed to."""
        await self.load(app := self.add(name, host, serve, clock, redactor, CallInjector()))
        return app

    def add(
        self,
        name: str,
        host: AppHost,
        serve: Serve,
        clock: Callable[[], float],
        redactor: Redactor,
        injector: CallInjector,
    ) -> RunningApp:
        url, number = f"http://{token_hex(6)}.mcprig.localhost/app", len(self.apps)
        app = RunningApp(name, host, self.page, number, url, serve, clock, self.timeout, redactor, injector)
        self.apps.append(app)
        return app

    async def load(self, app: RunningApp, outcome: ToolOutcome | None = None) -> None:
        """The frame has its size from the start. An injected delay counts from when the app is ready."""
        delay = outcome.injection.delay if outcome and outcome.injection else None
        if outcome and not delay:
            app.send_outcome(outcome)
        elif delay:
            app.host.unusual_event = MADE_UP_DELAY
        viewport, allow = app.host.viewport, allow_attribute(app.host.view)
        if viewport != Viewport(width=WIDTH):
            await app.fit_page_to(viewport)
        settings = {"url": app.url, "allow": allow, "title": app.name} | app.host.frame_settings
        await self.run("mount", self.apps.index(app), settings, viewport.width, viewport.height)
        await app.start()
        if outcome and delay:
            app.after(delay, partial(app.send_outcome, outcome))

    def run(self, function: str, *arguments: Any) -> Awaitable[Any]:
        return self.page.evaluate(f"given => {function}(...given)", list(arguments))

    async def _on_route(self, route: Route) -> None:
        url = route.request.url
        if view := next((app.host.view for app in self.apps if app.url == url), None):
            body, policy = proxy_page(_HOST, view), policy_for(view)
        elif url == f"{_HOST}/":
            body, policy = page_file("screen.html").replace("/* frame.js */", page_file("frame.js")), _POLICY
        else:
            body, policy = "", "default-src 'none'"
        with suppress(Error):
            headers = {"Content-Security-Policy": policy, "Origin-Agent-Cluster": "?1"}
            await route.fulfill(
                status=200 if body else 404, body=body, content_type="text/html", headers=headers
            )

    def _on_app_message(self, source: dict[str, Any], number: int, text: str) -> None:
        if source["frame"] is self.page.main_frame:  # Playwright gives every frame the binding
            with suppress(RecursionError, IndexError):
                self.apps[number].receive(json.loads(text))

    def _senders_of(self, request: Request) -> list[RunningApp]:
        frames = (request.frame, request.frame.parent_frame)
        return [app for app in self.apps if app.proxy and app.proxy in frames]

    def _on_request(self, request: Request) -> None:
        for app in self._senders_of(request):
            app.loading.add(request)

    def _on_response(self, response: Response) -> None:
        """An API's refusal is the app's to handle. At its own origin there is no API, and no file."""
        request, url = response.request, response.url
        for app in self._senders_of(request) if response.status >= 400 else ():
            if url.startswith(origin := app.url.removesuffix("app")):
                what = f"/{url.removeprefix(origin)[:200]}, since a host serves only the page itself"
            elif request.resource_type not in ("fetch", "xhr", "ping"):
                what = f"{url[:200]}, which got HTTP {response.status}"
            else:
                continue
            app.host.add_incident(IncidentKind.MISSING, f"{request.resource_type} {what}")

    def _on_request_ended(self, request: Request) -> None:
        for app in self.apps:
            app.loading.discard(request)

    def _on_request_failed(self, request: Request) -> None:
        self._on_request_ended(request)
        failure = request.failure or ""
        if failure.startswith("net::") and "ABORTED" not in failure and "CSP" not in failure:
            for app in self._senders_of(request):
                app.host.add_incident(IncidentKind.UNREACHABLE, f"{request.url[:200]} ({failure})")
