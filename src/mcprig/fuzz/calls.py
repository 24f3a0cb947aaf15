"""A call that the fuzzer makes, and the earlier calls that its values came from."""

from collections.abc import Iterable
from typing import Any

from msgspec import UNSET, Struct, structs

from mcprig.core.evidence import ValueOrigin
from mcprig.core.jsonvalue import JsonObject, Path, replaced, same, value_at
from mcprig.schemas.mistakes import ArgumentMistake


class SeenValue(Struct, eq=False):
    """A value that the server returned or accepted in a successful call."""

    value: Any
    source: "FuzzCall"
    place: Path | None  # where to read it again in the result's data, since an id may differ in a new process


class FuzzCall(Struct, eq=False, kw_only=True):
    tool: str
    arguments: JsonObject
    borrowed: dict[Path, SeenValue] = {}
    mistake: ArgumentMistake | None = None  # applied when the call is sent, so `arguments` stays valid
    origin: ValueOrigin = ValueOrigin.MADE_UP
    documented: Path = ()
    rest_worked: bool = False
    # The call's latest result data, and the client that it was last sent on.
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
    """Returns the calls, each after the calls that it borrows values from."""
    ordered: dict[FuzzCall, None] = {}
    for call in calls:
        unmet = (seen.source for seen in call.borrowed.values() if seen.source not in ordered)
        ordered |= dict.fromkeys([*with_sources(unmet), call])
    return list(ordered)


def distinct(calls: list[FuzzCall]) -> list[FuzzCall]:
    """Copies a call each time it is repeated, so that a saved test repeats it too."""
    return [structs.replace(call) if call in calls[:index] else call for index, call in enumerate(calls)]
