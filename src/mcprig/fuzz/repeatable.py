"""Keeps a few of a tool's calls that are cheap and harmless to make again."""

from collections.abc import Iterator

from mcprig.fuzz.caller import GradedCall
from mcprig.fuzz.calls import FuzzCall

_MAX_CALLS = 12
_MAX_REQUEST_BYTES = 600
_MAX_SECONDS = 0.5


class RepeatableCalls:
    def __init__(self) -> None:
        self._succeeded: list[FuzzCall] = []
        self._failed: list[FuzzCall] = []

    def add(self, attempt: GradedCall) -> None:
        exchange = attempt.exchange
        is_cheap = len(exchange.request.raw) <= _MAX_REQUEST_BYTES and exchange.duration <= _MAX_SECONDS
        is_harmless = exchange.response is not None and not (attempt.call.mistake or attempt.is_obstructed)
        calls = self._succeeded if exchange.succeeded else self._failed
        if is_cheap and is_harmless and len(calls) < _MAX_CALLS:
            calls.append(attempt.call)

    def groups(self) -> Iterator[tuple[list[FuzzCall], bool]]:
        """Each with whether its calls succeeded. Failures go apart, since they often skip the clean-up."""
        return ((calls, calls is self._succeeded) for calls in (self._succeeded, self._failed) if calls)

    def forget(self) -> None:
        self._succeeded, self._failed = [], []
