"""One app in a browser: carries the host's messages, and looks at the view."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from time import monotonic
from typing import Any, TypeVar

from playwright.async_api import Error, Frame, Page

from mcprig.apps.host import SANDBOX, TALLEST, AppHost, ForwardedRequest
from mcprig.core.app_evidence import AppActivity, AppGone, AppMessage, IncidentKind, ViewMeasurement
from mcprig.core.apps import Theme
from mcprig.core.jsonvalue import JsonObject, as_object, as_text
from mcprig.core.secrets import Redactor
from mcprig.core.text import seconds
from mcprig.matchers.pictures import is_blank

T = TypeVar("T")
Serve = Callable[[AppHost, ForwardedRequest], Coroutine[Any, Any, None]]  # answers it, or refuses it
_FATAL = (IncidentKind.NO_HANDSHAKE, IncidentKind.FLOOD, IncidentKind.FROZEN, IncidentKind.LEFT)
_QUIET_MS, _MOST_SETTLING_MS = 25, 1200
_SLOW_TO_DRAW = 5.0
_TEARDOWN_TIME = 2.0
_MOST_SIZES = 15  # while it should come to rest
_MOST_POSTS = 500
_MOST_TAKES = 4


class RunningApp:
    def __init__(
        self,
        name: str,
        host: AppHost,
        page: Page,
        number: int,
        url: str,
        serve: Serve,
        clock: Callable[[], float],
        patience: float,
        redactor: Redactor,
    ) -> None:
        self.name, self.host, self.page, self.url = name, host, page, url
        self._number, self._clock, self.patience, self._redactor = number, clock, patience, redactor
        self._outbox: asyncio.Queue[JsonObject] = asyncio.Queue()
        self._news = asyncio.Event()
        self._serving: set[asyncio.Task[None]] = set()
        self._posts: list[AppMessage] = []
        self._looks: list[ViewMeasurement] = []
        self._told = 0  # of the incidents
        self._courier = asyncio.create_task(self._deliver())
        host.send, host.forward = self._send, lambda request: self._begin(serve(host, request))

    @property
    def proxy(self) -> Frame | None:
        return next((frame for frame in self.page.main_frame.child_frames if frame.url == self.url), None)

    @property
    def frame(self) -> Frame:
        """The view's."""
        if self.is_gone or not (proxy := self.proxy) or not proxy.child_frames:
            raise AppGone
        return proxy.child_frames[0]

    @property
    def is_gone(self) -> bool:
        return any(each.kind in _FATAL for each in self.host.incidents)

    def take(self) -> AppActivity:
        """What has happened since the last time."""
        incidents, self._told = self.host.incidents[self._told :], len(self.host.incidents)
        shown = AppActivity(
            tool=self.name,
            profile=self.host.profile,
            incidents=incidents,
            looks=self._looks,
            posts=self._posts,
        )
        self._looks, self._posts = [], []
        return shown

    def hear(self, message: Any) -> None:
        self._log(message, True)
        self.host.receive(message)
        self._news.set()

    async def start(self) -> None:
        host = self.host
        with suppress(AppGone):
            if not await self.until(lambda: host.is_ready, self.patience):
                await self._ask("0", min(self.patience, 1))  # a frozen one is told apart
                lacks = "ui/notifications/initialized" if host.has_asked_to_start else "ui/initialize"
                host.note(IncidentKind.NO_HANDSHAKE, f"it sent no {lacks} within {seconds(self.patience)}")
            await self.settle()

    async def until(self, holds: Callable[[], object], patience: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while not (holds() or self.is_gone):
                    self._news.clear()
                    await self._news.wait()
        return bool(holds())

    async def settle(self) -> None:
        """Until the view has been quiet for a moment, with its calls answered. One that polls never is."""
        sizes = len(self.host.heights)
        for _ in range(3):
            if self._serving:
                await asyncio.wait(self._serving, timeout=self.patience)
            await self.within(self._outbox.join())
            await self._ask(f"settle({_QUIET_MS}, {_MOST_SETTLING_MS})")
            if not self._serving:
                break
        if (
            len(set(self.host.heights[sizes:])) > _MOST_SIZES
            and self.host.heights[-1] > self.host.heights[-2]
        ):
            await self._note_restlessness()

    async def set_theme(self, theme: Theme) -> None:
        self.host.after = self.host.after or "a change of theme"
        self.host.change_context({"theme": theme})
        await self.within(self.page.emulate_media(color_scheme=theme))

    async def set_width(self, width: int) -> None:
        touch: JsonObject = {"platform": "mobile", "deviceCapabilities": {"touch": True, "hover": False}}
        self.host.change_context({"containerDimensions": {"width": width, "maxHeight": TALLEST}} | touch)
        await self.within(self.page.evaluate(f"apps[{self._number}].frame.style.width = '{width}px'"))

    async def text(self) -> str:
        return as_text(await self._ask("visibleText()"))

    async def picture(self) -> bytes:
        """With the secrets in its text painted over."""
        box = await self.within(self.page.evaluate(f"boxOf({self._number})"))
        size = self.page.viewport_size
        if size and box["bottom"] > size["height"]:  # the rest would not be drawn
            await self.within(
                self.page.set_viewport_size({"width": size["width"], "height": int(box["bottom"]) + 1})
            )
        secrets = self._redactor.spans_in(await self._ask("rawText()")) if self._redactor else []
        if secrets:
            await self._ask(f"cover({json.dumps(secrets)})")
        picture = await self.within(self.page.screenshot(clip=box, caret="initial"))
        if secrets:
            await self._ask("cover([])")
        return picture

    async def steady_picture(self) -> bytes:
        """The first that is the same as the one before it. A view that never rests gets a few tries."""
        earlier = await self.picture()
        for _ in range(_MOST_TAKES):
            await self.settle()
            if (picture := await self.picture()) == earlier:
                break
            earlier = picture
        return earlier

    async def look(self, name: str) -> bytes:
        """A blank view gets time to draw. Returns the screenshot."""
        deadline = monotonic() + min(_SLOW_TO_DRAW, self.patience)
        while (blank := is_blank(picture := await self.picture())) and monotonic() < deadline:
            await asyncio.sleep(0.1)
            await self.settle()
        width = as_object(self.host.context["containerDimensions"]).get("width", 0)
        self._looks.append(
            look := ViewMeasurement(name=name, width=width, is_blank=blank, **await self._ask("measure()"))
        )
        look.taller_by *= max(self.host.heights[-1:], default=0) < TALLEST  # there, it is the host that cuts
        return picture

    async def has_ignored_its_data(self) -> bool:
        return bool(await self._ask("hasIgnoredItsData()"))

    async def tear_down(self) -> None:
        self.host.after = "its teardown"
        self.host.begin_teardown()
        if (
            not await self.until(lambda: self.host.is_torn_down, min(_TEARDOWN_TIME, self.patience))
            and not self.is_gone
        ):
            self.host.note(IncidentKind.SILENT_TEARDOWN)

    async def stop(self) -> None:
        self.host.forward = lambda request: None
        for task in (tasks := [self._courier, *self._serving]):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _note_restlessness(self) -> None:
        """An animation ends. A view that grows with its frame stops only at the host's limit."""
        sizes = len(self.host.heights)
        await self._ask(f"settle({_QUIET_MS}, {_MOST_SETTLING_MS})")
        if self.host.heights[-1] >= TALLEST or len(self.host.heights) > sizes + _MOST_SIZES:
            self.host.note(IncidentKind.RESTLESS)

    async def _ask(self, expression: str, patience: float | None = None) -> Any:
        if self.is_gone:
            raise AppGone
        if (proxy := self.proxy) is None:
            self.host.note(IncidentKind.LEFT)
            raise AppGone
        return await self.within(proxy.evaluate(expression), patience)

    async def within(self, work: Awaitable[T], patience: float | None = None) -> T:
        try:
            async with asyncio.timeout(patience or self.patience + _MOST_SETTLING_MS / 1000):
                return await work
        except (TimeoutError, Error) as error:
            if not self.is_gone:
                how = (
                    f"its page crashed: {error.message[:200]}"
                    if isinstance(error, Error)
                    else "its page has stopped responding"
                )
                self.host.note(IncidentKind.FROZEN, how)
            raise AppGone from None

    def _begin(self, work: Coroutine[Any, Any, None]) -> None:
        self._serving.add(task := asyncio.create_task(work))
        task.add_done_callback(self._serving.discard)
        task.add_done_callback(lambda _: self._news.set())

    def _send(self, message: JsonObject) -> None:
        self._log(message, False)
        self._outbox.put_nowait(message)

    def _log(self, message: Any, is_from_the_app: bool) -> None:
        if len(self._posts) < _MOST_POSTS and not as_text(as_object(message).get("method")).startswith(
            SANDBOX
        ):
            self._posts.append(AppMessage(self._clock(), is_from_the_app, message))

    async def _deliver(self) -> None:
        while True:
            batch = [
                await self._outbox.get(),
                *(self._outbox.get_nowait() for _ in range(self._outbox.qsize())),
            ]
            with suppress(Error):
                await self.page.evaluate(f"json => deliver({self._number}, json)", json.dumps(batch))
            for _ in batch:
                self._outbox.task_done()
