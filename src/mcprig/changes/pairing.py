"""Decides whether two sets of trials differ by more than noise.

Each test counts once, however often it ran.
"""

from collections.abc import Iterable
from fractions import Fraction
from functools import cache

from mcprig.core.eval_documents import PairedResults, PairedTest
from mcprig.core.finding import Finding, is_fault
from mcprig.core.results import TrialResult, Verdict
from mcprig.core.scores import NO_AGENT, Column, Grid, title_of
from mcprig.core.statistics import MIN_CHANGED_TESTS, SIGNIFICANCE, PassCount, chance_of_fall, chance_of_gain

# Whether a test has an agent, and its tallies before and after in each column.
_TallyPattern = tuple[bool, tuple[tuple[PassCount, PassCount], ...]]


def faults_by_case(results: Iterable[TrialResult], findings: Iterable[Finding]) -> dict[str, str]:
    faults = {trial: each.message for each in findings if is_fault(each) for trial in each.trials}
    failed = (result for result in results if result.verdict is Verdict.FAILED)
    return {result.case: faults[result.id] for result in failed if result.id in faults}


def _matched_columns(old: Grid, new: Grid) -> list[tuple[Column, Column]]:
    """Matches each column with its namesake, and one model that took another's place with that other."""
    matches = [(column, column) for column in new.columns if column in old.columns]
    gone, added = (
        [column for column in side.columns if column != NO_AGENT and column not in other.columns]
        for side, other in ((old, new), (new, old))
    )
    if len(gone) == len(added) == 1:
        matches.append((gone[0], added[0]))
    return matches


def unmatched_models(old: Grid, new: Grid) -> list[str]:
    matched = {NO_AGENT, *(column for match in _matched_columns(old, new) for column in match)}
    return [title_of(column) for column in (*old.columns, *new.columns) if column not in matched]


def pair(old: Grid, new: Grid) -> PairedResults:
    groups = _group_by_tallies(old, new, _matched_columns(old, new))
    return _compare(groups, new.titles(), len(old.names.keys() | new.names.keys()))


def pair_by_model(old: Grid, new: Grid) -> dict[str, PairedResults]:
    return {
        title_of(after) + ("" if before == after else f", in place of {title_of(before)}"): _compare(
            _group_by_tallies(old, new, [(before, after)]),
            new.names,
            len(old.columns[before].keys() | new.columns[after].keys()),
        )
        for before, after in _matched_columns(old, new)
        if after != NO_AGENT
    }


def _group_by_tallies(
    old: Grid, new: Grid, matches: list[tuple[Column, Column]]
) -> dict[_TallyPattern, list[str]]:
    """Groups the tests with the same tallies, so that exact fractions are computed once for each group."""
    tallies: dict[str, list[tuple[PassCount, PassCount]]] = {}
    for old_column, new_column in matches:
        old_cells = old.columns[old_column]
        for case, after in new.columns[new_column].items():
            if (before := old_cells.get(case)) and before.decided and after.decided:
                change = (before.passed, before.decided), (after.passed, after.decided)
                tallies.setdefault(case, []).append(change)
    without_agent = new.columns.get(NO_AGENT, {})
    groups: dict[_TallyPattern, list[str]] = {}
    for case, pairs in tallies.items():
        groups.setdefault((case not in without_agent, tuple(pairs)), []).append(case)
    return groups


def _compare(
    groups: dict[_TallyPattern, list[str]], names: dict[str, str], total_tests: int
) -> PairedResults:
    changed: list[tuple[Fraction, list[PairedTest]]] = []
    deltas: list[Fraction] = []
    old_sum = new_sum = Fraction()
    tests = broken = 0
    for (has_agent, pairs), cases in groups.items():
        (old_rate, old), (new_rate, new) = map(_rate_and_tally, zip(*pairs, strict=True))
        if has_agent:
            tests += len(cases)
            old_sum, new_sum = old_sum + old_rate * len(cases), new_sum + new_rate * len(cases)
        if old_rate == new_rate:
            continue
        if has_agent:
            deltas += [new_rate - old_rate] * len(cases)
        else:
            broken += len(cases) * (new_rate < old_rate)
        paired_tests = [
            PairedTest(case=case, name=names[case], has_agent=has_agent, old=old, new=new) for case in cases
        ]
        changed.append((new_rate - old_rate, paired_tests))
    has_improved = new_sum > old_sum
    p_value = chance_of_gain(deltas if has_improved else [-delta for delta in deltas])
    if p_value < SIGNIFICANCE:
        outcome = "better" if has_improved else "worse"
    else:
        outcome = "same" if not deltas else "too-few" if len(deltas) < MIN_CHANGED_TESTS else "noise"
    paired = sum(map(len, groups.values()))
    return PairedResults(
        outcome=outcome,
        tests=tests,
        old_rate=float(old_sum / tests) if tests else None,
        new_rate=float(new_sum / tests) if tests else None,
        gained=sum(delta > 0 for delta in deltas),
        lost=sum(delta < 0 for delta in deltas),
        p_value=p_value,
        changed=[
            test for _, paired_tests in sorted(changed, key=lambda each: each[0]) for test in paired_tests
        ],
        broken=broken,
        paired=paired,
        unpaired=total_tests - paired,
    )


def _rate_and_tally(side: tuple[PassCount, ...]) -> tuple[Fraction, PassCount]:
    """Returns one test's pass rate, with equal weight for each column, and its total counts."""
    rate = sum((Fraction(*counts) for counts in side), Fraction()) / len(side)
    return rate, (sum(passed for passed, _ in side), sum(decided for _, decided in side))


def steep_falls(results: PairedResults) -> list[PairedTest]:
    """The tests that fell by more than the chance of their own trials explains, alone or together.

    That shows no regression, since a test's trials are not independent. But it leaves one open.
    """
    changed = [test for test in results.changed if test.has_agent]
    fallen = [test for test in changed if test.has_fallen]
    if results.outcome == "better" or not fallen:
        return []
    is_steep = cache(lambda old, new: chance_of_fall(old, new) <= SIGNIFICANCE / len(changed))
    old, new = (
        (sum(each[0] for each in side), sum(each[1] for each in side))
        for side in ([test.old for test in changed], [test.new for test in changed])
    )
    all_fell = results.outcome == "too-few" and chance_of_fall(old, new) <= SIGNIFICANCE
    return [test for test in fallen if is_steep(test.old, test.new)] or fallen * all_fell


def unpaired_failures(old: Grid, new: Grid) -> list[str]:
    """The names of the tests that have a failure now, and had no verdict before."""
    decided = {case for cells in old.columns.values() for case, cell in cells.items() if cell.decided}
    failed = (case for cells in new.columns.values() for case, cell in cells.items() if cell.failed)
    return list(dict.fromkeys(new.names[case] for case in failed if case not in decided))
