"""The pytest test that is running, if one is. Every pytest run imports this, so it imports little."""

from __future__ import annotations

from functools import wraps
from typing import TYPE_CHECKING, Any, ClassVar, ParamSpec, TypeVar

if TYPE_CHECKING:
    from collections.abc import Callable, Coroutine
    from pathlib import Path

    from pytest import CallInfo, TestReport  # noqa: PT013

    from mcprig.core.finding import Finding
    from mcprig.core.record import EvidenceRecord

T = TypeVar("T")
P = ParamSpec("P")
TRIAL_ATTRIBUTE = "mcprig_trial"  # of a report that an xdist worker sends
_MAX_RECORDS = 5000  # kept for one test's report


class RunningTest:
    current: RunningTest | None = None
    was_interrupted = False  # the whole run
    written_baselines: ClassVar[set[Path]] = set()  # in the whole run

    def __init__(self, nodeid: str, file: Path, updates_snapshots: bool) -> None:
        self.nodeid = nodeid
        self.file = file
        self.updates_snapshots = updates_snapshots
        self.expects_failure = False
        self.snapshots = 0
        self.has_begun = self.has_ended = False  # its body has
        # For each server that it has used: a check to make as its body ends, and the secrets to mask.
        self.servers: dict[Callable[[], None], dict[str, str]] = {}
        self.records: list[EvidenceRecord] = []
        self.findings: list[Finding] = []
        self.faults: list[Exception] = []  # of its servers, beside its own failure
        self.failed_subtest: tuple[CallInfo[None], TestReport] | None = None  # the first
        self.checks: list[Callable[[], None]] = []  # to make as its body ends
        self.unawaited: dict[Coroutine[Any, Any, Any], str] = {}
        self.unmatched: dict[object, str] = {}  # an `expect(…)` with no matcher yet, or an unread result

    def add_evidence(self, records: list[EvidenceRecord], findings: list[Finding]) -> None:
        self.findings += findings
        self.records += records
        del self.records[:-_MAX_RECORDS]


def must_be_awaited(work: Coroutine[Any, Any, T], what: str) -> Coroutine[Any, Any, T]:
    """A test that forgets would pass without having checked anything."""
    if RunningTest.current:
        RunningTest.current.unawaited[work] = what
    return work


def awaited(method: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """`must_be_awaited`, for an async method. A coroutine is true, so `assert` would accept it."""

    @wraps(method)
    def start(*args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, T]:
        return must_be_awaited(method(*args, **kwargs), f"{method.__qualname__}()")

    return start


class PassCount(int):
    """A number that is false if any case failed, since `assert result.passed` reads as asking for that."""

    _has_failures: bool

    def __new__(cls, count: int, has_failures: bool = False) -> PassCount:
        made = super().__new__(cls, count)
        made._has_failures = has_failures
        return made

    def __bool__(self) -> bool:
        return self > 0 and not self._has_failures


class MustBeRead:
    """A result that holds its failures in `cases`, and raises none. A test that drops it would pass."""

    def __post_init__(self) -> None:
        test = RunningTest.current
        if test and test.has_begun and not test.has_ended and not self:  # a fixture's may be for another test
            key = object()
            test.unmatched[key] = f"Nothing looked at a result that did not pass. Assert it: {self}"
            self.__dict__["_unread"] = (test, key)

    if not TYPE_CHECKING:  # or any attribute would type-check

        def __getattribute__(self, name: str) -> Any:
            if name == "cases" and "_unread" in self.__dict__:
                test, key = self.__dict__.pop("_unread")
                del test.unmatched[key]
            return super().__getattribute__(name)
