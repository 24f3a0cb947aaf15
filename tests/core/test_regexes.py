import pytest
import regex

from mcprig.core import regexes
from mcprig.core.steps import Expect, SnapshotMatch, TextMatch
from mcprig.matchers import Observed, match
from mcprig.matchers.workbench import AssertedCall, check_assertions

RUNAWAY, TEXT = "^(a|aa)+$", "a" * 60 + "!"
UUID = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


@pytest.mark.parametrize(
    "pattern", ["a{100000}", UUID * 20, "a{0,4000000}", r"a\{4000000}", "[a{4000000}]", "(a{300}){300}"]
)
def test_counts_within_the_limit_compile(pattern):
    assert regexes.compile_regex(pattern).pattern == pattern


@pytest.mark.parametrize(
    "pattern",
    [
        "a{100001}",
        "a{4000000,}",
        "(a{400}){400}",
        "((?:[)]{50}){50}){50}",
        "a{60000}|b{60000}",
        "(" * 20 + "a" + ")+" * 20,
        "(" * 12 + "a" + "){2}" * 12,
        "(?x)(a{400}) {4 0 0}",
        "(a{400})(?#x){400}",
        "((){400}){400}",
        pytest.param("a" * 100_001, id="long"),
    ],
)
def test_counts_past_the_limit_are_refused(pattern):
    with pytest.raises(regex.error, match="over 100,000"):
        regexes.compile_regex(pattern)


@pytest.fixture
def answer(monkeypatch):
    monkeypatch.setattr(regexes, "TIME_LIMIT", 0.01)
    return Observed("tools/call", {"content": [{"type": "text", "text": TEXT}]}, baselines=object())


@pytest.mark.parametrize(
    "expect", [Expect(text=TextMatch(matches=RUNAWAY)), Expect(snapshot=SnapshotMatch(mask_text=[RUNAWAY]))]
)
def test_a_pattern_that_runs_away_is_named_as_the_cause(expect, answer):
    (mismatch,) = match(expect, answer)
    assert mismatch.message == f'the regular expression "{RUNAWAY}" had no result after 10 ms'


def test_so_it_is_in_a_workbench_spec(answer):
    assertion = {"kind": "jsonpath", "path": "$.content[0].text", "matches": RUNAWAY}
    (failed,) = check_assertions([assertion], AssertedCall(answer, None))
    assert "had no result" in failed.message
