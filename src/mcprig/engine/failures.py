"""The ways in which a test stops short."""

from collections.abc import Sequence

from msgspec import Struct

from mcprig.core.finding import Blame
from mcprig.matchers import Mismatch

Place = tuple[str | int, ...]


class StepProblem(Struct):
    """A finding that is yet to learn which test it belongs to."""

    rule: str
    mismatch: Mismatch
    subject: str | None = None
    blame: Blame = Blame.SERVER
    output: str | None = None  # of a helper program
    request: str | None = None


class StepFailure(Exception):
    def __init__(self, problems: Sequence[StepProblem]) -> None:
        super().__init__(problems[0].mismatch.message)
        self.problems = problems

    @classmethod
    def one(
        cls,
        rule: str,
        message: str,
        fix: str,
        blame: Blame,
        subject: str | None = None,
        output: str | None = None,
    ) -> "StepFailure":
        return cls([StepProblem(rule, Mismatch(message, fix=fix), subject, blame, output)])

    def at(self, place: Place) -> "StepFailure":
        for problem in self.problems:
            problem.mismatch.place = (*place, *problem.mismatch.place)
        return self
