"""Cutting a result down to what a model can take, and keeping the whole for a later request."""

import secrets
from typing import Any

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_object, compact
from mcprig.core.limits import MEGABYTE
from mcprig.core.text import clip
from mcprig.core.workspaces import CamelStruct

LARGEST = 24_000  # bytes of JSON. Hosts count it twice, as text and as structured content
_KEPT_MB = 64
_BAD = ("failed", "error", "inconclusive")


class TruncationNotice(CamelStruct, kw_only=True):
    """Long texts and lists were cut. fetch_rest gives the whole JSON."""

    id: str
    characters: int


class TruncatedResults:
    def __init__(self) -> None:
        self._wholes: dict[str, str] = {}

    def fitted(self, result: JsonObject) -> JsonObject:
        if len((whole := compact(result)).encode()) <= LARGEST:
            return result
        self._wholes[id := secrets.token_hex(6)] = whole
        while len(self._wholes) > 1 and sum(map(len, self._wholes.values())) > _KEPT_MB * MEGABYTE:
            del self._wholes[next(iter(self._wholes))]
        room, short = LARGEST, result
        while len(compact(short).encode()) > LARGEST - 100 and room > 40:
            room = room * 2 // 3
            short = _shortened(result, room)
        return short | {"truncated": {"id": id, "characters": len(whole)}}

    def whole(self, id: str) -> str:
        if id not in self._wholes:
            raise UsageError("that result is no longer kept. Call the tool again, or ask for its stored run.")
        return self._wholes[id]


def _shortened(value: Any, room: int) -> Any:
    """Each text to `room` characters, and each list to a share of that, with the failures first."""
    most = max(1, room // 40)
    if isinstance(value, list):
        kept = sorted(value, key=_is_fine)[:most] if len(value) > most else value
        return [_shortened(member, room) for member in kept]
    if isinstance(value, dict):  # only a map has this many keys: a record keeps all of its own
        return {key: _shortened(member, room) for key, member in list(value.items())[: max(most, 30)]}
    return clip(value, max(room, 60)) if isinstance(value, str) else value


def _is_fine(item: Any) -> bool:
    return as_object(item).get("status", as_object(item).get("verdict")) not in _BAD
