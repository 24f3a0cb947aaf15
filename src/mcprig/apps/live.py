"""One app in a browser: carries the host's messages, and looks at the view."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from time import monotonic
from typing import Any, TypeVar

from playwright.async_api import Error, Frame, Page

from mcprig.apps.host import MAX_HEIGHT, SANDBOX, AppHost, ForwardedRequest
from mcprig.core.app_evidence import (
    MIN_CONTRAST,
    AppActivity,
    AppGone,
    AppMessage,
    IncidentKind,
    ViewMeasurement,
)
from mcprig.core.apps import Theme
from mcprig.core.jsonvalue import JsonObject, as_object, as_text
from mcprig.core.secrets import Redactor
from mcprig.core.text import seconds
from mcprig.matchers.pictures import contrasts, is_blank

T = TypeVar("T")
Serve = Callable[[AppHost, ForwardedRequest], Coroutine[Any, Any, None]]  # answers or refuses the request
_FATAL = (IncidentKind.NO_HANDSHAKE, IncidentKind.FLOOD, IncidentKind.FROZEN, IncidentKind.LEFT)
_QUIET_MS, _MAX_SETTLE_MS = 25, 1200
_DRAW_TIMEOUT = 5.0
_TEARDOWN_TIMEOUT = 2.0
_MAX_RESIZES = 15  # while the view should be settling
_MAX_MESSAGES = 500
_MAX_RETAKES = 4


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
        timeout: float,
        redactor: Redactor,
    ) -> None:
        self.name, self.host, self.page, self.url = name, host, page, url
        self._number, self._clock, self.timeout, self._redactor = number, clock, timeout, redactor
        self._outbox: asyncio.Queue[JsonObject] = asyncio.Queue()
        self._changed = asyncio.Event()
        self._serving: set[asyncio.Task[None]] = set()
        self._messages: list[AppMessage] = []
        self._measurements: list[ViewMeasurement] = []
        self._incidents_taken = 0
        self._has_covered = False
        self.loading: set[object] = set()  # the view's network requests that have not ended
        self._delivery = asyncio.create_task(self._deliver())
        host.send, host.forward = self._send, lambda request: self._start_serving(serve(host, request))

    @property
    def proxy(self) -> Frame | None:
        return next((frame for frame in self.page.main_frame.child_frames if frame.url == self.url), None)

    @property
    def frame(self) -> Frame:
        """The frame that holds the view."""
        if self.is_gone or not (proxy := self.proxy) or not proxy.child_frames:
            raise AppGone
        return proxy.child_frames[0]

    @property
    def is_gone(self) -> bool:
        return any(each.kind in _FATAL for each in self.host.incidents)

    def take_activity(self) -> AppActivity:
        """Returns what has happened since the last call."""
        incidents, self._incidents_taken = (
            self.host.incidents[self._incidents_taken :],
            len(self.host.incidents),
        )
        shown = AppActivity(
            tool=self.name,
            profile=self.host.profile,
            incidents=incidents,
            measurements=self._measurements,
            messages=self._messages,
        )
        self._measurements, self._messages = [], []
        return shown

    def receive(self, message: Any) -> None:
        self._log(message, True)
        self.host.receive(message)
        self._changed.set()

    async def start(self) -> None:
        host = self.host
        with suppress(AppGone):
            if not await self.wait_until(lambda: host.is_ready, self.timeout):
                await self._evaluate("0", min(self.timeout, 1))  # detects a frozen app
                missing = "ui/notifications/initialized" if host.has_sent_initialize else "ui/initialize"
                host.add_incident(
                    IncidentKind.NO_HANDSHAKE, f"it sent no {missing} within {seconds(self.timeout)}"
                )
            await self.settle()

    async def wait_until(self, condition: Callable[[], object], timeout: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while not (condition() or self.is_gone):
                    self._changed.clear()
                    await self._changed.wait()
        return bool(condition())

    async def settle(self) -> None:
        """Waits until the view is quiet and its calls are answered. A view that polls gets three rounds."""
        sizes = len(self.host.heights)
        for _ in range(3):
            if self._serving:
                await asyncio.wait(self._serving, timeout=self.timeout)
            await self.with_timeout(self._outbox.join())
            await self._evaluate(f"settle({_QUIET_MS}, {_MAX_SETTLE_MS})")
            if not self._serving:
                break
        heights = self.host.heights
        if len(set(heights[sizes:])) > _MAX_RESIZES and heights[-1] > heights[-2]:
            await self._check_endless_resizing()

    async def set_theme(self, theme: Theme) -> None:
        self.host.unusual_event = self.host.unusual_event or "a change of theme"
        self.host.change_context({"theme": theme})
        await self.with_timeout(self.page.emulate_media(color_scheme=theme))

    async def set_width(self, width: int) -> None:
        touch: JsonObject = {"platform": "mobile", "deviceCapabilities": {"touch": True, "hover": False}}
        self.host.change_context({"containerDimensions": {"width": width, "maxHeight": MAX_HEIGHT}} | touch)
        await self.with_timeout(self.page.evaluate(f"apps[{self._number}].frame.style.width = '{width}px'"))

    async def texts(self) -> tuple[str, str, str]:
        """What a user can see; that with what is out of sight; and that without what the user typed."""
        in_sight, whole, own = await self._evaluate("texts()")
        return in_sight, whole, own

    async def is_busy(self, within: float) -> bool:
        """Whether the view waits for something that may change it in so many seconds."""
        return bool(self._serving or self.loading or await self._evaluate(f"isBusy({within * 1000})"))

    async def picture(self) -> bytes:
        """Takes a screenshot, with any secrets in the text painted over."""
        box = await self.with_timeout(self.page.evaluate(f"boxOf({self._number})"))
        size = self.page.viewport_size
        if size and box["bottom"] > size["height"]:  # the rest would not be drawn
            await self.with_timeout(
                self.page.set_viewport_size({"width": size["width"], "height": int(box["bottom"]) + 1})
            )
        secrets = self._redactor.spans_in(await self._evaluate("rawText()")) if self._redactor else []
        self._has_covered |= bool(secrets)
        if secrets:
            await self._evaluate(f"cover({json.dumps(secrets)})")
        picture = await self.with_timeout(self.page.screenshot(clip=box, caret="initial"))
        if secrets:
            await self._evaluate("cover([])")
        return picture

    async def stable_screenshot(self) -> bytes:
        """Takes screenshots until two in a row are the same, or a few tries are used up."""
        earlier = await self.picture()
        for _ in range(_MAX_RETAKES):
            await self.settle()
            if (picture := await self.picture()) == earlier:
                break
            earlier = picture
        return earlier

    async def measure(self, name: str) -> bytes:
        """Measures the view and returns its screenshot. A blank view gets time to draw."""
        deadline = monotonic() + min(_DRAW_TIMEOUT, self.timeout)
        while (blank := is_blank(picture := await self.picture())) and monotonic() < deadline:
            await asyncio.sleep(0.1)
            await self.settle()
        width = as_object(self.host.context["containerDimensions"]).get("width", 0)
        measured, faintest = await self._measure_in(picture)
        if faintest and faintest[0] < MIN_CONTRAST:  # the layout may have moved since the screenshot
            measured, faintest = await self._measure_in(picture := await self.stable_screenshot())
        measurement = ViewMeasurement(name=name, width=width, is_blank=blank, **measured)
        if faintest and not self._has_covered:  # a secret that is painted over has no contrast
            measurement.contrast, measurement.faintest_text = faintest
        if self.host.heights and self.host.heights[-1] >= MAX_HEIGHT:  # the host is what cuts the view off
            measurement.taller_by = 0
        self._measurements.append(measurement)
        return picture

    async def _measure_in(self, picture: bytes) -> tuple[JsonObject, tuple[float, str] | None]:
        """The view's measures, and the contrast and words of the text that is faintest in `picture`."""
        measured = await self._evaluate("measure()")
        texts = measured.pop("boxes")
        ratios = zip(contrasts(picture, (box for _, box in texts)), (text for text, _ in texts), strict=True)
        return measured, min(ratios, default=None)

    async def has_ignored_tool_data(self) -> bool:
        return bool(await self._evaluate("hasIgnoredItsData()"))

    async def tear_down(self) -> None:
        self.host.unusual_event = "its teardown"
        self.host.begin_teardown()
        if (
            not await self.wait_until(lambda: self.host.is_torn_down, min(_TEARDOWN_TIMEOUT, self.timeout))
            and not self.is_gone
        ):
            self.host.add_incident(IncidentKind.SILENT_TEARDOWN)

    async def stop(self) -> None:
        self.host.forward = lambda request: None
        for task in (tasks := [self._delivery, *self._serving]):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _check_endless_resizing(self) -> None:
        """An animation ends. A view that grows with its frame stops only at the host's limit."""
        sizes = len(self.host.heights)
        await self._evaluate(f"settle({_QUIET_MS}, {_MAX_SETTLE_MS})")
        if self.host.heights[-1] >= MAX_HEIGHT or len(self.host.heights) > sizes + _MAX_RESIZES:
            self.host.add_incident(IncidentKind.RESTLESS)

    async def _evaluate(self, expression: str, timeout: float | None = None) -> Any:
        if self.is_gone:
            raise AppGone
        if (proxy := self.proxy) is None:
            self.host.add_incident(IncidentKind.LEFT)
            raise AppGone
        return await self.with_timeout(proxy.evaluate(expression), timeout)

    async def with_timeout(self, work: Awaitable[T], timeout: float | None = None) -> T:
        try:
            async with asyncio.timeout(timeout or self.timeout + _MAX_SETTLE_MS / 1000):
                return await work
        except (TimeoutError, Error) as error:
            if not self.is_gone:
                detail = (
                    f"its page crashed: {error.message[:200]}"
                    if isinstance(error, Error)
                    else "its page has stopped responding"
                )
                self.host.add_incident(IncidentKind.FROZEN, detail)
            raise AppGone from None

    def _start_serving(self, work: Coroutine[Any, Any, None]) -> None:
        self._serving.add(task := asyncio.create_task(work))
        task.add_done_callback(self._serving.discard)
        task.add_done_callback(lambda _: self._changed.set())

    def _send(self, message: JsonObject) -> None:
        self._log(message, False)
        self._outbox.put_nowait(message)

    def _log(self, message: Any, is_from_the_app: bool) -> None:
        method = as_text(as_object(message).get("method"))
        if len(self._messages) < _MAX_MESSAGES and not method.startswith(SANDBOX):
            self._messages.append(AppMessage(self._clock(), is_from_the_app, message))

    async def _deliver(self) -> None:
        while True:
            batch = [await self._outbox.get()]
            batch += [self._outbox.get_nowait() for _ in range(self._outbox.qsize())]
            with suppress(Error):
                await self.page.evaluate(f"json => deliver({self._number}, json)", json.dumps(batch))
            for _ in batch:
                self._outbox.task_done()
