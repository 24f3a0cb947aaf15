"""A failure is reported wherever it shows, with a fix that fits its cause."""

import pytest

from mcprig.core.evidence import SampleRequest, ValidFuzzCall
from mcprig.rules.error_texts import is_obstacle
from tests.rules.records import HTTP, asked, found, frame, levels
from tests.servers.sound import text


def refused(method, message, code=-32603, **params):
    exchange = asked(method, **params)
    exchange.answer_with(frame(status=params.get("status"), id=1, error={"code": code, "message": message}))
    return exchange


@pytest.mark.parametrize(
    ("uri", "said", "expected"),
    [
        ("db://schema", "Error: connect ECONNREFUSED 127.0.0.1:5432", "warning"),
        ("db://catalog", "Error: 'list' object has no attribute 'keys'", "warning"),
        ("app://logs/last", "Error: connect ECONNREFUSED 127.0.0.1:5432", ""),
        ("docs://style", "Error: start each message with a verb", ""),
    ],
)
def test_a_resource_that_tells_of_its_own_failure_is_reported(uri, said, expected):
    read = asked("resources/read", {"contents": [{"uri": uri, "text": said}]}, uri=uri)
    read.subject = uri
    assert levels("tool-failure-clear", read) == expected


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ('Cannot invoke "String.length()" because "name" is null', "error"),
        ("Object reference not set to an instance of an object.", "error"),
        ("panic recovered: runtime error: invalid memory address or nil pointer dereference", "warning"),
        ("Could not list: Cannot read properties of undefined (reading 'map')", "warning"),
    ],
)
def test_check_and_fuzz_agree_on_a_bug_that_no_value_caused(said, expected):
    call = asked(result=text(said, isError=True), name="a", arguments={})
    for record in (SampleRequest(call, False), ValidFuzzCall(call)):
        (finding,) = found("no-internal-error", record)
        assert finding.level == expected
        assert "sent no values" in finding.fix


def test_a_prompt_is_not_told_to_use_what_only_tools_have():
    got = refused("prompts/get", "Invalid time value", name="a", arguments={"day": "example"})
    (finding,) = found("no-internal-error", SampleRequest(got, True))
    assert "-32602" in finding.fix


@pytest.mark.parametrize(
    ("said", "arguments", "expected"),
    [
        ("spawn ffmpeg ENOENT", {"file": "clip"}, True),
        ("Command failed: rg /bin/sh: 1: rg: not found", {}, True),
        ("Failed to parse URL from undefined/users", {}, True),
        ("no such table: notes", {}, True),
        ("ENOENT: no such file or directory, open 'a'", {"path": "a"}, False),
        ("bash: frobnicate: command not found", {"command": "frobnicate"}, False),
    ],
)
def test_a_missing_program_setting_or_file_is_an_obstacle(said, arguments, expected):
    assert is_obstacle(said, arguments) is expected


def test_a_lost_session_is_not_blamed_on_a_handler():
    ping = refused("ping", "Bad Request: Server not initialized", -32000, status=400)
    (finding,) = found("ping", ping, transport=HTTP)
    assert "lost the session" in finding.fix
