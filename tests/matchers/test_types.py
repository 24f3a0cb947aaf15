"""Holding data against a Python type."""

import pydantic
import pytest

from mcprig.core.errors import UsageError
from mcprig.matchers.shapes import type_violation


class Model(pydantic.BaseModel):
    n: int


@pytest.mark.parametrize("shape", [dict[str, int], Model, Model | None])
def test_digits_in_a_string_are_no_number(shape):
    assert type_violation(shape, {"n": 1}) is None
    assert "int" in type_violation(shape, {"n": "1"})


@pytest.mark.parametrize("shape", [complex, dict[str, int] | Model, list["Undefined"]])  # noqa: F821
def test_a_type_with_no_json_form_is_the_mistake_of_the_test(shape):
    with pytest.raises(UsageError, match="neither a JSON Schema nor a type"):
        type_violation(shape, {})
