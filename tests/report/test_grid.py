import pytest

from mcprig.core.results import Coverage, KindCoverage, Report, TrialResult, Verdict
from mcprig.core.scores import Grid
from mcprig.engine.aggregation import complete_report
from mcprig.report.grid import grid_rows
from mcprig.report.markdown import scorecard


@pytest.mark.parametrize(
    ("second", "colour", "mark"),
    [(Verdict.PASSED, "green", "✅"), (Verdict.FAILED, "yellow", "⚠️"), (Verdict.ERROR, "yellow", "⚠️")],
)
def test_a_cell_looks_passed_only_if_all_its_trials_passed(second, colour, mark):
    results = [
        TrialResult(
            id=str(repeat), case="t", name="t", agent="builtin", model="m", repeat=repeat, verdict=each
        )
        for repeat, each in enumerate((Verdict.PASSED, second), 1)
    ]
    complete_report(report := Report(run="r", coverage=Coverage(*[KindCoverage()] * 3)), results, [])

    assert grid_rows(Grid(results), ["t"])[-1][-1][1] == colour
    assert f"| t | {mark} " in scorecard(report, "")
