"""The one registry of rules, matchers, kinds of evidence and reporters.

Each module adds what it defines when it is imported. `planning.registry` imports them all.
"""

from collections.abc import Callable, Iterable
from enum import StrEnum, auto
from typing import Any, TypeVar

from msgspec import Struct

from mcprig.core.finding import Blame, Finding, Level, fingerprint
from mcprig.core.protocol import REVISIONS
from mcprig.core.target import TransportKind

T = TypeVar("T")
_SPECIFICATION = "https://modelcontextprotocol.io/specification"


class RuleKind(StrEnum):
    PROTOCOL = auto()  # holds for every server, and is checked against the evidence
    EXPECTATION = auto()  # something that a test expects
    STEP = auto()  # a step could not be carried out or decided
    DIAGNOSTIC = auto()  # something that an agent's transcript shows
    RUN = auto()  # holds for a run as a whole
    REQUIREMENT = auto()  # of a place where a server is published


class Rule(Struct, frozen=True, eq=False):
    """Creating a rule registers it. Its level, blame and fix are the defaults of its findings."""

    id: str
    summary: str
    level: Level
    fix: str
    blame: Blame = Blame.SERVER
    kind: RuleKind = RuleKind.PROTOCOL
    spec: str | None = None  # a page of the specification, or a URL
    legacy_spec: str | None = None  # the page before 2026-07-28, where it differs
    revisions: tuple[str, ...] = REVISIONS
    transports: tuple[TransportKind, ...] = tuple(TransportKind)
    exceptions: str = ""  # when a finding gets another level

    def __post_init__(self) -> None:
        REGISTRY.rules.add(self.id, self)

    def finding(self, message: str, subject: str | None = None, cause: str = "", **fields: Any) -> Finding:
        """Findings with the same `cause` are merged in a report."""
        defaults: dict[str, Any] = {"level": self.level, "blame": self.blame, "fix": self.fix}
        given = defaults | {name: value for name, value in fields.items() if value is not None}
        return Finding(
            rule=self.id, subject=subject, message=message, fingerprint=fingerprint(self.id, cause), **given
        )

    def spec_url(self, revision: str | None = None) -> str | None:
        revision = revision or self.revisions[-1]
        is_modern = revision == REVISIONS[-1]
        page = self.spec if is_modern else self.legacy_spec or self.spec
        if page is None or page.startswith("https://"):
            return page
        # Older revisions lack some sections, so every legacy link goes to the newest one that has the rule.
        edition = revision if is_modern else min(self.revisions[-1], REVISIONS[-2])
        return f"{_SPECIFICATION}/{edition}/{page}"


CORRECT_THE_SERVER = "Correct the server. If its answer is right, correct the expectation."


def expectation_rule(id: str, summary: str, fix: str | None = None, blame: Blame = Blame.SERVER) -> Rule:
    return Rule(id, summary, Level.ERROR, fix or CORRECT_THE_SERVER, blame, RuleKind.EXPECTATION)


def step_rule(id: str, blame: Blame, summary: str, fix: str) -> Rule:
    return Rule(id, summary, Level.ERROR, fix, blame, RuleKind.STEP)


class Matcher(Struct, frozen=True):
    """Checks one key of `expect`, given its value and what the step observed."""

    rule: Rule
    check: Callable[[Any, Any], Iterable[Any]]


class Reporter(Struct, frozen=True):
    """Writes a report to the file that the flag of its name gives."""

    help: str
    render: Callable[..., str]  # takes the report, the run's label and, if it shows trials, their evidence
    shows_trials: bool = False
    names_files: bool = False  # so the screenshots are copied to a folder beside it
    json_start: bytes | None = None  # if it writes JSON, a pattern for how that begins


class NameTable(dict[str, T]):
    def add(self, name: str, entry: T) -> None:
        if name in self:
            raise ValueError(f"{name!r} is already registered")
        self[name] = entry


class Registry:
    def __init__(self) -> None:
        self.rules = NameTable[Rule]()
        self.matchers = NameTable[Matcher]()
        self.evidence = NameTable[type]()
        self.reporters = NameTable[Reporter]()


REGISTRY = Registry()
