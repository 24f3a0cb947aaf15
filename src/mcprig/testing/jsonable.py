"""Python values as JSON has them."""

from collections.abc import Mapping
from typing import Any

import msgspec

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_object


def as_json(value: Any) -> Any:
    """A copy. Dates, enums, paths, dataclasses and pydantic models take their usual form."""
    try:
        return msgspec.json.decode(_encode(value))
    except (TypeError, ValueError, OverflowError) as error:
        raise UsageError(f"that is not JSON: {error}") from None


def arguments_of(given: Mapping[str, Any] | None, named: JsonObject) -> JsonObject:
    if given is not None and (named or not isinstance(given, Mapping)):
        raise UsageError("give the arguments either as one dict or by keyword")
    return as_object(as_json(named if given is None else given))


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "__fspath__"):
        return str(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


_encode = msgspec.json.Encoder(enc_hook=_plain).encode
