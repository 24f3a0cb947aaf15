"""Shows a conversation with its apps in place, as a chat does, and records it as a video."""

from contextlib import suppress

from playwright.async_api import Error

from mcprig.apps.browser import SharedBrowser
from mcprig.apps.host import WIDTH
from mcprig.apps.host_page import HEIGHT, HostPage
from mcprig.apps.video import VideoRecorder
from mcprig.core.app_evidence import AppGone
from mcprig.core.text import clip

_MARGINS = 80
_MAX_TEXT_LENGTH = 4000
_MAX_SCREENSHOT_HEIGHT = 7500  # providers refuse one of over 8000 px


class ConversationPage:
    def __init__(self, screen: HostPage) -> None:
        self.host_page, self._recorder = screen, VideoRecorder(screen.page)

    @classmethod
    async def open(cls, browser: SharedBrowser, timeout: float, title: str, code: str) -> "ConversationPage":
        """Raises `BrowserUnavailable`."""
        conversation = cls(await HostPage.open(await browser.chromium(), timeout, width=WIDTH + _MARGINS))
        await conversation.host_page.run("addHeader", title, code)
        await conversation._recorder.start()
        return conversation

    async def add_message(self, speaker: str, text: str) -> None:
        self._recorder.is_paused = False
        with suppress(Error):
            await self.host_page.run("say", speaker, clip(text, _MAX_TEXT_LENGTH))

    async def picture(self) -> bytes | None:
        """Takes a screenshot of the whole conversation. The viewport grows, or frames would not be drawn."""
        page = self.host_page.page
        try:
            await self._settle()
            self._recorder.is_paused = True
            await self._recorder.add_still()
            height = min(await page.evaluate("document.body.offsetHeight"), _MAX_SCREENSHOT_HEIGHT)
            await page.set_viewport_size({"width": WIDTH + _MARGINS, "height": height})
            await self._settle()
            picture = await page.screenshot(timeout=self.host_page.timeout * 1000, caret="initial")
            await page.set_viewport_size({"width": WIDTH + _MARGINS, "height": HEIGHT})
        except Error:
            return None
        return picture

    async def video(self) -> bytes | None:
        return await self._recorder.encode()

    async def _settle(self) -> None:
        for app in self.host_page.apps:
            with suppress(AppGone):
                await app.settle()
