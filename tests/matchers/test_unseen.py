"""An expectation does not hold merely because it has nothing to look at."""

import pytest

from mcprig import ToolResult, UsageError, expect
from mcprig.core.secrets import Redactor
from mcprig.core.settings import RunSettings
from mcprig.matchers import Observed


def result_with(data):
    observed = Observed("tools/call", {"content": [], "structuredContent": data})
    return ToolResult(observed, "tools/call get", Redactor({}), RunSettings())


@pytest.mark.parametrize("value", [None, "not found", 1, True])
@pytest.mark.parametrize("schema", [{"required": ["id"]}, {"items": {"type": "integer"}}], ids=str)
def test_a_schema_of_keys_or_items_needs_an_object_or_a_list(schema, value):
    with pytest.raises(AssertionError, match="not of type"):
        expect(result_with(value)).to_match_schema(schema)
    with pytest.raises(AssertionError, match="not of type"):
        expect(result_with({"user": value})).to_meet(paths={"$.user": {"schema": schema}})


def test_a_schema_that_names_its_types_keeps_them():
    expect(result_with(None)).to_match_schema({"type": ["object", "null"], "required": ["id"]})
    expect(result_with({"id": 1})).to_match_schema({"required": ["id"]})


def test_not_in_fails_on_a_result_with_data_and_no_text():
    with pytest.raises(UsageError, match="no text to look in"):
        assert "hunter2" not in result_with({"password": "hunter2"})
