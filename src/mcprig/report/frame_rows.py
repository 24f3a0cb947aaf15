"""Pairs each request of a trace with its response, and with what the server asked of its API meanwhile."""

from collections.abc import Iterable

from msgspec import Struct

from mcprig.core.documents import TraceEntry
from mcprig.core.jsonvalue import JsonObject, as_object, compact

PEERS = {"client": "server", "server": "client", "app": "host", "host": "app"}


class FrameRow(Struct):
    entry: TraceEntry
    index: int  # in the trace
    response: TraceEntry | None = None
    upstream: list[TraceEntry] = []
    is_cancelled: bool = False

    @property
    def message(self) -> JsonObject:
        return as_object(self.entry.message)

    @property
    def is_refused_discovery(self) -> bool:
        """A healthy server of the older era answers `server/discover` with an error."""
        error = as_object(self.response and self.response.message).get("error")
        return self.message.get("method") == "server/discover" and error is not None


def rows_of(entries: Iterable[TraceEntry]) -> list[FrameRow]:
    rows: list[FrameRow] = []
    waiting: dict[tuple[str | None, str], FrameRow] = {}  # by their sender and their id
    for index, entry in enumerate(entries):
        row = FrameRow(entry, index)
        message, id = row.message, compact(row.message.get("id"))
        if "method" not in message and (request := waiting.pop((PEERS.get(entry.source), id), None)):
            request.response = entry
        elif entry.source == "upstream" and (call := _only_call(waiting.values())):
            call.upstream.append(entry)
        else:
            rows.append(row)
        if "method" in message and "id" in message and entry.source in PEERS:
            waiting[entry.source, id] = row
        elif message.get("method") == "notifications/cancelled":
            cancelled = compact(as_object(message.get("params")).get("requestId"))
            waiting.pop((entry.source, cancelled), row).is_cancelled = True
        elif entry.source == "process":
            waiting.clear()
    return rows


def _only_call(waiting: Iterable[FrameRow]) -> FrameRow | None:
    """With several under way, nothing says whose a request to the API is."""
    calls = [
        row
        for row in waiting
        if row.entry.source == "client" and row.message["method"] != "subscriptions/listen"
    ]
    return calls[0] if len(calls) == 1 else None
