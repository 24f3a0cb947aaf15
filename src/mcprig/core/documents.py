"""The `--json` documents other than a run's report."""

from typing import Any

from msgspec import Struct

from mcprig.core.catalog import Identity
from mcprig.core.evidence import Ended, Exchange, Frame, Record, Stderr
from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.results import Document, Verdict
from mcprig.core.secrets import Redactor
from mcprig.core.target import TransportKind

_LONGEST_MALFORMED = 4000


class ErrorDocument(Document, kw_only=True):
    kind: str = "error"
    message: str
    file: str | None = None
    line: int | None = None


class TraceEntry(Struct, omit_defaults=True):
    at_ms: float
    source: str  # client, server, stderr, http or process
    message: Any = None
    text: str | None = None  # whatever is not JSON
    flaw: str | None = None


def trace_entry(record: Record, redactor: Redactor) -> TraceEntry | None:
    if isinstance(record, Frame) and (record.raw or not record.sent):
        entry = TraceEntry(record.at, "client" if record.sent else "server", redactor.data(record.message))
        entry.text = record.excerpt(_LONGEST_MALFORMED) if record.message is None else None
        entry.flaw = record.flaw
    elif isinstance(record, Stderr):
        entry = TraceEntry(record.at, "stderr", text=record.text)
    elif isinstance(record, Ended):
        entry = TraceEntry(record.at, "process", text=record.how)
    elif isinstance(record, Exchange) and (reply := record.http):
        text = f"{reply.verb} {reply.url} {reply.status} {reply.media_type}".rstrip()
        entry = TraceEntry(record.request.at + record.duration, "http", text=text)
    else:
        return None
    entry.at_ms = round(entry.at_ms * 1000, 3)
    entry.text = redactor.data(entry.text)
    return entry


class Outcome(Document, kw_only=True):
    """What came of one short visit to a server."""

    verdict: Verdict
    reason: str | None = None
    server: Identity | None = None
    findings: list[Finding]
    interrupted: bool = False
    trace: list[TraceEntry] | None = None


class TokenEstimate(Struct, kw_only=True):
    estimated: bool = True
    total: int
    tools: dict[str, int]
    instructions: int = 0


class Inspection(Outcome, kw_only=True):
    kind: str = "catalog"
    revisions: list[str] | None = None
    tools: list[JsonObject]
    resources: list[JsonObject]
    resource_templates: list[JsonObject]
    prompts: list[JsonObject]
    tokens: TokenEstimate


class Reply(Outcome, kw_only=True):
    subject: str
    arguments: JsonObject | None = None
    result: JsonObject | None = None
    error: JsonObject | None = None
    duration_ms: float | None = None


class RuleDescription(Struct, kw_only=True):
    id: str
    summary: str
    level: Level
    exceptions: str | None
    blame: Blame
    revisions: tuple[str, ...]
    transports: tuple[TransportKind, ...]
    fix: str
    spec: str | None


class RuleList(Document, kw_only=True):
    kind: str = "rules"
    rules: list[RuleDescription]
