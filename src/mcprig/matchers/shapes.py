"""Holding data against a Python type."""

from importlib import import_module
from typing import Any

import msgspec

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import compact, json_path


def type_violation(shape: Any, data: Any) -> str | None:
    """Strictly, as JSON has it: "1" is no int. A date is its string."""
    try:
        _build(shape, data) if _is_model(shape) else msgspec.convert(data, shape, dec_hook=_build)
    except (msgspec.ValidationError, ValueError) as error:
        return str(error).replace("`", "")
    except (TypeError, NameError, NotImplementedError) as error:
        raise UsageError(
            f"{shape!r} is neither a JSON Schema nor a type that data can be held against: {error}"
        ) from None
    return None


def _is_model(shape: Any) -> bool:
    return hasattr(shape, "model_validate_json")


def _build(shape: Any, data: Any) -> Any:
    if not _is_model(shape):
        raise NotImplementedError(f"{shape!r} has no JSON form")
    try:
        return shape.model_validate_json(compact(data), strict=True)
    except import_module("pydantic").ValidationError as error:
        raise ValueError(
            "; ".join(f"{json_path(each['loc'])}: {each['msg']}" for each in error.errors())
        ) from None
