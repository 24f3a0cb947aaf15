"""`expect`, suites and `for_all`, on a real server."""

import re
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TypedDict

import pydantic
import pytest
from hypothesis import strategies as st

from mcprig import Case, Suite, UsageError, arguments_for, connect, containing, expect, for_all
from tests.support import command


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with connect(command("both", "interactive"), cwd=tmp_path_factory.mktemp("server")) as client:
        yield client


class Model(pydantic.BaseModel):
    n: int
    on: date


@dataclass
class Plain:
    n: int
    on: date


class Keys(TypedDict):
    n: int


RESULTS = {
    "data": lambda server: server.call("echo", n=1, on="2024-01-02"),
    "loose": lambda server: server.call("echo", n="1", on="2024-01-02"),
    "tool error": lambda server: server.call("add", a="x", b=1),
    "protocol error": lambda server: server.read("note://none"),
    "resource": lambda server: server.call(
        "say", content=[{"type": "image", "data": "AA==", "mimeType": "image/png"}]
    ),
    "empty": lambda server: server.call("say", content=[]),
    "text": lambda server: server.read("note://1"),
    "prompt": lambda server: server.prompt("greet", who="Ada"),
}


@pytest.mark.parametrize(
    ("matcher", "arguments", "holds_for", "fails_for"),
    [
        ("to_have_no_error", [], "data", "tool error"),
        ("to_have_no_error", [], "text", "protocol error"),
        ("to_have_error", [], "tool error", "data"),
        ("to_have_error", [-32602], "protocol error", "tool error"),
        ("to_have_error", ["must be"], "tool error", "protocol error"),
        ("to_have_text", ["Buy milk."], "text", "data"),
        ("to_contain_text", ["milk"], "text", "data"),
        ("to_contain_text", ["n"], "data", "tool error"),
        ("to_match_text", [r"^Buy \w+"], "text", "data"),
        ("to_match_object", [{"n": 1}], "data", "loose"),
        ("to_equal", [Plain(1, date(2024, 1, 2))], "data", "loose"),
        ("to_match_schema", [{"properties": {"n": {"type": "integer"}}}], "data", "loose"),
        ("to_match_schema", [Model], "data", "loose"),
        ("to_match_schema", [Model | None], "data", "loose"),
        ("to_match_schema", [Plain], "data", "loose"),
        ("to_match_schema", [Keys], "data", "text"),
        ("to_have_content", [], "text", "empty"),
        ("to_have_content", ["image"], "resource", "data"),
        ("to_have_mime_type", ["image/*"], "resource", "text"),
        ("to_have_messages", [], "prompt", "text"),
        ("to_have_message_count", [1], "prompt", "text"),
        ("to_contain_user_message", ["Ada"], "prompt", "text"),
    ],
)
def test_a_matcher_can_hold_and_can_fail(server, matcher, arguments, holds_for, fails_for):
    getattr(expect(RESULTS[holds_for](server)), matcher)(*arguments)
    with pytest.raises(AssertionError):
        getattr(expect(RESULTS[fails_for](server)), matcher)(*arguments)


def test_a_prompts_assistant_and_description(server):
    messages = [{"role": "assistant", "content": {"type": "text", "text": "Sure."}}]
    described = expect(server.call("say", content=[], messages=messages, description="A greeting."))
    described.to_contain_assistant_message("Sure").to_have_description().to_have_description("greeting")
    for fails in (lambda it: it.to_contain_assistant_message("Ada"), lambda it: it.to_have_description()):
        with pytest.raises(AssertionError):
            fails(expect(RESULTS["prompt"](server)))


def test_a_failure_has_a_diff_and_an_expected_error_can_be_looked_into(server):
    with pytest.raises(
        AssertionError, match=r'(?s)tools/call echo: \$.n is 1, expected 2.*-   "n": 2\n\+   "n": 1'
    ):
        expect(RESULTS["data"](server)).to_match_object({"n": 2})
    expect(RESULTS["tool error"](server)).to_have_error().to_contain_text("integers")
    assert RESULTS["data"](server).data == containing({"n": 1}) != RESULTS["loose"](server).data
    with pytest.raises(AssertionError, match="gave no data"):
        RESULTS["protocol error"](server).data  # noqa: B018


def test_what_could_never_fail_is_refused(server):
    it = expect(RESULTS["data"](server))
    for empty in (
        lambda: it.to_match_object({}),
        it.to_contain_text,
        lambda: it.to_contain_text(""),
        lambda: it.to_meet(txt=1),
    ):
        with pytest.raises(UsageError):
            empty()


def test_snapshots_work_outside_pytest():
    Path("script.py").write_text(
        "import sys, mcprig\n"
        f"with mcprig.connect({command('both', 'interactive')}) as server:\n"
        "    mcprig.expect(server.call('echo', a=sys.argv[1], "
        "b=sys.argv[2])).to_match_snapshot('echo', mask=['$.b'])\n"
    )

    def fails(*words, **env):
        return subprocess.run([sys.executable, "script.py", *words], env=env, capture_output=True).returncode

    assert [fails("1", "1", CI="true"), fails("1", "1"), fails("1", "2"), fails("2", "2")] == [1, 0, 0, 1]
    assert [fails("2", "2", MCPRIG_UPDATE_SNAPSHOTS="1"), fails("2", "3", CI="true")] == [0, 0]
    assert Path("__snapshots__/script/echo.json").exists()


def test_a_suite(server):
    seen = []
    cases = [
        Case("adds", {"a": 1, "b": 2}, expected={"sum": 3}),
        Case("wrong", {"a": 1, "b": 2}, expected={"sum": 4}),
        Case("refuses", {"a": "x"}, expected_error="integers"),
        Case("later", skip="not yet"),
        Case("hook", tool="count"),
        Case("crashes", tool="crash", expected_error=True),
    ]

    def before(case):
        assert case.name != "hook"

    result = Suite(
        "sums", cases, tool="add", before_each=before, after_each=lambda case: seen.append(case.name)
    ).run(server)

    assert [each.verdict for each in result.cases] == [
        "passed",
        "failed",
        "passed",
        "skipped",
        "error",
        "failed",
    ]
    assert result.total == 6
    assert result.passed == 2
    assert result.failed == 3
    assert result.skipped == 1
    assert result.duration > 0
    assert seen == ["adds", "wrong", "refuses", "hook", "crashes"]
    assert not (bool(result))
    assert "$.sum is 3, expected 4" in str(result)
    assert not Suite("nothing", cases[3:4], tool="add").run(server)


def test_for_all(server):
    add = server.tool("add")
    for_all(
        arguments_for(add), lambda given: server.call("add", given).data["sum"] == sum(given.values()), seed=1
    )
    for_all(
        arguments_for(add, valid=False), lambda given: server.call("add", given).is_error, runs=20, seed=1
    )
    with pytest.raises(AssertionError, match="gave False for 10") as raised:
        for_all(st.integers(), lambda number: number < 10, seed=3)
    assert "seed=3" in raised.value.__notes__[-1]
    with pytest.raises(ZeroDivisionError):
        for_all(st.integers(), lambda number: 1 / number, seed=3)
    with pytest.raises(AssertionError, match="integers"):
        for_all(st.text(), lambda word: server.call("add", a=word), seed=3)

    first, second = [], []
    for seen in (first, second):
        for_all(st.integers(), seen.append, runs=17, seed=5)
    assert len(first) == 17
    assert first == second


def test_no_argument_of_a_matcher_is_ignored():
    with connect(command("legacy", "answers_as_told")) as server:
        failed = server.call("answer", error={"code": -32602, "message": "boom"})
        data_alone = server.call("answer", result={"content": [], "structuredContent": {"a": "boom"}})
        accented = server.call("answer", result={"content": [{"type": "text", "text": "cafe\u0301"}]})
    for check in (
        lambda: expect(failed).to_have_error(contains=["not found"]),
        lambda: expect(failed).to_have_error(contains=404),
        lambda: expect(failed).to_have_error("NOT_FOUND", contains="boom"),
        lambda: expect(failed).to_have_error("boom", contains="NOT_FOUND"),
        lambda: "boom" not in failed,
        lambda: expect(data_alone).to_meet(text={"not_contains": "boom"}),
        lambda: expect(accented).to_meet(text={"not_contains": "caf\xe9"}),
    ):
        with pytest.raises(AssertionError):
            check()
    for check in (
        lambda: expect(failed).to_have_error(contains=re.compile("not found")),
        lambda: expect(failed).to_have_error(contains=""),
        lambda: expect(accented).to_have_description(""),
        lambda: expect(data_alone).to_match_schema(object),
        lambda: "" in accented,
    ):
        with pytest.raises(UsageError):
            check()


def test_results_are_compared_by_their_answers(server):
    before = server.call("echo", n=1)
    assert server.call("echo", n=1) == before
    assert server.call("echo", n=2) != before
    with pytest.raises(UsageError, match="never equals a plain value"):
        assert before != {"n": 1}


def test_the_count_of_passes_is_false_beside_a_failure(server):
    good, bad = Case("good", {"n": 1}), Case("bad", {"n": 1}, expected={"n": 2})
    assert Suite("s", [good], tool="echo").run(server).passed
    passed = Suite("s", [good, bad], tool="echo").run(server).passed
    assert (passed, bool(passed), f"{passed}") == (1, False, "1")
