"""Keeps what mcprig did to a server's API from being held against the server."""

from mcprig.core.catalog import LISTED_BY, ListKind
from mcprig.core.evidence import Exchange, Listing, NoResponseReason, NotOpened, is_crash
from mcprig.core.finding import Level
from mcprig.core.http_messages import Fault
from mcprig.core.intents import Intent
from mcprig.core.protocol import SUBJECT_PARAM
from mcprig.core.record import EvidenceRecord
from mcprig.core.upstream_evidence import OutboundRecord, UpstreamRequest, lacks_an_answer
from mcprig.rules import topics
from mcprig.rules.context import RuleContext

_MAX_KEPT = 20
_ABOUT_DATA = ("structured-content-conforms", "content-valid")
Redirection = tuple[object, object]  # a topic, and what its checks are given


class UpstreamExcuses:
    def __init__(self, context: RuleContext) -> None:
        self._context = context
        self._missed_at_start: list[OutboundRecord] = []
        self._has_listed = False  # then it can do without what it missed

    def begin_trial(self, records: list[EvidenceRecord]) -> None:
        """A refused certificate may be recorded just after the answer that it caused."""
        context = self._context
        in_flight = {frame.call for frame in context.in_flight.values()}
        context.outbound = {call: own for call, own in context.outbound.items() if call in in_flight}
        for record in records:
            if isinstance(record, OutboundRecord):
                context.outbound.setdefault(record.call, []).append(record)
                if not (record.is_of_a_call or self._has_listed) and lacks_an_answer(record):
                    self._missed_at_start.append(record)
        del self._missed_at_start[_MAX_KEPT:]

    def redirect(self, record: EvidenceRecord) -> Redirection | None:
        """Where a record goes in place of its usual topics, if the stand-in is what brought it about."""
        if isinstance(record, Exchange):
            return self._redirect_exchange(record)
        missed, context = self._missed_at_start, self._context
        if isinstance(record, Listing):
            if record.kind is ListKind.TOOLS and record.items:
                self._has_listed, self._missed_at_start = True, []
            if record.pages[-1].result is None and self._missed_by(record.pages[-1]):
                return None, record  # its page has told of that
            is_empty = (
                record.kind is ListKind.TOOLS and not record.items and record.pages[-1].result is not None
            )
            return (topics.UPSTREAM_MISSED, (record.pages[-1], missed)) if missed and is_empty else None
        is_unprovoked = not (context.has_used_server or context.odd_request)
        has_not_started = isinstance(record, NotOpened) or (is_crash(record) and is_unprovoked)
        return (topics.UPSTREAM_MISSED, (record, missed)) if missed and has_not_started else None

    def _redirect_exchange(self, exchange: Exchange) -> Redirection | None:
        context = self._context
        is_late = exchange.failure is NoResponseReason.TIMEOUT and exchange.method in SUBJECT_PARAM
        if is_late and exchange.intent is None and context.api_failure(exchange):
            return topics.UPSTREAM_HANG, exchange
        if exchange.succeeded or not (missed := self._missed_by(exchange)):
            return None
        if exchange.method in LISTED_BY and exchange.intent in (None, Intent.SURVEY):
            return topics.UPSTREAM_MISSED, (exchange, missed)
        # A tool must report this failure as any other. Of the rest nothing can be learned.
        return None if exchange.method == "tools/call" and exchange.intent is None else (None, exchange)

    def _missed_by(self, exchange: Exchange) -> list[OutboundRecord]:
        own = list(filter(lacks_an_answer, self._context.outbound_of(exchange)))
        return own or (self._missed_at_start if exchange.method == ListKind.TOOLS.method else [])

    def level_for(self, rule: str, level: Level, exchange: Exchange) -> Level:
        """No real API may ever give the answer that mcprig made up."""
        made_up = [each for each in self._context.outbound_of(exchange) if each.is_made_up]
        has_no_data = any(
            isinstance(each, UpstreamRequest) and each.answer.fault in (Fault.EMPTY, Fault.NOT_JSON)
            for each in made_up
        )
        is_excused = (made_up and rule == "no-internal-error") or (has_no_data and rule in _ABOUT_DATA)
        return Level.WARNING if is_excused and level is Level.ERROR else level
