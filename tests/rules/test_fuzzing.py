"""Telling a slip in a tool from an ordinary refusal, by its words and the server's stderr."""

import pytest

from mcprig.core.catalog import ListKind
from mcprig.core.evidence import Exchange, Frame, SampleRequest, Stderr, ValidFuzzCall, ValueOrigin
from mcprig.core.limits import Limits
from mcprig.core.secrets import Redactor
from mcprig.rules import Grader
from mcprig.rules.context import ServerRuleState
from tests.rules.records import asked, found, listed

HIDDEN = "Error executing tool t"


def levels(said, raised="", is_error=True, **documented):
    params = {"name": "t", "arguments": {"unit": "kelvin", "scale": "linear"}}
    frame = Frame(at=0, sent=True, raw=b"{}", message={})
    result = {"content": [{"type": "text", "text": said}], "isError": is_error}
    exchange = Exchange(frame, "tools/call", params, "2025-11-25")
    exchange.answer_with(Frame(at=0, sent=False, raw=b"{}", message={"result": result}))
    stderr = [Stderr(0, f"Traceback (most recent call last):\n  File x\n{raised}\n")] if raised else []
    findings = Grader(ServerRuleState(Redactor({}), Limits())).grade(
        [*stderr, ValidFuzzCall(exchange, **documented)]
    )
    return [finding.level for finding in findings]


@pytest.mark.parametrize(
    ("said", "raised", "expected"),
    [
        (f"{HIDDEN}: 'note 7 not found'", "KeyError: 'note 7 not found'", []),
        (f"{HIDDEN}: no such row", "IndexError: no such row", []),
        (f"{HIDDEN}: Cannot divide: division by zero", "", []),
        (f"{HIDDEN}: division by zero", "", ["error"]),
        (f"{HIDDEN}: 'id'", "", ["error"]),
        (f"{HIDDEN}: 1 validation error for tOutput", "", ["error"]),
        (HIDDEN, "pydantic_core.ValidationError: 1 validation error for tOutput", ["error"]),
        (HIDDEN, "  File y, in convert_result\nValidationError: 1 validation error for User", ["error"]),
        (HIDDEN, "  File y, in get_user\nValidationError: 1 validation error for User", ["warning"]),
        (HIDDEN, "IndexError: list index out of range", ["error"]),
        (HIDDEN, "ValueError: not enough values to unpack", ["error"]),
        (HIDDEN, "ValueError: no such note", ["warning"]),
        (HIDDEN, "  File \"<frozen os>\", line 679, in __getitem__\nKeyError: 'HOST'", ["warning"]),
        (HIDDEN, "  File \"<frozen os>\", line 679, in __getitem__\nKeyError: 'kelvin'", ["error"]),
        (HIDDEN, "KeyError: 'HOST'", ["error"]),
        ("total is not defined", "", ["error"]),
        ("Invalid count value: -1", "", ["error"]),
        ("Could not add: total is not defined", "", ["warning"]),
        (HIDDEN, "TypeError: no\nValueError: no such note", ["warning"]),
        (HIDDEN, "TypeError: no\nToolError: it failed", ["error"]),
        ("Traceback (most recent call last):\n  File x\n  f()\nOSError: no such file", "", ["warning"]),
        ("Error: fetch failed\n    at run (/app/a.js:3:7)", "", ["warning"]),
    ],
)
def test_a_slip_is_told_from_a_refusal(said, raised, expected):
    assert levels(said, raised) == expected


def test_a_stack_trace_given_as_a_success_is_found():
    assert levels("TypeError: no\n    at run (/app/a.js:3:7)", is_error=False) == ["error"]


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("Unknown unit kelvin", ["error"]),
        ("unit kelvin is invalid when scale is linear", ["warning"]),
        ("429 Too Many Requests", []),
    ],
)
def test_a_documented_value_may_be_refused_for_another_reason(said, expected):
    assert (
        levels(said, origin=ValueOrigin.ENUM, argument=("unit",), value="kelvin", rest_worked=True)
        == expected
    )


@pytest.mark.parametrize(
    ("said", "raised", "origin", "rest_worked", "expected"),
    [
        ("Unknown unit kelvin", "", ValueOrigin.ENUM, False, ["error"]),
        ("Unknown unit kelvin", "", ValueOrigin.DEFAULT, False, []),
        ("Unknown unit", "", ValueOrigin.ENUM, False, []),
        ("Unknown unit", "", ValueOrigin.DEFAULT, True, ["error"]),
        ("Unknown", "", ValueOrigin.DEFAULT, True, ["warning"]),
        ("Unsupported: kelvin", "", ValueOrigin.ENUM, True, ["error"]),
        ("Invalid kelvin reading", "", ValueOrigin.ENUM, True, ["warning"]),
        ("Unknown scale", "", ValueOrigin.ENUM, True, []),
        ("Unknown unit for this scale", "", ValueOrigin.ENUM, True, ["warning"]),
        ("Unknown unit: not found", "", ValueOrigin.ENUM, True, []),
        ("The unit is asleep", "", ValueOrigin.ENUM, True, []),
        (HIDDEN, "ValueError: Unknown unit kelvin", ValueOrigin.ENUM, False, ["warning", "error"]),
    ],
)
def test_a_refusal_counts_only_if_it_points_at_the_value(said, raised, origin, rest_worked, expected):
    documented = {"origin": origin, "argument": ("unit",), "value": "kelvin", "rest_worked": rest_worked}
    assert levels(said, raised, **documented) == expected


@pytest.mark.parametrize(("data", "expected"), [(None, ["error"]), ("the note does not exist", [])])
def test_an_internal_error_is_excused_by_an_ordinary_reason_in_its_data(data, expected):
    exchange = asked(code=-32603, name="t")
    exchange.error["data"] = data
    assert [finding.level for finding in found("no-internal-error", ValidFuzzCall(exchange))] == expected


@pytest.mark.parametrize(
    "said",
    ["kelvin is not defined", f"{HIDDEN}: name 'kelvin' is not defined", "linear is not a function here"],
)
def test_an_error_about_a_name_that_was_sent_is_no_slip(said):
    assert levels(said) == []


def failed_call(said):
    return asked(result={"content": [{"type": "text", "text": said}], "isError": True}, name="t")


@pytest.mark.parametrize(("revision", "level"), [("2025-11-25", "error"), ("2026-07-28", "warning")])
def test_what_the_newer_python_sdk_passes_on_was_raised_on_purpose(revision, level):
    call = ValidFuzzCall(failed_call(f"{HIDDEN}: division by zero"))
    assert [each.level for each in found("no-internal-error", call, revision=revision)] == [level]


@pytest.mark.parametrize(("has_made_up_values", "expected"), [(False, ["warning"]), (True, [])])
def test_check_tells_of_an_exception_whose_log_it_cannot_see(has_made_up_values, expected):
    sample = SampleRequest(failed_call(HIDDEN), has_made_up_values)
    assert [each.level for each in found("no-internal-error", sample)] == expected


def test_a_resource_that_cannot_be_read_is_reported_with_the_logged_exception():
    resources = listed({"uri": "a://b", "name": "b"}, kind=ListKind.RESOURCES)
    log = Stderr(0, "Traceback (most recent call last):\n  File x\nFileNotFoundError: b.txt\n")
    read = asked("resources/read", code=-32603, uri="a://b")
    read.subject = "a://b"
    (finding,) = found("resource-readable", resources, log, read)
    assert finding.message.endswith("FileNotFoundError: b.txt")


def test_is_error_in_pythons_spelling_is_no_mark():
    call = asked(result={"content": [{"type": "text", "text": "No."}], "is_error": True}, name="t")
    assert len(found("tool-failure-clear", call)) == 1
