"""The shortcuts that `run` takes for quick, plain tests change no result and no finding."""

import json
from pathlib import Path
from random import Random

import pytest

from tests.support import command, mcprig, program_with

# No answer counts as quick, so each is awaited on the event loop and graded before the next request.
NEVER_QUICK = program_with("wire.connection", QUICK=0)
STEPS = (
    {"read": "note://1"},
    {"read": "note://none"},
    {"read": "note://none", "expect": {"error": True}},
    {"prompt": "hello", "expect": {"messages": {"count": 9}}},
    {"call": "add", "with": {"a": 1, "b": 2}, "expect": {"data": {"sum": 3}}},
    {"call": "say", "with": {"content": "not a list"}},
    {"call": "say", "with": {"content": [{"type": "text", "text": "\x1b[31m"}]}},
    {"call": "nothing"},
    {"request": "ping"},
    {"call": "crash"},
)


def write_spec(steps, as_test):
    tests = [{"name": f"t{number}"} | as_test(step) for number, step in enumerate(steps)]
    server = {"command": command("legacy", "interactive", "contents_without_a_body")}
    Path("mcprig.yaml").write_text(json.dumps({"server": server, "tests": tests}))


def outcome(run):
    results = [(each["name"], each["verdict"], each["reason"]) for each in run.json["results"]]
    findings = sorted((each["rule"], each["message"], each["trials"]) for each in run.findings())
    return results, findings, run.json["coverage"], run.code


@pytest.mark.parametrize("flags", [(), ("--strict",), ("--ignore", "content-valid")], ids=str)
def test_a_run_gives_what_the_plain_path_gives(flags):
    steps = Random(1).choices(STEPS, weights=[20] * 9 + [3], k=300)
    write_spec(steps, lambda step: step)
    fast = outcome(mcprig("run", "--json", *flags))
    write_spec(steps, lambda step: {"steps": [step]})  # never inline, and always searched for references
    plain = outcome(mcprig("run", "--json", *flags, program=NEVER_QUICK))

    assert fast == plain
    assert {verdict for _, verdict, _ in fast[0]} == {"passed", "failed"}
