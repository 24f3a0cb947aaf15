"""The edges of MCP Workbench's assertions and paths."""

from types import SimpleNamespace

import pytest

from mcprig.core.errors import BaselineUnusable
from mcprig.matchers import Observed, workbench_paths
from mcprig.matchers.workbench import STRICTER, AssertedCall, check_assertions

DATA = {"n": 1, "list": [1, 2, 3], "rows": [["a"], "b"]}
RESULT = {"content": [{"type": "text", "text": "hi"}, {"type": "image"}], "structuredContent": DATA}
LIST = "structuredContent.list"
ERROR = {"code": -32602, "message": "no"}


def judged(assertion, result=RESULT, schema=None, baselines=None):
    (failed,) = check_assertions(
        [assertion], AssertedCall(Observed("tools/call", result, baselines=baselines), schema)
    )
    return failed


@pytest.mark.parametrize(
    ("kind", "holds", "fails"),
    [
        ("count", {"path": LIST, "min": 3}, {"path": LIST, "min": 4}),
        ("count", {"path": "structuredContent.rows[*]", "equals": 1}, {"path": LIST, "equals": 2}),
        ("jsonpath", {"path": f"{LIST}[1]", "equals": 2}, {"path": f"{LIST}[3]", "equals": 2}),
        ("jsonpath", {"path": "content[0].text", "contains": "h"}, {"path": "content.0.text", "contains": 1}),
        ("jsonpath", {"path": "structuredContent.*", "contains": 1}, {"path": f"{LIST}.x", "contains": 1}),
        ("notEmpty", {"path": f"{LIST}.[*]"}, {"path": "structuredContent.n.x"}),
        ("contentType", {"contains": "image"}, {"equals": "text"}),
        ("contentType", {}, {"contains": "audio"}),
    ],
)
def test_an_assertion_holds_up_to_its_edge(kind, holds, fails):
    assert judged({"kind": kind} | holds) is None
    assert judged({"kind": kind} | fails) is not None


@pytest.mark.parametrize(
    ("assertion", "is_stricter"),
    [
        ({"kind": "count", "path": "nope", "max": 1}, True),
        ({"kind": "count", "path": "nope", "equals": 0}, True),
        ({"kind": "count", "path": "nope", "equals": 1}, False),
        ({"kind": "schema", "schema": {"type": "array"}}, True),
        ({"kind": "schema", "schema": {"required": ["a"]}}, False),
        ({"kind": "contentType", "equals": "text"}, True),
        ({"kind": "contentType", "contains": "text"}, False),
    ],
)
def test_a_failure_says_so_only_where_workbench_would_pass(assertion, is_stricter):
    assert judged(assertion, {}).message.endswith(STRICTER) == is_stricter


@pytest.mark.parametrize(
    ("assertion", "actual", "diff"),
    [
        ({"kind": "status", "equals": "error"}, "success", None),
        ({"kind": "protocolError", "equals": True}, False, None),
        ({"kind": "executionError", "equals": True}, False, None),
        ({"kind": "equals", "path": f"{LIST}[0]", "value": 2}, 1, "- 2\n+ 1"),
        ({"kind": "contains", "path": f"{LIST}[*]", "value": 4}, [1, 2, 3], None),
    ],
)
def test_a_failure_has_the_value_that_came(assertion, actual, diff):
    failed = judged(assertion)
    assert failed.actual == actual
    assert failed.diff == diff


def test_a_protocol_error_leaves_only_the_outcome_to_check():
    call = AssertedCall(Observed("tools/call", None, ERROR), None)
    raises, no_tool_error = {"kind": "status", "equals": "error"}, {"kind": "executionError", "equals": False}
    nothing = 'there is no result to check: the call got error -32602 "no"'

    def told(*assertions):
        return [failed and failed.message for failed in check_assertions(list(assertions), call)]

    assert told(raises, no_tool_error, {"kind": "notEmpty"}) == [None, None, nothing]
    assert told(no_tool_error, raises | {"equals": "success"}) == [nothing, 'the call got error -32602 "no"']


@pytest.mark.parametrize(
    ("result", "schema", "is_valid"),
    [
        (RESULT, None, True),
        (RESULT, {"required": ["n"]}, True),
        (RESULT, {"required": ["m"]}, False),
        ({}, {"type": "object"}, False),
    ],
)
def test_output_is_valid_unless_a_schema_says_otherwise(result, schema, is_valid):
    assert (judged({"kind": "outputSchemaValid"}, result, schema) is None) == is_valid
    failed = judged({"kind": "outputSchemaValid", "equals": not is_valid}, result, schema)
    assert failed.actual is is_valid
    assert ("does not fit" not in failed.message) == is_valid


def test_a_snapshot_lists_what_went_changed_and_came_but_not_what_is_ignored():
    baseline = {"gone": 1, "other": 1, "at": 1}
    stored = SimpleNamespace(baseline_for=lambda name, value, bare: (baseline if bare else None, value))
    assertion = {"kind": "snapshot", "ignorePaths": ["$.at"]}

    assert judged(assertion, baseline | {"at": 2}, baselines=stored) is None
    failed = judged(assertion, {"other": 2, "new": 3}, baselines=stored)
    assert failed.diff.split("\n") == ["- $.gone: 1", "~ $.other", "-   1", "+   2", "+ $.new: 3"]


@pytest.mark.parametrize(
    ("path", "left"),
    [
        ("a[0]", [None, {"b": 2}]),
        ("a[2]", [1, {"b": 2}]),
        ("a[*]", []),
        ("a[*].b", [1, {}]),
        ("a.*.*", [1, {}]),
    ],
)
def test_an_ignored_path_takes_out_only_what_it_names(path, left):
    assert workbench_paths.without({"a": [1, {"b": 2}]}, [path]) == {"a": left}


@pytest.mark.parametrize("path", ["a[", "a]", "a[0][1]", "['a']"])
def test_a_path_that_could_never_match_is_refused(path):
    with pytest.raises(ValueError, match="it has only"):
        workbench_paths.parse(path)


def test_a_tool_error_is_an_execution_error():
    failed = judged({"kind": "executionError", "equals": False}, RESULT | {"isError": True})
    assert failed.message == 'isError is true, expected false: "hi"'


@pytest.mark.parametrize(
    "assertion",
    [{"kind": "count", "equals": 2}, {"kind": "notEmpty"}, {"kind": "schema", "schema": {"minItems": 1}}],
)
def test_only_the_first_match_is_looked_at(assertion):
    assert judged(assertion | {"path": "rows[*]"}, {"rows": [[1, 2], []]}) is None
    assert judged(assertion | {"path": "rows[*]"}, {"rows": [[], [1, 2]]}) is not None


def test_a_snapshot_with_no_usable_baseline_fails():
    def refuse(name, value, bare):
        raise BaselineUnusable("there is none")

    failed = judged({"kind": "snapshot"}, baselines=SimpleNamespace(baseline_for=refuse))
    assert failed.message == f"there is none.{STRICTER}"
