"""How many trials went each way, and what they cost. Every report and every page counts with these."""

from collections.abc import Iterable

from msgspec import Struct, structs

from mcprig.core.results import Report, TrialResult, TrialStatus


class Counts(Struct):
    """It has a field for each `TrialStatus`."""

    passed: int = 0
    failed: int = 0
    undecided: int = 0
    skipped: int = 0
    stopped: int = 0
    not_run: int = 0
    running: int = 0
    waiting: int = 0

    @classmethod
    def of(cls, report: Report) -> "Counts":
        counts = cls()
        for result in report.results:
            counts.add(result.status)
        counts.add(report.status_of_the_rest, report.summary.not_run)
        return counts

    def add(self, status: TrialStatus, trials: int = 1) -> None:
        setattr(self, status, getattr(self, status) + trials)

    def ended(self) -> "Counts":
        """As they are once their run is over."""
        stopped, not_run = self.stopped + self.running, self.not_run + self.waiting
        return structs.replace(self, stopped=stopped, not_run=not_run, running=0, waiting=0)

    @property
    def total(self) -> int:
        return sum(structs.astuple(self))

    @property
    def decided(self) -> int:
        return self.passed + self.failed

    @property
    def to_go(self) -> int:
        return self.running + self.waiting

    @property
    def rate(self) -> float | None:
        return self.passed / self.decided if self.decided else None

    @property
    def is_flaky(self) -> bool:
        return bool(self.passed and self.failed)


class Costs(Struct):
    """In US dollars. None is unknown, which is not zero."""

    agents: float | None = 0.0
    judges: float | None = 0.0
    spent: float | None = 0.0  # by this run. It is their sum, unless the run was resumed or is a regrade
    is_estimated: bool = False
    has_model: bool = False

    @classmethod
    def of_trial(cls, result: TrialResult) -> "Costs":
        has_answered = result.agent and result.status in (TrialStatus.PASSED, TrialStatus.FAILED)
        agent = result.usage.cost if result.usage else None if has_answered else 0.0
        judge = result.judge_usage.cost if result.judge_usage else 0.0
        return cls(
            agent,
            judge,
            result.spent.cost if result.spent else _sum([agent, judge]),
            any(each and each.estimated for each in (result.usage, result.judge_usage, result.spent)),
            bool(result.agent or result.judge_usage),
        )

    @classmethod
    def of(cls, results: Iterable[TrialResult]) -> "Costs":
        parts = [cls.of_trial(each) for each in results if each.agent or each.judge_usage or each.spent]
        return cls(
            _sum([each.agents for each in parts]),
            _sum([each.judges for each in parts]),
            _sum([each.spent for each in parts]),
            any(each.is_estimated for each in parts),
            any(each.has_model for each in parts),
        )


def _sum(costs: list[float | None]) -> float | None:
    return None if None in costs else round(sum(filter(None, costs)), 10)
