"""One app in a browser: carries the host's messages, and looks at the view."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from time import monotonic
from typing import Any, TypeVar

from playwright.async_api import Error, Frame, Page

from mcprig.apps.host import MAX_HEIGHT, SANDBOX, AppHost, ForwardedRequest, dimensions_of
from mcprig.apps.injections import CallInjector, ToolOutcome, in_words, made_up_answer
from mcprig.core.app_evidence import (
    MADE_UP_DELAY,
    MADE_UP_ERROR,
    MIN_CONTRAST,
    AppActivity,
    AppGone,
    AppMessage,
    FaintText,
    IncidentKind,
    ViewMeasurement,
)
from mcprig.core.apps import Theme
from mcprig.core.jsonvalue import JsonObject, as_object, as_text
from mcprig.core.secrets import Redactor
from mcprig.core.steps import Injection, Viewport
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
_MAX_SCROLLS = 40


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
        injector: CallInjector,
    ) -> None:
        self.injector, self._serve = injector, serve
        self.name, self.host, self.page, self.url = name, host, page, url
        self._number, self._clock, self.timeout, self._redactor = number, clock, timeout, redactor
        self._outbox: asyncio.Queue[JsonObject] = asyncio.Queue()
        self._changed = asyncio.Event()
        self._serving: set[asyncio.Task[None]] = set()
        self._delayed: set[asyncio.Task[None]] = set()  # the view settles without them
        self.patience: float | None = None  # after so many seconds, it settles without a call's answer
        self._injected: dict[object, str] = {}  # by the id of the request
        self._injected_outcome: str | None = None
        self._messages: list[AppMessage] = []
        self._measurements: list[ViewMeasurement] = []
        self._incidents_taken = 0
        self.loading: set[object] = set()  # the view's network requests that have not ended
        self._delivery = asyncio.create_task(self._deliver())
        host.send, host.forward = self._send, self._forward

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

    def send_outcome(self, outcome: ToolOutcome) -> None:
        result, reason, injection = outcome
        self._injected_outcome = in_words(injection) if injection else None
        if self.host.unusual_event == MADE_UP_DELAY:
            self.host.unusual_event = None
        if result is None:
            self.host.cancel(reason)
        else:
            self.host.send_result(result)
        if injection and injection.error:
            self.host.unusual_event = MADE_UP_ERROR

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

    async def set_viewport(self, viewport: Viewport, device: JsonObject | None = None) -> None:
        """The app is told once its frame has that size, since it may measure itself then."""
        await self.with_timeout(self.fit_page_to(viewport))
        await self.with_timeout(
            self.page.evaluate("given => resize(...given)", [self._number, viewport.width, viewport.height])
        )
        await self._evaluate(f"untilSized({viewport.width}, {viewport.height or 0}, {_MAX_SETTLE_MS})")
        self.host.change_context(dimensions_of(viewport) | (device or {}))

    async def fit_page_to(self, viewport: Viewport) -> None:
        """The page is the app's screen, and what lies beyond it is not drawn."""
        if size := self.page.viewport_size:
            height = max(size["height"], viewport.height or 0)
            await self.page.set_viewport_size({"width": viewport.width, "height": height})

    async def texts(self) -> tuple[str, str, str]:
        """What a user can see; that with what is out of sight; and that without what the user typed."""
        in_sight, whole, own = await self._evaluate("texts()")
        return in_sight, whole, own

    async def is_busy(self, within: float) -> bool:
        """Whether the view waits for something that may change it in so many seconds."""
        return bool(
            self._serving or self._delayed or self.loading or await self._evaluate(f"isBusy({within * 1000})")
        )

    async def picture(self, is_kept: bool = True) -> bytes:
        """Takes a screenshot. In one that is kept, any secrets in the text are painted over."""
        box = await self.with_timeout(self.page.evaluate(f"boxOf({self._number})"))
        size = self.page.viewport_size
        if size and box["bottom"] > size["height"]:  # the rest would not be drawn
            await self.with_timeout(
                self.page.set_viewport_size({"width": size["width"], "height": int(box["bottom"]) + 1})
            )
        secrets = (
            self._redactor.spans_in(await self._evaluate("rawText()")) if self._redactor and is_kept else []
        )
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
        measurement = await self.measurement(name, None if self._redactor else picture)
        if measurement.contrast and measurement.contrast < MIN_CONTRAST:  # the layout may have moved
            picture = await self.stable_screenshot()
            measurement = await self.measurement(name, None if self._redactor else picture)
        measurement.is_blank = blank
        self._measurements.append(measurement)
        return picture

    async def measurement(self, name: str, picture: bytes | None = None) -> ViewMeasurement:
        """Of the view as it is now. No secret may be painted over in `picture`, or it has no contrast."""
        picture = picture or await self.picture(is_kept=False)
        measured = await self._evaluate("measure()")
        texts = measured.pop("boxes")
        if self.host.profile == "claude":
            insets = self.host.context["safeAreaInsets"]
            measured |= await self._evaluate(f"measureTouch({insets['left']}, {insets['right']})")
        width = self.host.viewport.width
        measurement = ViewMeasurement(name=name, width=width, is_blank=is_blank(picture), **measured)
        _note_faintest(measurement, picture, texts)
        if self.host.heights and self.host.heights[-1] >= MAX_HEIGHT:  # the host is what cuts the view off
            measurement.taller_by = 0
        return measurement

    async def measure_by_scrolling(self, measurement: ViewMeasurement) -> None:
        """Adds to the latest measurement the contrast of the texts that a user must scroll to."""
        for _ in range(_MAX_SCROLLS):
            if not await self._evaluate("scrollToUnmeasured()"):
                break
            await self.settle()
            picture = await self.picture(is_kept=False)
            _note_faintest(measurement, picture, await self._evaluate("textBoxes(unmeasured)"))
        await self._evaluate("scrollBack()")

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
        for task in (tasks := [self._delivery, *self._serving, *self._delayed]):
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

    def _forward(self, request: ForwardedRequest) -> None:
        injection = self.injector.take(request.call.name) if request.call else None
        if injection and request.call:
            self._injected[request.id] = request.call.injected = in_words(injection)
        delay = injection.delay if injection else None
        self.after(delay, lambda: self._start_serving(self._answer(request, injection)))

    async def _answer(self, request: ForwardedRequest, injection: Injection | None) -> None:
        if injection and injection.error:
            self.host.unusual_event = MADE_UP_ERROR
            return self.host.answer(request, *made_up_answer(injection))
        await self._serve(self.host, request)
        if self.host.unusual_event == MADE_UP_ERROR:  # what it throws now is about a real answer
            self.host.unusual_event = None
        return None

    def after(self, delay: float | None, work: Callable[[], None]) -> None:
        """Does the work once an injected delay is over, or with none at once."""

        async def later(delay: float) -> None:
            await asyncio.sleep(delay)
            work()

        if delay:
            self._start(later(delay), self._delayed)
        else:
            work()

    def _start_serving(self, work: Coroutine[Any, Any, None]) -> None:
        if self.patience is None:
            self._start(work, self._serving)
        else:
            self._start(
                asyncio.wait([self._start(work, self._delayed)], timeout=self.patience), self._serving
            )

    def _start(self, work: Coroutine[Any, Any, T], tasks: set[asyncio.Task[Any]]) -> asyncio.Task[T]:
        tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(tasks.discard)
        task.add_done_callback(lambda _: self._changed.set())
        return task

    def _send(self, message: JsonObject) -> None:
        self._log(message, False)
        self._outbox.put_nowait(message)

    def _log(self, message: Any, is_from_the_app: bool) -> None:
        method = as_text(as_object(message).get("method"))
        if len(self._messages) < _MAX_MESSAGES and not method.startswith(SANDBOX):
            injected = None if is_from_the_app else self._take_injected(method, message.get("id"))
            self._messages.append(AppMessage(self._clock(), is_from_the_app, message, injected))

    def _take_injected(self, method: str, id: object) -> str | None:
        if not method.endswith(("/tool-result", "/tool-cancelled")):
            return None if method else self._injected.pop(id, None)
        injected, self._injected_outcome = self._injected_outcome, None
        return injected

    async def _deliver(self) -> None:
        while True:
            batch = [await self._outbox.get()]
            batch += [self._outbox.get_nowait() for _ in range(self._outbox.qsize())]
            with suppress(Error):
                await self.page.evaluate(f"json => deliver({self._number}, json)", json.dumps(batch))
            for _ in batch:
                self._outbox.task_done()


def _note_faintest(measurement: ViewMeasurement, picture: bytes, texts: list[Any]) -> None:
    ratios = contrasts(picture, ((box, colour) for _, box, colour, _ in texts))
    for ratio, (text, _, colour, least) in zip(ratios, texts, strict=True):
        # Thin letters are drawn paler than they are, so with no colour known only a wide miss counts.
        if round(ratio, 2) < (least if colour else least / 2):
            measurement.below_aa.append(FaintText(text, ratio, least))
        if measurement.contrast is None or ratio < measurement.contrast:
            measurement.contrast, measurement.faintest_text = ratio, text
