"""The pytest test that is running, if one is. Every pytest run imports this, so it imports nothing itself."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from collections.abc import Callable, Coroutine
    from pathlib import Path

    from mcprig.core.finding import Finding
    from mcprig.core.record import EvidenceRecord

T = TypeVar("T")
TRIAL_ATTRIBUTE = "mcprig_trial"  # of a report that an xdist worker sends
_MAX_RECORDS = 5000  # kept for one test's report


class RunningTest:
    current: RunningTest | None = None
    was_interrupted = False  # the whole run

    def __init__(self, nodeid: str, file: Path, updates_snapshots: bool) -> None:
        self.nodeid = nodeid
        self.file = file
        self.updates_snapshots = updates_snapshots
        self.expects_failure = False
        self.snapshots = 0
        self.has_ended = False  # its body has
        # For each server that it has used: a check to make as its body ends, and the secrets to mask.
        self.servers: dict[Callable[[], None], dict[str, str]] = {}
        self.records: list[EvidenceRecord] = []
        self.findings: list[Finding] = []
        self.faults: list[Exception] = []  # of its servers, beside its own failure
        self.checks: list[Callable[[], None]] = []  # to make as its body ends
        self.unawaited: dict[Coroutine[Any, Any, Any], str] = {}
        self.unmatched: dict[object, str] = {}  # each `expect(…)` that no matcher has followed yet

    def add_evidence(self, records: list[EvidenceRecord], findings: list[Finding]) -> None:
        self.findings += findings
        self.records += records
        del self.records[:-_MAX_RECORDS]


def must_be_awaited(work: Coroutine[Any, Any, T], what: str) -> Coroutine[Any, Any, T]:
    """A test that forgets would pass without having checked anything."""
    if RunningTest.current:
        RunningTest.current.unawaited[work] = what
    return work
