"""The pytest test that is running, if one is. Every pytest run imports this, so it imports nothing itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from mcprig.core.evidence import Record
    from mcprig.core.finding import Finding
    from mcprig.testing.conversation import Conversation


class Scope:
    current: Scope | None = None

    def __init__(self, nodeid: str, file: Path, updates_snapshots: bool) -> None:
        self.nodeid = nodeid
        self.file = file
        self.updates_snapshots = updates_snapshots
        self.snapshots = 0
        self.conversations: dict[Conversation, None] = {}
        self.records: list[Record] = []
        self.findings: list[Finding] = []
