"""A rule that holds for every server, and how its checks are registered."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from msgspec import Struct

from mcprig.core.evidence import Exchange, Frame
from mcprig.core.finding import Blame, Level
from mcprig.core.registry import Rule
from mcprig.core.target import TransportKind
from mcprig.rules.context import RuleContext
from mcprig.rules.topics import Topic

ERROR, WARNING, INFO = Level.ERROR, Level.WARNING, Level.INFO
STDIO_ONLY = (TransportKind.STDIO,)
HTTP_ONLY = (TransportKind.HTTP,)
OVER_HTTP = (TransportKind.HTTP, TransportKind.SSE)


class Violation(Struct):
    """One place where a rule is broken. Violations of a rule with the same `cause` become one finding."""

    message: str
    evidence: Exchange | Frame | None = None
    subject: str | None = None  # by default, what the exchange asked for
    cause: str = ""
    level: Level | None = None
    fix: str | None = None
    stderr: str | None = None
    blame: Blame | None = None
    stub: str | None = None


Violations = Iterator[Violation]
T = TypeVar("T")
Check = Callable[[T, RuleContext], Iterable[Violation]]


class ProtocolRule(Rule, frozen=True):
    def on(self, *topics: Topic[T] | type[T], only_with: int = 0) -> Callable[[Check[T]], Check[T]]:
        """Subscribes a check to these topics, or to every record of these classes.

        `only_with` is a trait from `topics`, without which the check has nothing to say of an exchange.
        """

        def register(check: Check[T]) -> Check[T]:
            CHECKS.extend((topic, self, check, only_with) for topic in topics)
            return check

        return register


CHECKS: list[tuple[object, Rule, Check[Any], int]] = []
