"""Which trials are held against which, and what their difference comes to."""

import pytest

from mcprig.changes.pairing import pair, pair_by_model, steep_falls
from mcprig.core.results import TrialResult, Verdict
from mcprig.core.scores import Grid
from mcprig.core.statistics import chance_of_fall

VERDICTS = {"+": Verdict.PASSED, "-": Verdict.FAILED, "?": Verdict.ERROR}


def grid(**tests):
    """For each test, its trials by model. Those of the model "" have no agent."""
    return Grid(
        TrialResult(
            id="", case=case, name=case, agent=model and "builtin", model=model, verdict=VERDICTS[mark]
        )
        for case, models in tests.items()
        for model, marks in models.items()
        for mark in marks
    )


def test_each_test_and_each_model_weighs_the_same_however_often_it_ran():
    old = grid(a={"x": "++++", "y": "-"}, b={"x": "+"}, c={"x": "+"})
    new = grid(a={"x": "+---", "y": "-"}, b={"x": "+"}, c={"x": "+?"})
    found = pair(old, new)

    assert found.tests == 3
    assert found.old_rate == 2.5 / 3
    assert found.new_rate == 2.125 / 3
    assert [(each.case, each.old, each.new) for each in found.changed] == [("a", (4, 5), (1, 5))]
    assert {model: (each.tests, each.lost) for model, each in pair_by_model(old, new).items()} == {
        "x": (3, 1),
        "y": (1, 0),
    }


def test_tests_that_moved_alike_each_count():
    old = grid(**{name: {"x": "--"} for name in "abcdef"}, g={"x": "++"})
    found = pair(old, grid(**{name: {"x": "++"} for name in "abcdef"}, g={"x": "+-"}))
    assert found.outcome == "better"
    assert found.gained == 6
    assert found.lost == 1
    assert found.p_value == 2 / 128
    assert [each.case for each in found.changed] == list("gabcdef")


def test_two_models_are_held_against_each_other_only_if_each_is_alone():
    assert pair(grid(a={"x": "+"}), grid(a={"y": "-"})).lost == 1
    assert pair(grid(a={"x": "+", "z": "+"}), grid(a={"y": "-"})).paired == 0


def test_a_test_with_no_agent_breaks_outright_and_one_undecided_is_left_out():
    old = grid(a={"": "+"}, b={"": "+"}, c={"x": "+"}, gone={"x": "+"})
    found = pair(old, grid(a={"": "-"}, b={"": "-"}, c={"x": "?"}))
    assert found.broken == 2
    assert found.tests == 0
    assert found.paired == 2
    assert found.unpaired == 2


@pytest.mark.parametrize(
    ("before", "after", "steep"),
    [
        (["++++++", "+"], ["------", "+"], "a"),
        (["+++", "+"], ["---", "+"], "a"),
        (["+", "+", "+", "+"], ["-", "-", "-", "-"], "abcd"),
        (["++++++", "------"], ["------", "++++++"], "a"),
        (["+++", "+++"], ["++-", "+++"], ""),
        (["+", "+"], ["-", "+"], ""),
        (["++-", "+--", "+++"], ["+--", "++-", "++-"], ""),
    ],
)
def test_a_fall_is_steep_only_if_a_tests_own_chance_does_not_explain_it(before, after, steep):
    old, new = (
        grid(**{name: {"x": marks} for name, marks in zip("abcd", side, strict=False)})
        for side in (before, after)
    )

    assert "".join(test.case for test in steep_falls(pair(old, new))) == steep


def test_the_chance_of_a_fall_is_fishers():
    assert chance_of_fall((3, 4), (1, 4)) == pytest.approx(17 / 70)  # the lady tasting tea
    assert chance_of_fall((120, 201), (100, 201)) == pytest.approx(
        chance_of_fall((119, 200), (99, 200)), abs=0.01
    )
