"""Made-up evidence for a Grader, for the edges that would each cost a server."""

import json

from mcprig.core.catalog import Identity, ListKind
from mcprig.core.evidence import Connected, Exchange, Frame, HttpReply, ListEnd, Listing, Opened
from mcprig.core.limits import Limits
from mcprig.core.secrets import Redactor
from mcprig.core.target import TransportKind
from mcprig.planning.registry import load_registry
from mcprig.rules import Grader
from mcprig.rules.context import ServerRuleState

LEGACY, MODERN = "2025-11-25", "2026-07-28"
HTTP = TransportKind.HTTP


def frame(sent=False, at=0, status=None, stray=None, intent=None, **members):
    message = {"jsonrpc": "2.0"} | members
    return Frame(at, sent, json.dumps(message).encode(), message, intent=intent, status=status, stray=stray)


def asked(method="tools/call", result=None, *, code=None, intent=None, status=None, failure=None, **params):
    """It is answered if there is a result or a code."""
    request = frame(True, intent=intent, id=1, method=method, params=params)
    reply = HttpReply("POST", "/mcp", status, {"content-type": "application/json"}) if status else None
    exchange = Exchange(request, method, params, MODERN, http=reply, failure=failure)
    if result is not None:
        exchange.answer_with(frame(status=status, id=1, result=result))
    elif code is not None:
        exchange.answer_with(frame(status=status, id=1, error={"code": code, "message": "no"}))
    return exchange


def listed(*items, kind=ListKind.TOOLS):
    return Listing(kind, list(items), [asked(kind.method, {kind.field: list(items)})], ListEnd.COMPLETE)


def opened(revision=LEGACY, transport=TransportKind.STDIO, declares=(), waited=0):
    capabilities = {name: {} for name in declares}
    identity = Identity(
        name="s", version="1", protocol=revision, transport=transport, capabilities=capabilities
    )
    return Opened(identity, asked("initialize", {}), waited)


def grader(revision=LEGACY, transport=TransportKind.STDIO, declares=(), hosts=(), secrets=None, **options):
    """One whose connection is open."""
    made = Grader(ServerRuleState(Redactor(secrets or {}), Limits(), hosts), review_catalog=True, **options)
    ready = frame(True, method="notifications/initialized")
    made.grade([Connected(0, transport), ready, opened(revision, transport, declares)])
    return made


def found(rule, *records, **connection):
    """The findings of one rule in one trial. Each exchange is put after its own frames."""
    assert rule in load_registry().rules
    trial = []
    for record in records:
        frames = (record.request, record.response) if isinstance(record, Exchange) else ()
        trial += [*filter(None, frames), record]
    return [finding for finding in grader(**connection).grade(trial) if finding.rule == rule]


def levels(rule, *records, **connection):
    return " ".join(finding.level for finding in found(rule, *records, **connection))
