"""Sends one tool call, resource read or prompt request."""

import asyncio
from collections.abc import Iterator
from itertools import takewhile

from mcprig.actions.single_session import SessionOutcome, run_single_session
from mcprig.core.client_script import ClientScript
from mcprig.core.documents import RequestResult
from mcprig.core.errors import did_you_mean
from mcprig.core.events import Listener
from mcprig.core.evidence import Exchange, Listing, stderr_since
from mcprig.core.jsonvalue import as_object
from mcprig.core.plan import RequestCase, SessionPlan
from mcprig.core.protocol import VERBS
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server
from mcprig.core.text import one_line, reason_in
from mcprig.core.upstream_evidence import is_injected_fault
from mcprig.engine.arguments import argument_names
from mcprig.engine.verdicts import Decision, decide_request
from mcprig.rules.runtime_errors import logged_exception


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
    script = script or ClientScript()
    session = SessionPlan(
        id=verb, cases=(case,), revision=settings.protocol, script=script, log_level=log_level
    )
    outcome = await run_single_session(server, session, settings, listener, stop)
    redact = outcome.redactor.data
    reply = RequestResult(kind=verb, subject=redact(case.subject), **outcome.common_fields())
    # The calls under `--upstream faults` come after the user's own.
    before_faults = takewhile(lambda record: not is_injected_fault(record), outcome.records)
    own = outcome.records if settings.upstream.fault else before_faults
    rounds = [record for record in own if isinstance(record, Exchange) and record.method == case.method]
    if rounds:
        last = rounds[-1]
        reply.arguments = redact(last.params.get("arguments"))
        reply.result, reply.error = redact(last.result), redact(last.error)
        reply.duration_ms = round(
            sum(exchange.duration for exchange in rounds if not exchange.is_followed) * 1000, 3
        )
        reply.notes = redact(list(_unlisted_arguments(last, outcome)))
        if (decision := decide_request(Decision(reply.verdict), last)).reason:
            reply.verdict = decision.verdict
            reply.reason = redact(
                f"{decision.reason}.{_unlisted_hint(case, outcome) or _stderr_hint(last, outcome)}"
            )
    return reply


def _stderr_hint(exchange: Exchange, outcome: SessionOutcome) -> str:
    """An SDK may keep an exception's words from the client, and only log them."""
    stderr = outcome.redactor.text(stderr_since(exchange, outcome.records))
    raised = logged_exception(stderr)
    reason = one_line(raised.line, 300) if raised else reason_in(stderr)
    return f" Its stderr says: {reason} (--trace shows all of it)" if reason else ""


def _unlisted_hint(case: RequestCase, outcome: SessionOutcome) -> str:
    for listing in (record for record in outcome.records if isinstance(record, Listing)):
        names = list(map(listing.kind.name_of, listing.items))
        if case.subject not in names:
            hint = did_you_mean(case.subject, names)
            return f" The server lists no {listing.kind.noun} {case.subject!r}.{hint}"
    return ""


def _unlisted_arguments(exchange: Exchange, outcome: SessionOutcome) -> Iterator[str]:
    """The SDKs drop an argument that they do not know, so a misspelt one seems to work."""
    for listing in (record for record in outcome.records if isinstance(record, Listing)):
        item = next((each for each in listing.items if listing.kind.name_of(each) == exchange.subject), None)
        if item is None or (known := argument_names(listing.kind, item)) is None:
            continue
        for name in as_object(exchange.params.get("arguments")):
            if name not in known:
                yield f"{exchange.subject} lists no argument {name!r}.{did_you_mean(name, known)}"
