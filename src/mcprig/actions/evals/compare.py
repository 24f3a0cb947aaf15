"""Did the pass rate really change between two runs?"""

from pathlib import Path

import msgspec

from mcprig.actions.history import is_run_name, load_run
from mcprig.changes.pairing import grid_of, pair, pair_by_model
from mcprig.core.errors import UsageError
from mcprig.core.eval_documents import RunComparison
from mcprig.core.jsonvalue import as_object
from mcprig.core.results import TrialResult, Verdict
from mcprig.core.scores import Grid
from mcprig.core.statistics import SIGNIFICANCE
from mcprig.specs.files import read_json, require_supported_format


def compare(old: str, new: str) -> RunComparison:
    return compare_grids(old, new, grid_of(_results_of(old)), grid_of(_results_of(new)))


def compare_grids(old: str, new: str, before: Grid, after: Grid) -> RunComparison:
    overall, by_model = pair(before, after), pair_by_model(before, after)
    # Each model is one more chance of a false alarm, so each has a share of the threshold.
    has_model_regressed = any(
        each.outcome == "worse" and each.p_value < SIGNIFICANCE / len(by_model) for each in by_model.values()
    )
    if overall.outcome == "worse" or overall.broken or has_model_regressed:
        verdict = Verdict.FAILED
    else:
        verdict = Verdict.PASSED if overall.paired > overall.unpaired else Verdict.INCONCLUSIVE
    return RunComparison(verdict=verdict, old=old, new=new, overall=overall, by_model=by_model)


def _results_of(name: str) -> list[TrialResult]:
    """Reads the results of a stored run, or of a report that `--json` printed."""
    if is_run_name(name):
        return [trial.result for trial in load_run(name).trials]
    require_supported_format(document := as_object(read_json(Path(name))), Path(name))
    try:
        return msgspec.convert(document.get("results"), list[TrialResult])
    except msgspec.ValidationError as error:
        raise UsageError(f"it is not a report from `mcprig run --json`: {error}", name) from None
