"""Did the pass rate really change between two runs?"""

from collections.abc import Callable
from pathlib import Path

import msgspec

from mcprig.actions.history import is_run_name, load_run, report_of
from mcprig.changes.pairing import (
    faults_by_case,
    pair,
    pair_by_model,
    steep_falls,
    unmatched_models,
    unpaired_failures,
)
from mcprig.core.errors import UsageError
from mcprig.core.eval_documents import RunComparison
from mcprig.core.finding import Finding
from mcprig.core.jsonvalue import as_object
from mcprig.core.results import TrialResult, Verdict
from mcprig.core.scores import Grid
from mcprig.core.statistics import SIGNIFICANCE
from mcprig.specs.files import read_json, require_supported_format


class _Side(msgspec.Struct):
    results: list[TrialResult]
    findings: list[Finding] = []


def _read(name: str) -> _Side:
    """Reads a stored run, or a report that `--json` printed."""
    if is_run_name(name):
        report = report_of(load_run(name))
        return _Side(report.results, report.findings)
    require_supported_format(document := as_object(read_json(Path(name))), Path(name))
    try:
        return msgspec.convert(document, _Side)
    except msgspec.ValidationError as error:
        raise UsageError(f"it is not a report from `mcprig run --json`: {error}", name) from None


def compare(old: str, new: str) -> RunComparison:
    sides = {name: _read(name) for name in (old, new)}
    grids = Grid(sides[old].results), Grid(sides[new].results)
    return compare_grids(old, new, *grids, sides.__getitem__)


def compare_grids(
    old: str, new: str, before: Grid, after: Grid, read: Callable[[str], _Side] = _read
) -> RunComparison:
    """The runs themselves are read only if a test has fallen."""
    overall, by_model = pair(before, after), pair_by_model(before, after)
    # Each model is one more chance of a false alarm, so each has a share of the threshold.
    has_model_regressed = any(
        each.outcome == "worse" and each.p_value < SIGNIFICANCE / len(by_model) for each in by_model.values()
    )
    fallen = [test.case for test in overall.changed if test.has_agent and test.has_fallen]
    faults = _new_faults(read(old), read(new), fallen) if fallen else {}
    steep = [test.name for test in steep_falls(overall)]
    if overall.outcome == "worse" or overall.broken or faults or has_model_regressed:
        verdict, steep = Verdict.FAILED, []
    else:
        verdict = Verdict.PASSED if overall.paired > overall.unpaired and not steep else Verdict.INCONCLUSIVE
    return RunComparison(
        verdict=verdict,
        old=old,
        new=new,
        overall=overall,
        by_model=by_model,
        faults=faults,
        steep_falls=steep,
        unpaired_failures=unpaired_failures(before, after),
        unmatched=unmatched_models(before, after),
    )


def _new_faults(old: _Side, new: _Side, fallen: list[str]) -> dict[str, str]:
    before, after = (faults_by_case(side.results, side.findings) for side in (old, new))
    return {case: after[case] for case in fallen if case in after and case not in before}
