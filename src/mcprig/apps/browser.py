"""One Chromium for a whole run. It starts when an app first needs it."""

import asyncio
import os
from contextlib import suppress
from typing import TYPE_CHECKING

from mcprig.core.errors import UsageError
from mcprig.core.text import one_line
from mcprig.sandbox.browser import find_browser, how_to_get_a_browser
from mcprig.sandbox.extras import require_extra

if TYPE_CHECKING:
    from playwright.async_api import Browser as Chromium, Playwright

    from mcprig.apps.host_page import HostPage

_FLAGS = (
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",  # which no CSP governs
    "--dns-prefetch-disable",
    "--isolate-origins=http://[*.]mcprig.localhost",  # so that an app which loops cannot freeze its host
    "--ip-address-space-overrides=127.0.0.1:0=public,[::1]:0=public",  # an app may declare a local origin
    "--js-flags=--max-old-space-size=1024",
)
_CLOSE_TIMEOUT = 5.0


class BrowserUnavailable(Exception):
    """The message says how to get a browser."""


class SharedBrowser:
    def __init__(self) -> None:
        self._starting = asyncio.Lock()
        self._playwright: asyncio.Future[Playwright] | None = None
        self._chromium: Chromium | None = None
        self._start_error: str | None = None
        self._idle: list[HostPage] = []
        self._bound: tuple[Chromium, str] | None = None

    async def chromium(self) -> "Chromium":
        async with self._starting:
            if self._start_error is None and not (self._chromium and self._chromium.is_connected()):
                self._start_error = await self._start()
        if self._start_error or self._chromium is None:
            raise BrowserUnavailable(self._start_error)
        return self._chromium

    async def borrow_page(self, timeout: float) -> "HostPage":
        """Reuses an earlier app's page if it can, since opening one is a third of what an app costs."""
        from mcprig.apps.host_page import HostPage

        while self._idle:
            if not (host_page := self._idle.pop()).page.is_closed():
                host_page.timeout = timeout
                return host_page
        return await HostPage.open(await self.chromium(), timeout)

    async def return_page(self, host_page: "HostPage") -> None:
        if await host_page.reset():
            self._idle.append(host_page)
        else:
            await host_page.close()

    async def endpoint(self) -> str:
        """Returns where another Playwright can connect. It is a socket file or a pipe, never a port."""
        chromium = await self.chromium()
        if self._bound is None or self._bound[0] is not chromium:
            self._bound = chromium, (await chromium.bind("mcprig"))["endpoint"]
        return self._bound[1]

    async def _start(self) -> str | None:
        try:
            await asyncio.to_thread(require_extra, "a browser test", "apps")
        except UsageError as error:
            return error.message
        if (program := find_browser()) is None:
            return f"there is no browser. {how_to_get_a_browser()}"
        from playwright.async_api import Error, async_playwright

        self._playwright = self._playwright or asyncio.ensure_future(async_playwright().start())
        launcher, problem = (await asyncio.shield(self._playwright)).chromium, ""
        # Chromium's own sandbox does not work for root, nor where user namespaces are blocked.
        for use_sandbox in (False,) if hasattr(os, "geteuid") and os.geteuid() == 0 else (True, False):
            try:
                self._chromium = await launcher.launch(
                    executable_path=program, args=_FLAGS, chromium_sandbox=use_sandbox, handle_sigint=False
                )
            except Error as error:
                problem = one_line(error.message, 300)
            else:
                return None
        return f"the browser {program} does not start: {problem}. {how_to_get_a_browser()}"

    async def close(self) -> None:
        if self._playwright:
            with suppress(Exception):  # Playwright may have died. Its processes are reaped with our children
                async with asyncio.timeout(_CLOSE_TIMEOUT):
                    await (await self._playwright).stop()
        self._playwright, self._chromium, self._idle = None, None, []
