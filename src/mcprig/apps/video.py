"""Records a page as WebM. Playwright's own recorder needs a program that only its own download has."""

import asyncio
from base64 import b64decode, b64encode
from contextlib import suppress
from fractions import Fraction
from io import BytesIO
from itertools import pairwise
from time import monotonic

import av
from PIL import Image
from playwright.async_api import Error, Page

from mcprig.core.jsonvalue import JsonObject

_TICK = 0.1
_MAX_FRAMES = 600
_MIN_GAP_MS, _MAX_GAP_MS, _LAST_MS = 200, 2000, 1500  # quick steps can be followed, and waits are cut


class VideoRecorder:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._frames: dict[int, str] = {}  # the latest of each tick
        self.is_paused = False

    async def start(self) -> None:
        self._session = await self._page.context.new_cdp_session(self._page)
        self._session.on("Page.screencastFrame", self._on_frame)
        await self._session.send("Page.startScreencast", {"format": "jpeg", "quality": 80})

    async def add_still(self) -> None:
        """Adds a screenshot, since the screencast may be a frame behind."""
        still = await self._page.screenshot(type="jpeg", quality=80, caret="initial")
        self._frames[max(int(monotonic() / _TICK), *self._frames, 0)] = b64encode(still).decode()

    async def encode(self) -> bytes | None:
        return await asyncio.to_thread(_encoded, dict(self._frames)) if self._frames else None

    async def _on_frame(self, frame: JsonObject) -> None:
        if not self.is_paused:
            if len(self._frames) >= _MAX_FRAMES:
                self._frames = dict(list(self._frames.items())[::2])
            self._frames[int(monotonic() / _TICK)] = frame["data"]
        await asyncio.sleep(_TICK / 2)
        with suppress(Error):
            await self._session.send("Page.screencastFrameAck", {"sessionId": frame["sessionId"]})


def _encoded(frames: dict[int, str]) -> bytes:
    ticks, video, now = list(frames), BytesIO(), 0
    gaps = [
        min(max(round((late - early) * _TICK * 1000), _MIN_GAP_MS), _MAX_GAP_MS)
        for early, late in pairwise(ticks)
    ]
    with av.open(video, "w", format="webm") as container:
        stream = container.add_stream(
            "libvpx", options={"deadline": "realtime", "cpu-used": "8", "crf": "10", "b": "2M"}
        )
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.time_base, stream.pix_fmt = Fraction(1, 1000), "yuv420p"
        for tick, gap in zip([*ticks, ticks[-1]], [*gaps, _LAST_MS, 0], strict=True):
            image = Image.open(BytesIO(b64decode(frames[tick])))
            if not now:
                stream.width, stream.height = image.size
            cropped = image.crop((0, 0, stream.width, stream.height))
            frame = av.VideoFrame.from_image(cropped)  # type: ignore[no-untyped-call]
            frame.pts, now = now, now + gap
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return video.getvalue()
