"""Validates data against a Python type."""

from importlib import import_module
from typing import Any

import msgspec

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import compact, json_path


def type_violation(shape: Any, data: Any) -> str | None:
    """Validation is strict, by JSON's types: "1" is not an int, and a date is given as a string."""
    try:
        if _is_model(shape):
            _build(shape, data)
        else:
            msgspec.convert(data, shape, dec_hook=_build)
    except (msgspec.ValidationError, ValueError) as error:
        return str(error).replace("`", "")
    except (TypeError, NameError, NotImplementedError) as error:
        message = f"{shape!r} is neither a JSON Schema nor a type that data can be held against: {error}"
        raise UsageError(message) from None
    return None


def _is_model(shape: Any) -> bool:
    return hasattr(shape, "model_validate_json")


def _build(shape: Any, data: Any) -> Any:
    if not _is_model(shape):
        raise NotImplementedError(f"{shape!r} has no JSON form")
    try:
        return shape.model_validate_json(compact(data), strict=True)
    except import_module("pydantic").ValidationError as error:
        problems = (f"{json_path(problem['loc'])}: {problem['msg']}" for problem in error.errors())
        raise ValueError("; ".join(problems)) from None
