"""What a rule is, and how its checks are registered."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from msgspec import Struct

from mcprig.core.evidence import Exchange, Frame
from mcprig.core.finding import Blame, Level
from mcprig.core.protocol import REVISIONS
from mcprig.core.target import TransportKind
from mcprig.rules.context import RuleContext
from mcprig.rules.topics import Topic

ERROR, WARNING, INFO = Level.ERROR, Level.WARNING, Level.INFO
STDIO_ONLY = (TransportKind.STDIO,)
HTTP_ONLY = (TransportKind.HTTP,)
OVER_HTTP = (TransportKind.HTTP, TransportKind.SSE)
_SPECIFICATION = "https://modelcontextprotocol.io/specification"


class Violation(Struct):
    """One place where a rule is broken. Breaches of a rule with the same `cause` become one finding."""

    message: str
    evidence: Exchange | Frame | None = None
    subject: str | None = None  # by default, what the exchange asked for
    cause: str = ""
    level: Level | None = None
    fix: str | None = None
    stderr: str | None = None


T = TypeVar("T")
Check = Callable[[T, RuleContext], Iterable[Violation]]


@dataclass(frozen=True, eq=False)
class Rule:
    id: str
    summary: str
    level: Level
    fix: str
    spec: str | None = None  # a page of the specification, or a URL
    legacy_spec: str | None = None  # the page before 2026-07-28, where it differs
    revisions: tuple[str, ...] = REVISIONS
    transports: tuple[TransportKind, ...] = tuple(TransportKind)
    blame: Blame = Blame.SERVER
    exceptions: str = ""  # when a finding gets another level

    def __post_init__(self) -> None:
        assert self.id not in RULES, self.id
        RULES[self.id] = self

    def on(self, *topics: Topic[T]) -> Callable[[Check[T]], Check[T]]:
        def register(check: Check[T]) -> Check[T]:
            CHECKS.extend((topic, self, check) for topic in topics)
            return check

        return register

    def spec_url(self, revision: str | None = None) -> str | None:
        revision = revision or self.revisions[-1]
        is_modern = revision == REVISIONS[-1]
        page = self.spec if is_modern else self.legacy_spec or self.spec
        if page is None or page.startswith("https://"):
            return page
        # Older revisions lack some sections, so every legacy link goes to the newest that has the rule.
        edition = revision if is_modern else min(self.revisions[-1], REVISIONS[-2])
        return f"{_SPECIFICATION}/{edition}/{page}"


RULES: dict[str, Rule] = {}
CHECKS: list[tuple[Topic[Any], Rule, Check[Any]]] = []
