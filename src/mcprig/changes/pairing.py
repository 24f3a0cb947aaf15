"""Do two sets of trials differ by more than noise? The test is the unit, however often it ran."""

from collections.abc import Iterable
from fractions import Fraction

from mcprig.core.eval_documents import PairedTest, Pairing
from mcprig.core.results import TrialResult
from mcprig.core.scores import Cell, Column, title_of
from mcprig.core.statistics import FEWEST_TO_TELL, SIGNIFICANCE, chance_of_gain

_NO_AGENT, _ANY_AGENT = ("", ""), ("any", "")
Cells = dict[str, dict[Column, Cell]]  # by case


def columns_in(results: Iterable[TrialResult]) -> list[Column]:
    return list(dict.fromkeys((each.agent, each.model) for each in results if each.agent and each.model))


def pair(old: list[TrialResult], new: list[TrialResult]) -> Pairing:
    """Like is held against like.

    If each side has just one model, those two are compared whatever they are.
    """
    is_duel = len(columns_in(old)) == len(columns_in(new)) == 1
    before, after = _cells(old, is_duel), _cells(new, is_duel)
    names = {result.case: result.name for result in new}
    rates: list[tuple[Fraction, Fraction]] = []
    changed, broken, paired = [], 0, 0
    for case, now in after.items():
        shared = [(then, now[column]) for column, then in before.get(case, {}).items() if column in now]
        if not (shared := [cells for cells in shared if cells[0].decided and cells[1].decided]):
            continue
        sides = list(zip(*shared, strict=True))
        was, is_now = (
            sum((Fraction(cell.passed, cell.decided) for cell in side), Fraction()) / len(side)
            for side in sides
        )
        paired += 1
        if has_agent := _NO_AGENT not in now:
            rates.append((was, is_now))
        else:
            broken += is_now < was
        if was != is_now:
            counts = [
                (sum(cell.passed for cell in side), sum(cell.decided for cell in side)) for side in sides
            ]
            changed.append(
                (
                    is_now - was,
                    PairedTest(
                        case=case, name=names[case], has_agent=has_agent, old=counts[0], new=counts[1]
                    ),
                )
            )
    moves = [is_now - was for was, is_now in rates if is_now != was]
    direction = 1 if sum(moves) > 0 else -1
    chance = chance_of_gain([direction * move for move in moves])
    if chance < SIGNIFICANCE:
        outcome = "better" if direction > 0 else "worse"
    else:
        outcome = "same" if not moves else "too-few" if len(moves) < FEWEST_TO_TELL else "noise"
    return Pairing(
        outcome=outcome,
        tests=len(rates),
        old_rate=float(sum(was for was, _ in rates) / len(rates)) if rates else None,
        new_rate=float(sum(is_now for _, is_now in rates) / len(rates)) if rates else None,
        gained=sum(move > 0 for move in moves),
        lost=sum(move < 0 for move in moves),
        p_value=chance,
        changed=[test for _, test in sorted(changed, key=lambda each: each[0])],
        broken=broken,
        paired=paired,
        unpaired=len(before.keys() | after.keys()) - paired,
    )


def pair_by_model(old: list[TrialResult], new: list[TrialResult]) -> dict[str, Pairing]:
    def only(results: list[TrialResult], column: Column) -> list[TrialResult]:
        return [result for result in results if (result.agent, result.model) == column]

    shared = [column for column in columns_in(new) if column in columns_in(old)]
    return {title_of(column): pair(only(old, column), only(new, column)) for column in shared}


def _cells(results: list[TrialResult], as_one_column: bool) -> Cells:
    cells: Cells = {}
    for each in results:
        column = _ANY_AGENT if as_one_column and each.agent else (each.agent or "", each.model or "")
        cells.setdefault(each.case, {}).setdefault(column, Cell()).add(each.verdict)
    return cells
