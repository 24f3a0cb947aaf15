"""What a probe is, and how it is registered."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from msgspec import Struct

from mcprig.core.catalog import Identity
from mcprig.core.finding import Finding
from mcprig.core.protocol import REVISIONS
from mcprig.core.record import EvidenceRecord
from mcprig.core.target import TransportKind
from mcprig.probes.context import ProbeContext


class Incomplete(Exception):
    """The trial was cut short or never began, for this reason. It is inconclusive."""


class GradedOutcome(Struct):
    """The result of a trial that graded its own calls as it ran."""

    remark: str
    findings: list[Finding]
    evidence: list[EvidenceRecord]
    is_cut_short: bool = False


class ProbeTrial(Struct):
    """The work of one trial. It may return a remark on what happened."""

    name: str
    run: Callable[[], Awaitable[str | GradedOutcome | None]]
    command: tuple[str, ...] = ()  # the mcprig command that does just this, if there is one
    is_repeatable: bool = True  # it changes nothing
    partial_outcome: Callable[[], GradedOutcome | None] = lambda: (
        None
    )  # its partial result, if it is interrupted
    commands: dict[str, tuple[str, ...]] = {}  # in place of `command`, by a finding's subject


TrialFactory = Callable[[ProbeContext], Iterable[ProbeTrial]]
Work = Callable[[ProbeContext], Awaitable[str | None]]


class Probe(Struct, frozen=True):
    name: str
    steps: TrialFactory
    revisions: tuple[str, ...]
    transports: tuple[TransportKind, ...]
    needs_lists: bool

    def applies_to(self, identity: Identity) -> bool:
        return identity.protocol in self.revisions and identity.transport in self.transports


PROBES: dict[str, Probe] = {}


def probe(
    name: str,
    revisions: tuple[str, ...] = REVISIONS,
    transports: tuple[TransportKind, ...] = tuple(TransportKind),
    needs_lists: bool = False,
) -> Callable[[Work], Work]:
    """Register a probe that is one trial."""

    def register(work: Work) -> Work:
        def steps(context: ProbeContext) -> list[ProbeTrial]:
            return [ProbeTrial(name, partial(work, context))]

        PROBES[name] = Probe(name, steps, revisions, transports, needs_lists)
        return work

    return register


def probe_each(name: str) -> Callable[[TrialFactory], TrialFactory]:
    """Register a probe that makes its trials from the catalog."""

    def register(steps: TrialFactory) -> TrialFactory:
        PROBES[name] = Probe(name, steps, REVISIONS, tuple(TransportKind), needs_lists=True)
        return steps

    return register
