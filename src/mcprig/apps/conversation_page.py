"""A conversation with its apps in place, as a chat shows it, filmed."""

from contextlib import suppress

from playwright.async_api import Error

from mcprig.apps.browser import SharedBrowser
from mcprig.apps.host import WIDTH
from mcprig.apps.host_page import HEIGHT, HostPage
from mcprig.apps.video import VideoRecorder
from mcprig.core.app_evidence import AppGone
from mcprig.core.text import clip

_MARGINS = 80
_LONGEST_TEXT = 4000
_TALLEST_PICTURE = 7500  # providers refuse one of over 8000 px


class ConversationPage:
    def __init__(self, screen: HostPage) -> None:
        self.screen, self._camera = screen, VideoRecorder(screen.page)

    @classmethod
    async def open(cls, browser: SharedBrowser, patience: float, title: str, code: str) -> "ConversationPage":
        """Raises `NoBrowser`."""
        theatre = cls(await HostPage.open(await browser.chromium(), patience, width=WIDTH + _MARGINS))
        await theatre.screen.run("addHeader", title, code)
        await theatre._camera.start()
        return theatre

    async def say(self, who: str, text: str) -> None:
        self._camera.is_paused = False
        with suppress(Error):
            await self.screen.run("say", who, clip(text, _LONGEST_TEXT))

    async def picture(self) -> bytes | None:
        """Of the whole conversation. A frame is drawn only where it is in the viewport."""
        page = self.screen.page
        try:
            await self._settle()
            self._camera.is_paused = True
            await self._camera.snap()
            height = min(await page.evaluate("document.body.offsetHeight"), _TALLEST_PICTURE)
            await page.set_viewport_size({"width": WIDTH + _MARGINS, "height": height})
            await self._settle()
            picture = await page.screenshot(timeout=self.screen.patience * 1000, caret="initial")
            await page.set_viewport_size({"width": WIDTH + _MARGINS, "height": HEIGHT})
        except Error:
            return None
        return picture

    async def film(self) -> bytes | None:
        return await self._camera.film()

    async def _settle(self) -> None:
        for app in self.screen.apps:
            with suppress(AppGone):
                await app.settle()
