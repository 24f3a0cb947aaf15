"""Python values as JSON has them."""

import math
from collections.abc import Mapping
from typing import Any

import msgspec

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_object


def as_json(value: Any) -> Any:
    """A copy. Dates, enums, paths, dataclasses and pydantic models take their usual form."""
    try:
        encoded = _encode(value)
        if b"null" in encoded:
            _refuse_non_finite(msgspec.to_builtins(value, enc_hook=_plain))
        return msgspec.json.decode(encoded)
    except (TypeError, ValueError, OverflowError) as error:
        raise UsageError(f"that is not JSON: {error}") from None


def arguments_of(given: Mapping[str, Any] | None, named: JsonObject) -> JsonObject:
    if given is not None and (named or not isinstance(given, Mapping)):
        raise UsageError("give the arguments either as one dict or by keyword")
    return as_object(as_json(named if given is None else given))


def _refuse_non_finite(value: Any) -> None:
    """The encoder would send null in its place."""
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{value} has no JSON form")
    if isinstance(value, dict | list | tuple):
        for member in value.values() if isinstance(value, dict) else value:
            _refuse_non_finite(member)


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "__fspath__"):
        return str(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


_encode = msgspec.json.Encoder(enc_hook=_plain).encode
