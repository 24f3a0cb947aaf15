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


class ToolPolicy(Struct, frozen=True, kw_only=True):
    mode: ToolMode = ToolMode.READ_ONLY
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    rate: float | None = None  # calls a second

    def over(self, spec: "ToolPolicy") -> "ToolPolicy":
        """These flags, laid over a spec's `tools`."""
        return ToolPolicy(
            mode=spec.mode if self.mode is ToolMode.READ_ONLY else self.mode,
            allow=self.allow + (() if self.mode is ToolMode.NONE else spec.allow),
            deny=self.deny + spec.deny,
            rate=self.rate or spec.rate,
        )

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
