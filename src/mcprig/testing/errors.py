"""The engine's verdicts as the exceptions of the Python API, and back."""

from collections.abc import Sequence
from typing import TypeVar

from mcprig.core.errors import UsageError
from mcprig.core.evidence import NoResponseReason
from mcprig.core.finding import Blame, Finding
from mcprig.core.results import Verdict
from mcprig.core.text import printable
from mcprig.engine.live_session import Operation
from mcprig.engine.verdicts import Decision
from mcprig.report.wording import as_plain_text
from mcprig.wire.errors import InputUnavailable, WireError

__tracebackhide__ = True
T = TypeVar("T")


class ErrorWithFindings(Exception):
    verdict = Verdict.FAILED

    def __init__(self, message: str = "", findings: Sequence[Finding] = ()) -> None:
        super().__init__(printable(message or "\n\n".join(map(as_plain_text, findings))))
        self.findings = list(findings)


class ServerFault(ErrorWithFindings, AssertionError):
    """The server broke a rule, crashed or did not answer. `findings` say how."""


class ExpectationFailed(ErrorWithFindings, AssertionError):
    """A result, or what an agent did, is not what the test expects."""


class InvalidTest(ErrorWithFindings, UsageError):
    """The test names a tool or a capability that the server lacks."""


class NoVerdict(ErrorWithFindings):
    """Something other than the server is in the way, such as the network or a missing token."""

    verdict = Verdict.ERROR


def error_for(decision: Decision, message: str = "") -> ErrorWithFindings:
    """The exception for a decision that is no pass."""
    blames = {finding.blame for finding in decision.findings}
    kind: type[ErrorWithFindings] = InvalidTest
    if decision.verdict in (Verdict.ERROR, Verdict.INCONCLUSIVE):
        kind = NoVerdict
    elif Blame.AGENT in blames and Blame.SERVER not in blames:
        kind = ExpectationFailed
    elif blames != {Blame.TEST}:
        kind = ServerFault
    return with_verdict(kind(message, decision.findings), decision)


def with_verdict(error: ErrorWithFindings, decision: Decision) -> ErrorWithFindings:
    error.verdict = decision.verdict
    return error


def value_of(operation: Operation[T]) -> T:
    """Raises unless the operation finished, and passed."""
    if operation.decision.findings:
        raise error_for(operation.decision)
    if isinstance(error := operation.error, InputUnavailable):
        raise UsageError(f"{error}. Give connect() roots, sampling or elicitation.")
    if isinstance(error, WireError):
        message = operation.redactor.text(str(error))
        if operation.decision.verdict is Verdict.SKIPPED or error.exchange.failure in (
            NoResponseReason.CANCELLED,
            NoResponseReason.STILL_WORKING,
        ):
            raise error_for(operation.decision, message)  # it was accepted, or we stopped waiting
        raise ServerFault(message)
    if error:
        raise error
    return operation.value


# What a case of a `Suite` or of a batch may raise without ending the others.
CASE_ERRORS = (AssertionError, UsageError, NoVerdict)


def verdict_of(error: BaseException) -> Verdict:
    return error.verdict if isinstance(error, ErrorWithFindings) else Verdict.FAILED
