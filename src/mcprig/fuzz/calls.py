"""A call that the fuzzer makes, and the earlier calls that its values came from."""

from collections.abc import Iterable
from typing import Any

from msgspec import UNSET, Struct, structs

from mcprig.core.evidence import Origin
from mcprig.core.jsonvalue import JsonObject, Path, replaced, same, value_at
from mcprig.schemas.mistakes import Mistake


class Sighting(Struct, eq=False):
    """A value that the server has shown, or has taken, in a call that succeeded."""

    value: Any
    source: "Call"
    place: Path | None  # in the result's data. An id may be another in a new process


class Call(Struct, eq=False, kw_only=True):
    tool: str
    arguments: JsonObject
    borrowed: dict[Path, Sighting] = {}
    mistake: Mistake | None = None  # laid over the arguments, which are always valid
    origin: Origin = Origin.MADE_UP
    documented: Path = ()
    rest_worked: bool = False
    # Of its latest success.
    data: Any = UNSET
    connection: object = None

    def with_arguments(self, arguments: JsonObject) -> "Call":
        borrowed = {
            path: seen for path, seen in self.borrowed.items() if same(value_at(arguments, path), seen.value)
        }
        return structs.replace(self, arguments=arguments, borrowed=borrowed, data=UNSET, connection=None)

    def with_value(self, path: Path, value: Any) -> "Call":
        return self.with_arguments(replaced(self.arguments, path, value))

    def borrowing(self, path: Path, seen: Sighting) -> "Call":
        call = self.with_value(path, seen.value)
        call.borrowed[path] = seen
        return call

    def as_sent(self) -> JsonObject:
        arguments = self.arguments
        for path, seen in self.borrowed.items():
            if seen.place is not None and (now := value_at(seen.source.data, seen.place)) is not UNSET:
                arguments = replaced(arguments, path, now)
        return self.mistake.made_in(arguments) if self.mistake else arguments


def with_sources(calls: Iterable[Call]) -> list[Call]:
    """Each call after those that it borrows from."""
    ordered: dict[Call, None] = {}
    for call in calls:
        unmet = (seen.source for seen in call.borrowed.values() if seen.source not in ordered)
        ordered |= dict.fromkeys([*with_sources(unmet), call])
    return list(ordered)
