"""The pytest test that is running, if one is. Every pytest run imports this, so it imports nothing itself."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from collections.abc import Callable, Coroutine
    from pathlib import Path

    from mcprig.core.evidence import Record
    from mcprig.core.finding import Finding
    from mcprig.testing.conversation import Conversation

T = TypeVar("T")


class RunningTest:
    current: RunningTest | None = None
    was_interrupted = False  # the whole run

    def __init__(self, nodeid: str, file: Path, updates_snapshots: bool) -> None:
        self.nodeid = nodeid
        self.file = file
        self.updates_snapshots = updates_snapshots
        self.snapshots = 0
        self.conversations: dict[Conversation, None] = {}
        self.records: list[Record] = []
        self.findings: list[Finding] = []
        self.checks: list[Callable[[], None]] = []  # to make as its body ends
        self.unawaited: dict[Coroutine[Any, Any, Any], str] = {}


def must_be_awaited(work: Coroutine[Any, Any, T], what: str) -> Coroutine[Any, Any, T]:
    """A test that forgets would pass without having checked anything."""
    if RunningTest.current:
        RunningTest.current.unawaited[work] = what
    return work
