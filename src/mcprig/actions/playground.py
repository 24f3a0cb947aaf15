"""A server that a person is trying out: one connection, kept from call to call."""

import asyncio

from mcprig.actions.evals.adviser import tools_in
from mcprig.actions.evals.review import plain_review
from mcprig.actions.inspect import inspect
from mcprig.actions.single_session import VisitOptions
from mcprig.core.apps import CAPABILITIES
from mcprig.core.catalog import ListKind
from mcprig.core.documents import Inspection, RequestResult, trace_entry
from mcprig.core.evidence import Exchange, Intent
from mcprig.core.finding import Level
from mcprig.core.jsonvalue import JsonObject, compact
from mcprig.core.plan import Plan, SessionPlan
from mcprig.core.protocol import SUBJECT_PARAM, VERBS
from mcprig.core.results import Verdict
from mcprig.core.target import Server, ServerFlags
from mcprig.core.templates import escaped
from mcprig.core.text import one_line
from mcprig.drafting.stability import StableExpectations
from mcprig.engine.live_session import LiveSession
from mcprig.engine.verdicts import verdict_of
from mcprig.matchers import Observed
from mcprig.wire.answers import ClientAnswers
from mcprig.wire.client import McpClient
from mcprig.wire.errors import WireError

_METHODS = {verb: method for method, verb in VERBS.items()}


class Playground:
    def __init__(
        self, naming: ServerFlags, server: Server, options: VisitOptions, listed: Inspection
    ) -> None:
        self.naming, self.server, self.options, self.listed = naming, server, options, listed
        self.review = plain_review(tools_in(listed))
        session = SessionPlan(id="ui", cases=(), revision=options.protocol)
        self._plan = Plan(sessions=(session,), limits=options.limits)
        self.live = LiveSession(self._plan, server, ClientAnswers(declared=CAPABILITIES))
        self._turn = asyncio.Lock()

    @classmethod
    async def open(cls, naming: ServerFlags, server: Server, options: VisitOptions) -> "Playground":
        return cls(
            naming, server, options, await inspect(server, options, lambda event: None, declared=CAPABILITIES)
        )

    async def hang_up(self) -> None:
        """The next request connects again."""
        await self.live.link.close(0)

    async def request(self, verb: str, subject: str, arguments: JsonObject) -> RequestResult:
        method, redact = _METHODS[verb], self.live.redactor.data
        params = {SUBJECT_PARAM[method]: subject} | ({} if verb == "read" else {"arguments": arguments})

        async def send(client: McpClient) -> Exchange:
            if verb == "call" and not client.catalog.has_listed(ListKind.TOOLS):
                await client.listing(ListKind.TOOLS, Intent.SURVEY)
            return await client.exchange(method, params)

        async with self._turn:
            try:
                exchange, failure = await self.live.step(await self.live.link.client(), send), None
            except WireError as error:
                exchange, failure = error.exchange, error
            records, findings = self.live.grade()
        verdict, reason = verdict_of(failure, findings, self._plan.acceptance)
        if verdict is Verdict.PASSED and not exchange.succeeded:
            verdict, reason = Verdict.FAILED, f"{method} got {exchange.outcome}"
        return RequestResult(
            kind=verb,
            subject=subject,
            arguments=redact(arguments),
            verdict=verdict,
            reason=redact(reason),
            result=None if failure else redact(exchange.result),
            error=None if failure else redact(exchange.error),
            duration_ms=round(exchange.duration * 1000, 3),
            findings=[each for each in findings if each.level is not Level.INFO],
            trace=[entry for record in records if (entry := trace_entry(record, self.live.redactor))],
        )


def observed_in(reply: RequestResult) -> Observed:
    return Observed(_METHODS[reply.kind], reply.result, reply.error)


def as_test(reply: RequestResult, server: Server) -> JsonObject:
    """It expects what came, and of values that look as if they change, only the shape."""
    expect = StableExpectations.for_server(server).of_one(observed_in(reply))
    name = one_line(f"{reply.subject} {compact(reply.arguments) if reply.arguments else ''}", 70).replace(
        "${", "{"
    )
    test = {"name": name} | escaped({reply.kind: reply.subject, "with": reply.arguments, "expect": expect})
    return {key: value for key, value in test.items() if value}
