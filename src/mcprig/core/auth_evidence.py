"""How a server treats a client with no token or a wrong one, and where its OAuth metadata leads."""

from collections.abc import Iterable

from msgspec import Struct

from mcprig.core.evidence import Exchange
from mcprig.core.jsonvalue import JsonObject, compact
from mcprig.core.record import RECEIVED, SENT_BY_MCPRIG, EvidenceRecord, TraceLine, UntracedRecord


class AccessTraffic(EvidenceRecord):
    """The frames of the connections that tried other credentials. They are shown, and no rule reads them."""

    lines: list[TraceLine]

    def trace_lines(self) -> Iterable[TraceLine]:
        return self.lines


class MadeUpTokenTried(UntracedRecord):
    """A request that was refused with no token, sent again with one that nobody issued."""

    token: str  # what it was, in words
    without: Exchange
    exchange: Exchange
    later_call: Exchange | None = None  # a tool call with the same token, if that request was not one


class SessionServed(UntracedRecord):
    """A request was served in a session that other credentials had opened."""

    exchange: Exchange
    credentials: str  # of that request, in words


class MetadataLookup(Struct):
    url: str
    at: float = 0.0
    status: int | None = None
    document: JsonObject | None = None
    problem: str = ""  # why there is no status
    is_withheld: bool = False  # mcprig did not ask

    def trace_lines(self) -> Iterable[TraceLine]:
        answer = self.problem or f"HTTP {self.status} {compact(self.document) if self.document else ''}"
        return [(self.at, SENT_BY_MCPRIG, f"GET {self.url}".encode()), (self.at, RECEIVED, answer.encode())]


class MetadataSearch(Struct):
    """The addresses that were tried for one document, in order, up to the one that had it."""

    lookups: list[MetadataLookup]

    @property
    def document(self) -> JsonObject | None:
        return self.lookups[-1].document if self.lookups else None


class AuthDiscovery(EvidenceRecord):
    url: str
    refusal: Exchange
    resource: MetadataSearch
    issuers: dict[str, MetadataSearch] = {}

    def trace_lines(self) -> Iterable[TraceLine]:
        searches = (self.resource, *self.issuers.values())
        return [line for search in searches for lookup in search.lookups for line in lookup.trace_lines()]
