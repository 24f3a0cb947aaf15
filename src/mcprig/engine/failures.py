"""How a step says that it missed an expectation, or could not be carried out."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from msgspec import Struct

from mcprig.core.finding import Finding
from mcprig.core.registry import REGISTRY, Rule
from mcprig.matchers import Mismatch

Place = tuple[str | int, ...]  # a path of keys and indexes in a spec


class StepProblem(Struct):
    """A finding that is not yet tied to its test."""

    finding: Finding
    place: Place = ()
    compared: tuple[Any, Any] | None = None  # as in its `Mismatch`


class StepFailure(Exception):
    shows_a_broken_server = False  # its request got an error that no state of the server excuses

    def __init__(self, problems: Sequence[StepProblem]) -> None:
        super().__init__(problems[0].finding.message)
        self.problems = problems

    @classmethod
    def of(cls, rule: Rule, message: str, subject: str | None = None, **fields: Any) -> Self:
        """`fields` are those of a finding, where they differ from the rule's."""
        return cls([StepProblem(rule.finding(message, subject, message, **fields))])

    @property
    def findings(self) -> list[Finding]:
        return [problem.finding for problem in self.problems]

    def at(self, *place: str | int) -> Self:
        """Puts `place` before the place of each problem."""
        for problem in self.problems:
            problem.place = (*place, *problem.place)
        return self


def problems_from(mismatches: Iterable[Mismatch], subject: str | None = None) -> list[StepProblem]:
    return [
        StepProblem(
            REGISTRY.matchers[str(each.place[0])].rule.finding(
                each.message,
                subject or each.subject,
                each.message,
                blame=each.blame,
                fix=each.fix,
                diff=each.diff,
            ),
            ("expect", *each.place),
            each.compared,
        )
        for each in mismatches
    ]
