"""A run's results by test and by model: the grid, and each column's figures."""

from collections.abc import Iterable

from msgspec import Struct

from mcprig.core.evals import BUILTIN
from mcprig.core.results import ModelScore, TrialResult, Verdict
from mcprig.core.statistics import clustered_interval, pass_hat_k
from mcprig.core.transcript import Usage

Column = tuple[str, str]  # agent and model


class GridCell(Struct):
    passed: int = 0
    failed: int = 0
    undecided: int = 0

    @property
    def decided(self) -> int:
        return self.passed + self.failed

    @property
    def is_flaky(self) -> bool:
        return bool(self.passed and self.failed)

    def add(self, verdict: Verdict) -> None:
        self.passed += verdict is Verdict.PASSED
        self.failed += verdict is Verdict.FAILED
        self.undecided += verdict in (Verdict.ERROR, Verdict.INCONCLUSIVE)


class Grid:
    def __init__(self, results: Iterable[TrialResult] = ()) -> None:
        self.names: dict[str, str] = {}  # by case
        self.columns: dict[Column, dict[str, GridCell]] = {}
        for result in results:
            self.add(result)

    def add(self, result: TrialResult) -> None:
        if result.agent and result.model:
            self.cell(result.case, result.name, (result.agent, result.model)).add(result.verdict)

    def cell(self, case: str, name: str, column: Column) -> GridCell:
        self.names.setdefault(case, name)
        return self.columns.setdefault(column, {}).setdefault(case, GridCell())

    def has_only_passes(self, case: str) -> bool:
        cells = (column[case] for column in self.columns.values() if case in column)
        return not any(cell.failed or cell.undecided for cell in cells)


def title_of(column: Column) -> str:
    return column[1] if column[0] == BUILTIN else " ".join(column)


def model_scores(results: list[TrialResult]) -> list[ModelScore]:
    agent_results = [result for result in results if result.agent]
    scores = []
    for (agent, model), cells in Grid(agent_results).columns.items():
        trials = [result for result in agent_results if (result.agent, result.model) == (agent, model)]
        decided = [trial for trial in trials if trial.verdict in (Verdict.PASSED, Verdict.FAILED)]
        durations = [trial.duration_ms for trial in decided]
        tests = [(cell.passed, cell.decided) for cell in cells.values() if cell.decided]
        passed, runs = sum(passes for passes, _ in tests), max(result.repeat for result in trials)
        scores.append(
            ModelScore(
                agent=agent,
                model=model,
                passed=passed,
                failed=len(durations) - passed,
                undecided=sum(cell.undecided for cell in cells.values()),
                flaky=sum(cell.is_flaky for cell in cells.values()),
                pass_rate=passed / len(durations) if durations else None,
                interval=clustered_interval(tests) if tests else None,
                runs=runs,
                pass_hat_k=pass_hat_k(tests, runs),
                mean_ms=round(sum(durations) / len(durations), 1) if durations else None,
                usage=Usage.of(result.usage for result in trials),
                agent_version=next(filter(None, (result.agent_version for result in trials)), None),
                sandboxed=next((result.sandboxed for result in trials if result.agent_version), None),
                sandbox_ms=sum(result.sandbox_ms or 0 for result in trials) or None,
            )
        )
    return scores


def total_usage(results: list[TrialResult]) -> Usage | None:
    return Usage.of(filter(None, (part for result in results for part in (result.usage, result.judge_usage))))
