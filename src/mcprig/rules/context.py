"""What the checks know besides the record in front of them."""

from collections import deque
from typing import Any, TypeVar

from mcprig.core.catalog import Catalog, Identity
from mcprig.core.evidence import Exchange, Frame
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.limits import Limits
from mcprig.core.protocol import FIRST_MODERN, LEGACY, META_CAPABILITIES
from mcprig.core.record import NO_CALL, EvidenceRecord
from mcprig.core.secrets import Redactor
from mcprig.core.target import TransportKind
from mcprig.core.text import last_lines
from mcprig.core.upstream_evidence import AnswerSource, OutboundRecord, UpstreamRequest, lacks_an_answer
from mcprig.schemas.cache import SchemaCache

S = TypeVar("S")
_STDERR_WRITES = 300  # a stack may come one line at a time


class RuleMemory:
    def __init__(self) -> None:
        self._states: dict[type, Any] = {}

    def state(self, kind: type[S]) -> S:
        """A rule's own instance of `kind`, which is made on first use."""
        if kind not in self._states:
            self._states[kind] = kind()
        state: S = self._states[kind]
        return state


class ServerRuleState(RuleMemory):
    """Shared by all of a run's sessions with one server. A rule that compares two keeps its state here."""

    def __init__(self, redactor: Redactor, limits: Limits, hosts: tuple[str, ...] = ()) -> None:
        super().__init__()
        self.redactor = redactor
        self.limits = limits
        self.hosts = hosts
        self.schemas = SchemaCache()
        self.is_under_load = False  # it has served one session, and now has many


class RuleContext(RuleMemory):
    """The state of one session. What a rule keeps here lasts as long as the connection."""

    def __init__(self, server: ServerRuleState, is_pinned: bool) -> None:
        self.server = server
        self.is_pinned = is_pinned
        self.catalog = Catalog()
        self.revision = LEGACY[-1]
        self.transport = TransportKind.STDIO
        self.may_download = self.is_sandboxed = False
        self.identity: Identity | None = None
        self.records: list[EvidenceRecord] = []  # the records of the trial being graded
        self.has_used_server = False  # this session has called a tool
        self.will_open = False  # this trial's opening succeeds in the end
        self.outbound: dict[int, list[OutboundRecord]] = {}  # by call, for this trial and the calls in flight
        self.new_connection()

    def new_connection(self) -> None:
        self.is_open = False
        self.is_closing = False
        self.last_request: Frame | None = None
        self.odd_request: Frame | None = None  # the latest deliberately odd frame of this trial
        self.sent_malformed = False
        self.sent_initialized = False
        self.sent_notifications = 0
        self.sent_requests = 0
        self.in_flight: dict[int, Frame] = {}  # our requests, by `id()`
        self.refused_calls: set[int] = set()  # during these, the server asked for what we did not give
        self.stderr: deque[str] = deque(maxlen=_STDERR_WRITES)
        self.client_capabilities: JsonObject = {}
        self._states = {}

    @property
    def is_modern(self) -> bool:
        return self.revision >= FIRST_MODERN

    def declares(self, capability: str) -> bool:
        return self.identity is not None and self.identity.declares(capability)

    def client_capability(self, name: str, params: JsonObject) -> object:
        """What the client declared under this name, for a request with these params. None if nothing."""
        in_meta = as_object(as_object(params.get("_meta")).get(META_CAPABILITIES))
        return in_meta.get(name, self.client_capabilities.get(name))

    def failed_by_our_refusal(self, exchange: Exchange) -> bool:
        """SDKs pass the client's error on as the call's own."""
        return (
            exchange.call in self.refused_calls and exchange.response is not None and not exchange.succeeded
        )

    def focus_on(self, call: int) -> None:
        """Of several requests in flight, a rule should name the one that the record belongs to."""
        ordinary = (frame for frame in self.in_flight.values() if frame.intent is None)
        self.last_request = next((frame for frame in ordinary if frame.call == call), self.last_request)

    def outbound_of(self, exchange: Exchange) -> list[OutboundRecord]:
        """A request that mcprig sends for its own ends is no call, and has what came while it was out."""
        if not self.outbound or exchange.intent is None:
            return self.outbound.get(exchange.call, [])
        began = exchange.request.at
        return [
            each for each in self.outbound.get(NO_CALL, ()) if began <= each.at <= began + exchange.duration
        ]

    def requests_of(self, exchange: Exchange) -> list[UpstreamRequest]:
        """What the server sent to its API for this call."""
        if not self.outbound or exchange.intent:
            return []
        requests = (each for each in self.outbound_of(exchange) if isinstance(each, UpstreamRequest))
        return [each for each in requests if each.source is not AnswerSource.IGNORED]

    def api_failure(self, exchange: Exchange) -> str | None:
        """The first failure that the call met at its API."""
        return next(filter(None, (each.failure for each in self.outbound_of(exchange))), None)

    def has_only_failed_requests(self, exchange: Exchange) -> bool:
        return bool(self.api_failure(exchange)) and all(each.failure for each in self.requests_of(exchange))

    def lacks_an_answer(self, exchange: Exchange) -> bool:
        return any(map(lacks_an_answer, self.outbound_of(exchange)))

    def exchanges(self) -> list[Exchange]:
        return [record for record in self.records if isinstance(record, Exchange)]

    def received_frames(self) -> list[Frame]:
        return [record for record in self.records if isinstance(record, Frame) and not record.sent]

    def exchange_of(self, frame: Frame) -> Exchange | None:
        return next((exchange for exchange in self.exchanges() if exchange.response is frame), None)

    def stderr_tail(self) -> str | None:
        return last_lines("".join(self.stderr))
