"""Which tools may run when mcprig, not the user, chooses the call."""

from enum import StrEnum
from fnmatch import fnmatchcase

from msgspec import Struct

from mcprig.core.catalog import ListKind, is_read_only
from mcprig.core.jsonvalue import JsonObject


class ToolMode(StrEnum):
    READ_ONLY = "read-only"
    RUN = "run"
    NONE = "none"


_NARROW = (ToolMode.READ_ONLY, ToolMode.NONE)


class ToolPolicy(Struct, frozen=True, kw_only=True):
    mode: ToolMode | None = None  # None: nobody has chosen, and read-only applies
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    rate: float | None = None  # calls a second

    def over(self, below: "ToolPolicy") -> "ToolPolicy":
        """These flags laid over a spec's `tools`, or a test's over its file's.

        Choosing read-only or none only ever narrows: what is allowed below no longer counts.
        """
        narrows = self.mode in _NARROW
        return ToolPolicy(
            mode=ToolMode.NONE if narrows and below.mode is ToolMode.NONE else self.mode or below.mode,
            allow=self.allow + (() if narrows else below.allow),
            deny=self.deny + below.deny,
            rate=self.rate or below.rate,
        )

    def narrowing(self) -> "ToolPolicy":
        """Without what it adds to the default, which the user meant only for the tools at hand."""
        return self if self.mode in _NARROW else ToolPolicy(deny=self.deny)

    def flags(self) -> list[str]:
        """The words that choose the same tools on a command line."""
        pairs = [("--tools", self.mode.value)] if self.mode else []
        pairs += (("--allow-tool", glob) for glob in self.allow)
        pairs += (("--deny-tool", glob) for glob in self.deny)
        return [word for pair in pairs for word in pair]

    def refusal(self, tool: JsonObject, server: str | None = None) -> str | None:
        """Why `tool` may not run, or None if it may."""
        name = ListKind.TOOLS.name_of(tool)

        def fits(glob: str) -> bool:
            return fnmatchcase(name, glob) or ("/" in glob and fnmatchcase(f"{server}/{name}", glob))

        if any(map(fits, self.deny)):
            return "denied by --deny-tool"
        if self.mode is ToolMode.RUN or any(map(fits, self.allow)):
            return None
        if self.mode is ToolMode.NONE:
            return "not run with --tools none"
        return None if is_read_only(tool) else "not marked readOnlyHint"


ALL_TOOLS = ToolPolicy(mode=ToolMode.RUN)
