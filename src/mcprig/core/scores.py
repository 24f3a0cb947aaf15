"""A run's results by test and by model: the grid, and each column's figures."""

from collections import Counter
from collections.abc import Iterable

from mcprig.core.counts import Costs, Counts
from mcprig.core.evals import BUILTIN
from mcprig.core.results import ModelScore, Report, TrialResult, Verdict
from mcprig.core.statistics import clustered_interval, pass_hat_k
from mcprig.core.transcript import Usage

Column = tuple[str, str]  # agent and model
NO_AGENT = ("", "")


class Grid:
    def __init__(self, results: Iterable[TrialResult] = ()) -> None:
        self.names: dict[str, str] = {}  # by case
        self.columns: dict[Column, dict[str, Counts]] = {}
        for result in results:
            self.add(result)

    @classmethod
    def of(cls, report: Report) -> "Grid":
        """With the trials that never began."""
        grid = cls(report.results)
        for test in report.not_run:
            cell = grid.cell(test.case, test.name, (test.agent or "", test.model or ""))
            cell.add(report.status_of_the_rest, test.trials)
        grid.columns = dict(sorted(grid.columns.items(), key=lambda pair: pair[0] != NO_AGENT))
        return grid

    def add(self, result: TrialResult) -> None:
        self.cell(result.case, result.name, column_of(result)).add(result.status)

    def cell(self, case: str, name: str, column: Column) -> Counts:
        self.names.setdefault(case, name)
        cells = self.columns.setdefault(column, {})
        return cells.get(case) or cells.setdefault(case, Counts())

    def has_only_passes(self, case: str) -> bool:
        cells = (column[case] for column in self.columns.values() if case in column)
        return all(cell.passed + cell.skipped == cell.total for cell in cells)

    def titles(self) -> dict[str, str]:
        """The names by case. Namesakes get their file."""
        namesakes = Counter(self.names.values())
        return {
            case: name if namesakes[name] == 1 else f"{name} ({case.partition('::')[0]})"
            for case, name in self.names.items()
        }


def column_of(result: TrialResult) -> Column:
    return result.agent or "", result.model or ""


def title_of(column: Column) -> str:
    return "no agent" if column == NO_AGENT else column[1] if column[0] == BUILTIN else " ".join(column)


def add_scores(report: Report) -> None:
    """Fills in the figures of each column, if the run has an agent, and what it has used in all."""
    results = report.results
    report.usage = Usage.of(each.charged for each in results if each.usage or each.judge_usage or each.spent)
    if report.usage:
        report.usage.cost = Costs.of(results).spent  # unknown if an agent reported no usage
    report.models, report.without_agent = [], None
    if not (any(each.agent for each in results) or any(each.agent for each in report.not_run)):
        return
    for column, cells in Grid.of(report).columns.items():
        score = _score_of(
            column, list(cells.values()), [each for each in results if column_of(each) == column]
        )
        if column == NO_AGENT:
            report.without_agent = score
        else:
            report.models.append(score)


def _score_of(column: Column, cells: list[Counts], trials: list[TrialResult]) -> ModelScore:
    durations = [each.duration_ms for each in trials if each.verdict in (Verdict.PASSED, Verdict.FAILED)]
    tests = [(cell.passed, cell.decided) for cell in cells if cell.decided]
    passed, runs = sum(passes for passes, _ in tests), max(cell.total for cell in cells)
    runs = max([runs, *(each.repeat for each in trials)])  # a shard has only some of the repeats
    has_chance = column != NO_AGENT
    return ModelScore(
        agent=column[0],
        model=column[1],
        passed=passed,
        failed=len(durations) - passed,
        undecided=sum(cell.undecided + cell.stopped for cell in cells),
        stopped=sum(cell.stopped for cell in cells),
        not_run=sum(cell.not_run for cell in cells),
        flaky=sum(cell.is_flaky for cell in cells),
        pass_rate=passed / len(durations) if durations else None,
        interval=clustered_interval(tests) if tests and has_chance else None,
        runs=runs,
        pass_hat_k=pass_hat_k(tests, runs) if has_chance else None,
        mean_ms=round(sum(durations) / len(durations), 1) if durations else None,
        usage=Usage.of(each.usage for each in trials),
        judge_usage=Usage.of(each.judge_usage for each in trials),
        agent_version=next(filter(None, (each.agent_version for each in trials)), None),
        sandboxed=next((each.sandboxed for each in trials if each.agent_version), None),
        sandbox_ms=sum(each.sandbox_ms or 0 for each in trials) or None,
    )
