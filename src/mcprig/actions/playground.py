"""A server that a user is trying out: one connection, kept from call to call."""

from msgspec import convert

from mcprig.actions.evals.adviser import tools_in
from mcprig.actions.evals.review import plain_review
from mcprig.actions.inspect import inspect
from mcprig.actions.new_tests import regression_test
from mcprig.core.apps import CAPABILITIES
from mcprig.core.documents import Inspection, RequestResult
from mcprig.core.finding import Level
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.protocol import VERBS
from mcprig.core.settings import RunSettings
from mcprig.core.steps import Step
from mcprig.core.target import Server, ServerFlags
from mcprig.core.trace import trace_of
from mcprig.drafting.stability import StableExpectations
from mcprig.engine.failures import StepFailure
from mcprig.engine.live_session import LiveSession
from mcprig.engine.verdicts import decide_request
from mcprig.matchers import Observed
from mcprig.wire.answers import ClientAnswers
from mcprig.wire.errors import WireError

_METHODS = {verb: method for method, verb in VERBS.items()}


class Playground:
    def __init__(self, flags: ServerFlags, server: Server, settings: RunSettings, listed: Inspection) -> None:
        self.flags, self.server, self.settings, self.inspection = flags, server, settings, listed
        self.review = plain_review(tools_in(listed))
        self.live = LiveSession(server, settings, ClientAnswers(declared=CAPABILITIES))

    @classmethod
    async def open(cls, flags: ServerFlags, server: Server, settings: RunSettings) -> "Playground":
        inspection = await inspect(server, settings, lambda event: None, declared=CAPABILITIES)
        return cls(flags, server, settings, inspection)

    async def disconnect(self) -> None:
        """The next request connects again."""
        await self.live.session.close(0)

    async def request(self, verb: str, subject: str, arguments: JsonObject) -> RequestResult:
        live, redact = self.live, self.live.redactor.data
        step = convert({verb: subject, "with": None if verb == "read" else arguments}, Step)
        operation = await live.perform(lambda: live.request(step))
        if isinstance(error := operation.error, WireError | StepFailure):
            decision, exchange = operation.decision, None
        elif error:
            raise error
        else:
            decision = decide_request(operation.decision, exchange := operation.value[0])
        findings = operation.findings[live] + live.verify().findings[live]
        return RequestResult(
            kind=verb,
            subject=subject,
            arguments=redact(arguments),
            verdict=decision.verdict,
            reason=redact(decision.reason),
            result=redact(exchange.result) if exchange else None,
            error=redact(exchange.error) if exchange else None,
            duration_ms=round(exchange.duration * 1000, 3) if exchange else None,
            findings=[finding for finding in findings if finding.level is not Level.INFO],
            trace=list(trace_of(operation.records[live], live.redactor)),
        )


def observed_from(reply: RequestResult) -> Observed:
    return Observed(_METHODS[reply.kind], reply.result, reply.error)


def as_test(reply: RequestResult, server: Server) -> JsonObject:
    """Builds a test that expects this reply. Of values that look unstable, it expects only the shape."""
    expect = StableExpectations.for_server(server).for_result(observed_from(reply))
    return regression_test(reply.kind, reply.subject, reply.arguments, expect)
