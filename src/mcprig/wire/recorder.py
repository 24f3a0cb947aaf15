"""Collects a session's evidence, within fixed bounds, until the grader takes it."""

import time
from collections import deque
from collections.abc import Callable

from mcprig.core.evidence import Exchange, Stderr, StderrDropped
from mcprig.core.limits import STDERR_BYTES
from mcprig.core.record import NO_CALL, SEVERAL_CALLS, EvidenceRecord

_STDERR_HEAD = STDERR_BYTES // 4
_MAX_PARTIAL_LINE = 1 << 16
_RECORD_OVERHEAD = 64  # so that a flood of tiny writes is bounded too


class Recorder:
    def __init__(self, watcher: Callable[[EvidenceRecord], None] | None = None) -> None:
        self.watcher = watcher
        self._began = time.perf_counter()
        self.records: list[EvidenceRecord] = []
        self.while_waiting: Callable[[], None] | None = None  # work to do while the server has a request
        self.connection = 0  # the number of the current connection
        self.calls_in_flight: dict[int, Exchange] = {}
        self.current_call = NO_CALL
        self._partial_line = b""
        self._stderr_head = 0
        self._stderr_tail: deque[Stderr] = deque()
        self._stderr_tail_size = 0
        self._stderr_dropped = 0
        # The connection counts these against its limits. `take` resets them.
        self.weight = 0
        self.unprompted = 0

    def now(self) -> float:
        return time.perf_counter() - self._began

    def begin_call(self, exchange: Exchange) -> None:
        self.current_call = SEVERAL_CALLS if self.calls_in_flight else exchange.call
        self.calls_in_flight[exchange.call] = exchange

    def end_call(self, call: int) -> None:
        """Calls that overlapped stay mixed until all have ended, since one may write after its answer."""
        self.calls_in_flight.pop(call, None)
        if not self.calls_in_flight:
            self.current_call = NO_CALL

    def add(self, record: EvidenceRecord) -> None:
        """A record that names no call is given the one in flight, if there is exactly one."""
        record.connection = record.connection or self.connection
        record.call = record.call or self.current_call
        self.records.append(record)
        if self.watcher:
            self.watcher(record)

    def add_stderr(self, data: bytes) -> None:
        """Whole lines only, so that neither a character nor a secret is split between two records."""
        lines, newline, self._partial_line = (self._partial_line + data).rpartition(b"\n")
        if newline:
            self._keep_stderr(lines + newline)
        if len(self._partial_line) > _MAX_PARTIAL_LINE:
            self._end_line()

    def flush_stderr(self) -> None:
        """Records the stderr that is still buffered, once the process has ended."""
        self._end_line()
        self._release_tail()

    def _end_line(self) -> None:
        if self._partial_line:
            self._keep_stderr(self._partial_line)
            self._partial_line = b""

    def _release_tail(self) -> None:
        if self._stderr_dropped:
            self.add(StderrDropped(self._stderr_dropped))
        while self._stderr_tail:
            self.add(self._stderr_tail.popleft())
        self._stderr_tail_size = self._stderr_dropped = 0

    def take(self) -> list[EvidenceRecord]:
        if self._stderr_tail:
            self._release_tail()
        records, self.records = self.records, []
        self._stderr_head = self.weight = self.unprompted = 0
        return records

    def _keep_stderr(self, data: bytes) -> None:
        """Keeps the beginning and the end of the output if there is too much of it."""
        record = Stderr(self.now(), data.decode(errors="replace"))
        if self._stderr_head < _STDERR_HEAD:
            self._stderr_head += len(record.text) + _RECORD_OVERHEAD
            self.add(record)
            return
        self._stderr_tail.append(record)
        self._stderr_tail_size += len(record.text) + _RECORD_OVERHEAD
        while self._stderr_tail_size > STDERR_BYTES - _STDERR_HEAD:
            size = len(self._stderr_tail.popleft().text)
            self._stderr_tail_size -= size + _RECORD_OVERHEAD
            self._stderr_dropped += size
