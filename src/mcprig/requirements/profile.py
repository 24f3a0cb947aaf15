"""A profile of requirements, and how one is added to it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

from msgspec import Struct

from mcprig.core.checklist import Destination
from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.registry import Rule, RuleKind

E = TypeVar("E")  # the evidence that a profile's requirements read


class NotChecked(Exception):
    """The evidence cannot say, for this reason. What was found before it is raised still stands."""


class ForAPerson(Exception):
    """Only a person can judge it, or it is supplied at submission. The text says what to look at."""


class Unmet(Struct):
    """One place where a requirement is not met. Those with the same `cause` become one finding."""

    message: str
    subject: str | None = None
    cause: str = ""
    level: Level | None = None
    fix: str | None = None
    blame: Blame | None = None  # the environment's leaves the run with no verdict
    stderr: str | None = None
    file: str | None = None
    line: int | None = None
    replaces: Sequence[Finding] = ()  # findings of the check, which this one restates or gives the cause of
    failing_tool: str | None = None  # whose errors it explains

    @classmethod
    def restating(cls, finding: Finding, level: Level | None = None) -> "Unmet":
        cause = finding.fingerprint
        return cls(finding.message, finding.subject, cause, level, finding.fix, replaces=[finding])


Unmets = Iterator[Unmet]
Judge = Callable[[E], Iterable[Unmet]]


class RequirementProfile(Generic[E]):
    def __init__(self, target: Destination, title: str, dated: str) -> None:
        """`dated` is the month in which the sources were read."""
        self.target, self.title, self.dated = target, title, dated
        self.requirements: list[tuple[Rule, Judge[E]]] = []

    def requires(
        self, name: str, summary: str, fix: str, source: str, level: Level = Level.ERROR, exceptions: str = ""
    ) -> Callable[[Judge[E]], Judge[E]]:
        """Adds the rule TARGET-NAME. It is met if the function yields nothing and raises nothing."""
        id = f"{self.target}-{name}"
        rule = Rule(id, summary, level, fix, kind=RuleKind.REQUIREMENT, spec=source, exceptions=exceptions)

        def add(judge: Judge[E]) -> Judge[E]:
            self.requirements.append((rule, judge))
            return judge

        return add

    def source_of(self, rule: Rule, evidence: E) -> str | None:
        """The page to link to, which may depend on what was examined."""
        return rule.spec

    def leaves_to_a_person(self, name: str, summary: str, advice: str, source: str) -> None:
        @self.requires(name, summary, advice, source, Level.INFO, "It is for a person to judge.")
        def never_decided(_: E) -> Iterable[Unmet]:
            raise ForAPerson(advice)
