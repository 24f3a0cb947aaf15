"""One tool call, resource read or prompt."""

import asyncio

from mcprig.actions.single_session import SessionOutcome, run_single_session
from mcprig.core.documents import RequestResult
from mcprig.core.errors import did_you_mean
from mcprig.core.events import Listener
from mcprig.core.evidence import Exchange, Listing
from mcprig.core.plan import ClientScript, RequestCase, SessionPlan
from mcprig.core.protocol import VERBS
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server
from mcprig.engine.verdicts import Decision, decide_request


async def request(
    server: Server,
    case: RequestCase,
    settings: RunSettings,
    listener: Listener,
    stop: asyncio.Event | None = None,
    *,
    script: ClientScript | None = None,
    log_level: str | None = None,
) -> RequestResult:
    verb = VERBS[case.method]
    session = SessionPlan(
        id=verb,
        cases=(case,),
        revision=settings.protocol,
        script=script or ClientScript(),
        log_level=log_level,
    )
    seen = await run_single_session(server, session, settings, listener, stop)
    redact = seen.redactor.data
    reply = RequestResult(kind=verb, subject=redact(case.subject), **seen.outcome())
    rounds = [
        record for record in seen.records if isinstance(record, Exchange) and record.method == case.method
    ]
    if rounds:
        last = rounds[-1]
        reply.arguments = redact(last.params.get("arguments"))
        reply.result, reply.error = redact(last.result), redact(last.error)
        reply.duration_ms = round(sum(exchange.duration for exchange in rounds) * 1000, 3)
        if (decision := decide_request(Decision(reply.verdict), last)).reason:
            reply.verdict, reply.reason = (
                decision.verdict,
                redact(f"{decision.reason}.{_unlisted(case, seen)}"),
            )
    return reply


def _unlisted(case: RequestCase, seen: SessionOutcome) -> str:
    for listing in (record for record in seen.records if isinstance(record, Listing)):
        names = list(map(listing.kind.name_of, listing.items))
        if case.subject not in names:
            hint = did_you_mean(case.subject, names)
            return f" The server lists no {listing.kind.noun} {case.subject!r}.{hint}"
    return ""
