"""A call that the fuzzer makes, and the earlier calls that its values came from."""

from collections.abc import Iterable
from typing import Any

from msgspec import UNSET, Struct, structs

from mcprig.core.evidence import ValueOrigin
from mcprig.core.jsonvalue import JsonObject, Path, replaced, same, value_at
from mcprig.schemas.mistakes import ArgumentMistake


class SeenValue(Struct, eq=False):
    """A value that the server has shown, or has taken, in a call that succeeded."""

    value: Any
    source: "FuzzCall"
    place: Path | None  # in the result's data. An id may be another in a new process


class FuzzCall(Struct, eq=False, kw_only=True):
    tool: str
    arguments: JsonObject
    borrowed: dict[Path, SeenValue] = {}
    mistake: ArgumentMistake | None = None  # laid over the arguments, which are always valid
    origin: ValueOrigin = ValueOrigin.MADE_UP
    documented: Path = ()
    rest_worked: bool = False
    # Of its latest success.
    data: Any = UNSET
    connection: object = None

    def with_arguments(self, arguments: JsonObject) -> "FuzzCall":
        borrowed = {
            path: seen for path, seen in self.borrowed.items() if same(value_at(arguments, path), seen.value)
        }
        return structs.replace(self, arguments=arguments, borrowed=borrowed, data=UNSET, connection=None)

    def with_value(self, path: Path, value: Any) -> "FuzzCall":
        return self.with_arguments(replaced(self.arguments, path, value))

    def borrowing(self, path: Path, seen: SeenValue) -> "FuzzCall":
        call = self.with_value(path, seen.value)
        call.borrowed[path] = seen
        return call

    def as_sent(self) -> JsonObject:
        arguments = self.arguments
        for path, seen in self.borrowed.items():
            if seen.place is not None and (now := value_at(seen.source.data, seen.place)) is not UNSET:
                arguments = replaced(arguments, path, now)
        return self.mistake.apply_to(arguments) if self.mistake else arguments


def with_sources(calls: Iterable[FuzzCall]) -> list[FuzzCall]:
    """Each call after those that it borrows from."""
    ordered: dict[FuzzCall, None] = {}
    for call in calls:
        unmet = (seen.source for seen in call.borrowed.values() if seen.source not in ordered)
        ordered |= dict.fromkeys([*with_sources(unmet), call])
    return list(ordered)
