"""What `ready` says of each place where a server can be published."""

import re
from enum import StrEnum, auto

from msgspec import Struct

from mcprig.core.finding import Level


class Destination(StrEnum):
    PACKAGE = auto()
    REGISTRY = auto()
    CLAUDE = auto()
    CHATGPT = auto()

    @property
    def is_directory(self) -> bool:
        return self in (Destination.CLAUDE, Destination.CHATGPT)


class RequirementStatus(StrEnum):
    MET = auto()
    NOT_MET = auto()
    NOT_CHECKED = auto()
    FOR_A_PERSON = auto()


class ChecklistItem(Struct, kw_only=True):
    rule: str
    requirement: str
    status: RequirementStatus
    level: Level | None = None  # of its worst finding, if it is not met
    accepted: bool = False  # --ignore or a baseline accepts every finding of it
    reason: str | None = None
    fix: str | None = None
    source: str | None = None

    @property
    def link(self) -> str | None:
        """Its source, if that is safe as a link. A report that is merged may come from anywhere."""
        return self.source if self.source and re.fullmatch(r"https://[\w./#%?=&@-]+", self.source) else None


class Checklist(Struct, kw_only=True):
    target: Destination
    title: str
    dated: str  # the month in which its sources were read
    subject: str  # what was held against it
    items: list[ChecklistItem] = []

    def having(self, status: RequirementStatus) -> list[ChecklistItem]:
        return [item for item in self.items if item.status is status]
