"""Turns evidence, live or stored, into the entries of a trace."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from mcprig.core import record as marks
from mcprig.core.documents import TraceEntry
from mcprig.core.evidence import Exchange, Frame
from mcprig.core.record import EvidenceRecord, TraceLine
from mcprig.core.secrets import Redactor

_MAX_MALFORMED_LENGTH = 4000
_SOURCES = {
    marks.SENT: "client",
    marks.SENT_BY_MCPRIG: "client",
    marks.RECEIVED: "server",
    marks.STDERR: "stderr",
    marks.PROCESS: "process",
    marks.FROM_APP: "app",
    marks.TO_APP: "host",
}


def trace_of(
    records: Iterable[EvidenceRecord], redactor: Redactor, *, brief: bool = False
) -> Iterator[TraceEntry]:
    """`brief` leaves out the `_meta` of a request, which is long and always the same."""
    for record in records:
        for entry in _entries(record, brief):
            entry.message, entry.text = redactor.data(entry.message), redactor.data(entry.text)
            yield entry


def entry_of(line: TraceLine) -> TraceEntry:
    at, mark, raw = line
    text = raw.decode(errors="backslashreplace")
    entry = TraceEntry(round(at * 1000, 3), _SOURCES.get(mark, mark), text=text)
    if mark not in (marks.STDERR, marks.PROCESS):
        with suppress(msgspec.DecodeError, RecursionError):
            entry.message, entry.text = msgspec.json.decode(text), None
    return entry


def _entries(record: EvidenceRecord, brief: bool) -> Iterator[TraceEntry]:
    if isinstance(record, Exchange) and (reply := record.http):
        text = f"{reply.verb} {reply.url} {reply.status} {reply.media_type}".rstrip()
        yield TraceEntry(round((record.request.at + record.duration) * 1000, 3), "http", text=text)
    elif not isinstance(record, Frame):
        yield from map(entry_of, record.trace_lines())
    elif record.raw or not record.sent:
        is_shortened = brief and record.sent and "_meta" in record.params
        message = record.without_meta() if is_shortened else record.message
        excerpt = record.excerpt(_MAX_MALFORMED_LENGTH) if message is None else None
        source = "client" if record.sent else "server"
        yield TraceEntry(round(record.at * 1000, 3), source, message, excerpt, record.flaw)
