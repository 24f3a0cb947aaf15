"""Do two sets of trials differ by more than noise? The test is the unit, however often it ran."""

from collections.abc import Iterable
from fractions import Fraction

from mcprig.core.eval_documents import PairedResults, PairedTest
from mcprig.core.results import TrialResult
from mcprig.core.scores import Column, Grid, title_of
from mcprig.core.statistics import FEWEST_TO_TELL, SIGNIFICANCE, Tally, chance_of_gain

_NO_AGENT = ("", "")
_Story = tuple[bool, tuple[tuple[Tally, Tally], ...]]  # has an agent, and each column's before and after


def grid_of(results: Iterable[TrialResult]) -> Grid:
    """The tests with no agent have a column too."""
    grid = Grid()
    for each in results:
        grid.cell(each.case, each.name, (each.agent or "", each.model or "")).add(each.verdict)
    return grid


def pair(old: Grid, new: Grid) -> PairedResults:
    """Like is held against like. If each side has just one model, those two are, whatever they are."""
    models = [[column for column in side.columns if column != _NO_AGENT] for side in (old, new)]
    matches = [(column, column) for column in new.columns if column in old.columns]
    if len(models[0]) == len(models[1]) == 1 and models[0] != models[1]:
        matches.append((models[0][0], models[1][0]))
    return _pairing(_stories(old, new, matches), new.names, len(old.names.keys() | new.names.keys()))


def pair_by_model(old: Grid, new: Grid) -> dict[str, PairedResults]:
    return {
        title_of(column): _pairing(
            _stories(old, new, [(column, column)]), new.names, len(old.columns[column].keys() | cells.keys())
        )
        for column, cells in new.columns.items()
        if column in old.columns and column != _NO_AGENT
    }


def _stories(old: Grid, new: Grid, matches: list[tuple[Column, Column]]) -> dict[_Story, list[str]]:
    """Most tests went the same way as many others, so exact fractions are worked out once for each way."""
    tallies: dict[str, list[tuple[Tally, Tally]]] = {}
    for earlier, later in matches:
        before = old.columns[earlier]
        for case, now in new.columns[later].items():
            if (then := before.get(case)) and (was := then.decided) and (is_now := now.decided):
                tallies.setdefault(case, []).append(((then.passed, was), (now.passed, is_now)))
    scripted = new.columns.get(_NO_AGENT, {})
    stories: dict[_Story, list[str]] = {}
    for case, pairs in tallies.items():
        stories.setdefault((case not in scripted, tuple(pairs)), []).append(case)
    return stories


def _pairing(stories: dict[_Story, list[str]], names: dict[str, str], all_tests: int) -> PairedResults:
    changed: list[tuple[Fraction, list[PairedTest]]] = []
    moves: list[Fraction] = []
    old_sum = new_sum = Fraction()
    tests = broken = 0
    for (has_agent, pairs), cases in stories.items():
        (was, old), (is_now, new) = map(_summed, zip(*pairs, strict=True))
        if has_agent:
            tests += len(cases)
            old_sum, new_sum = old_sum + was * len(cases), new_sum + is_now * len(cases)
        if was == is_now:
            continue
        if has_agent:
            moves += [is_now - was] * len(cases)
        else:
            broken += len(cases) * (is_now < was)
        told = [
            PairedTest(case=case, name=names[case], has_agent=has_agent, old=old, new=new) for case in cases
        ]
        changed.append((is_now - was, told))
    has_risen = new_sum > old_sum
    chance = chance_of_gain(moves if has_risen else [-move for move in moves])
    if chance < SIGNIFICANCE:
        outcome = "better" if has_risen else "worse"
    else:
        outcome = "same" if not moves else "too-few" if len(moves) < FEWEST_TO_TELL else "noise"
    paired = sum(map(len, stories.values()))
    return PairedResults(
        outcome=outcome,
        tests=tests,
        old_rate=float(old_sum / tests) if tests else None,
        new_rate=float(new_sum / tests) if tests else None,
        gained=sum(move > 0 for move in moves),
        lost=sum(move < 0 for move in moves),
        p_value=chance,
        changed=[test for _, told in sorted(changed, key=lambda each: each[0]) for test in told],
        broken=broken,
        paired=paired,
        unpaired=all_tests - paired,
    )


def _summed(side: tuple[Tally, ...]) -> tuple[Fraction, Tally]:
    """One test's rate, in which each column weighs the same, and its tally over them all."""
    rate = sum((Fraction(*tally) for tally in side), Fraction()) / len(side)
    return rate, (sum(passed for passed, _ in side), sum(decided for _, decided in side))
