"""Which tools may run when mcprig, not the user, chooses the call."""

from collections.abc import Collection
from enum import StrEnum
from fnmatch import fnmatchcase

from msgspec import Struct

from mcprig.core.catalog import ListKind, is_read_only
from mcprig.core.jsonvalue import JsonObject


class ToolMode(StrEnum):
    READ_ONLY = "read-only"
    RUN = "run"
    NONE = "none"


_SLIP_LIKENESS = 0.75  # two letters swapped in four
_RESTRICTIVE_MODES = (ToolMode.READ_ONLY, ToolMode.NONE)


class ToolPolicy(Struct, frozen=True, kw_only=True):
    mode: ToolMode | None = None  # None: nobody has chosen, and read-only applies
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    rate: float | None = None  # calls a second

    def over(self, base: "ToolPolicy") -> "ToolPolicy":
        """This policy applied on top of `base`: the flags on a spec's `tools`, or a test's on its file's.

        Choosing read-only or none only ever narrows: what `base` allows no longer counts.
        """
        narrows = self.mode in _RESTRICTIVE_MODES
        return ToolPolicy(
            mode=ToolMode.NONE if narrows and base.mode is ToolMode.NONE else self.mode or base.mode,
            allow=self.allow + (() if narrows else base.allow),
            deny=self.deny + base.deny,
            rate=self.rate or base.rate,
        )

    def narrowing(self) -> "ToolPolicy":
        """Only the restrictions of this policy. Its permissions were meant only for the current tools."""
        return self if self.mode in _RESTRICTIVE_MODES else ToolPolicy(deny=self.deny)

    @property
    def allows_writing(self) -> bool:
        return self.mode is ToolMode.RUN or bool(self.allow)

    def flags(self) -> list[str]:
        """The command-line arguments that choose the same tools."""
        pairs = [("--tools", self.mode.value)] if self.mode else []
        pairs += (("--allow-tool", glob) for glob in self.allow)
        pairs += (("--deny-tool", glob) for glob in self.deny)
        return [word for pair in pairs for word in pair]

    def refusal(self, tool: JsonObject, server: str | None = None) -> str | None:
        """Why `tool` may not run, or None if it may."""
        name = ListKind.TOOLS.name_of(tool)

        def matches(glob: str) -> bool:
            return fnmatchcase(name, glob) or ("/" in glob and fnmatchcase(f"{server}/{name}", glob))

        if any(map(matches, self.deny)):
            return "denied by --deny-tool"
        if self.mode is ToolMode.RUN or any(map(matches, self.allow)):
            return None
        if self.mode is ToolMode.NONE:
            return "not run with --tools none"
        return None if is_read_only(tool) else "not marked readOnlyHint"

    def refusal_among(self, tool: JsonObject, listed: Collection[str]) -> str | None:
        """As `refusal`, and it also holds back a writing tool that a misspelt `deny` was meant for."""
        if (refusal := self.refusal(tool)) or is_read_only(tool):
            return refusal
        name = ListKind.TOOLS.name_of(tool)
        for glob in self.deny:
            matches_nothing = not any(fnmatchcase(each, glob) for each in listed)
            if matches_nothing and _resembles(name.casefold(), glob.casefold()):
                return f"--deny-tool {glob!r} matches no tool, and may be a slip for this one"
        return None


def _resembles(name: str, glob: str) -> bool:
    from difflib import SequenceMatcher

    stem = glob.rstrip("*")
    compared = name if stem == glob else name[: len(stem)]
    return fnmatchcase(name, glob) or SequenceMatcher(None, stem, compared).ratio() >= _SLIP_LIKENESS


ALL_TOOLS = ToolPolicy(mode=ToolMode.RUN)
