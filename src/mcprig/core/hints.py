"""The hints that a tool declares, beside those that its requests and writes support."""

from enum import StrEnum, auto

from msgspec import Struct

READ_ONLY, DESTRUCTIVE, OPEN_WORLD = HINTS = ("readOnlyHint", "destructiveHint", "openWorldHint")


class HintStanding(StrEnum):
    AGREES = auto()
    CONTRADICTED = auto()  # the evidence proves the other value
    DOUBTFUL = auto()  # the evidence points to the other value, and a person must decide
    UNDECLARED = auto()  # there is evidence, and no hint
    UNKNOWN = auto()  # there is no evidence


class HintComparison(Struct, kw_only=True):
    name: str
    declared: bool | None
    supported: bool | None
    standing: HintStanding
    evidence: str  # what supports that value, or why nothing does


class ToolHints(Struct, kw_only=True):
    tool: str
    hints: list[HintComparison]  # one for each of HINTS, in that order
    observed: list[str] = []  # its distinct requests and changes of files
    annotations: dict[str, bool] = {}  # to paste. A hint that is neither declared nor supported is left out

    @property
    def needs_a_change(self) -> bool:
        return any(self.annotations.get(each.name) != each.declared for each in self.hints)
