"""Feeds a session's records to the rules, and turns their violations into findings."""

from collections.abc import Collection
from functools import cache
from typing import Any

from mcprig.core.evidence import (
    Connected,
    Exchange,
    Frame,
    Listing,
    NoResponseReason,
    NotOpened,
    Opened,
    Stderr,
    StdinClosing,
    StrayReason,
)
from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.intents import MALFORMED, Intent
from mcprig.core.jsonvalue import as_object
from mcprig.core.record import NO_CALL, SEVERAL_CALLS, EvidenceRecord
from mcprig.core.registry import Rule
from mcprig.core.target import TransportKind
from mcprig.core.upstream_evidence import describe_requests
from mcprig.rules import topics
from mcprig.rules.access import GATEWAY_STATUSES
from mcprig.rules.context import RuleContext, ServerRuleState
from mcprig.rules.lifecycle import fix_for_lost_session
from mcprig.rules.rule import CHECKS, Check, Violation
from mcprig.rules.upstream_excuses import UpstreamExcuses
from mcprig.wire import codec

_EXPECTS_REFUSAL = (
    Intent.FOREIGN_ORIGIN,
    Intent.ANONYMOUS,
    Intent.MADE_UP_TOKEN,
    Intent.SESSION_WITHOUT_TOKEN,
    Intent.SESSION_WITH_OTHER_TOKEN,
)
_OF_A_TASK = (Intent.TASK_STEP, Intent.EARLY_POLL, Intent.TASK_ABANDONED)
_ORDINARY_INTENTS = (
    None,
    Intent.HEARTBEAT,
    Intent.OPEN_STREAM,
    Intent.SURVEY,
    Intent.COVERAGE,
    Intent.RENEWAL,
    Intent.PLAIN,
    Intent.BESIDE_A_CALL,
    Intent.UNDER_LOAD,
    Intent.ALONE,
    Intent.RESUME_STREAM,
    *_OF_A_TASK,
)
_NOT_GRADED = (Intent.COVERAGE, Intent.RENEWAL, Intent.UNDER_LOAD, Intent.TASK_ABANDONED)
_IN_PASSING = (Intent.HEARTBEAT, Intent.RENEWAL, Intent.BESIDE_A_CALL, Intent.UNDER_LOAD, *_OF_A_TASK)
_NOT_OBSERVED = (
    NoResponseReason.CANCELLED,
    NoResponseReason.CLOSED,
    NoResponseReason.LIMIT,
    NoResponseReason.STILL_WORKING,
)
_MAX_PER_CAUSE = 5  # messages for one cause and subject, in one trial
_Table = dict[object, list[tuple[Rule, Check[Any]]]]  # by topic


class Grader:
    """Takes each trial's records in order, and keeps what the rules must remember between trials."""

    def __init__(
        self,
        server: ServerRuleState,
        *,
        is_pinned: bool = False,
        review_catalog: bool = False,
        reported_once: Collection[Level] = (),
        has_stand_in: bool = False,
    ) -> None:
        """Findings of the levels in `reported_once` fail nothing, and are not repeated for later trials."""
        self._reported_once = reported_once
        self._saw_wrong_id = False
        self._reported: set[tuple[str, str, str | None]] = set()
        self.context = RuleContext(server, is_pinned)
        self._excuses = UpstreamExcuses(self.context) if has_stand_in else None
        self._review_catalog = review_catalog
        self._checks = _checks_for(self.context.revision, self.context.transport)
        self._found: dict[tuple[int, str, str, str | None], dict[str, Finding]] = {}

    def grade(self, records: list[EvidenceRecord]) -> list[Finding]:
        self._check(records, by_call=False)
        if not self._found:
            return []
        return [finding for messages in self._found.values() for finding in messages.values()]

    def grade_by_call(self, records: list[EvidenceRecord]) -> list[tuple[int, Finding]]:
        """Each finding with the call of the record that showed it. Two calls may have the same finding."""
        self._check(records, by_call=True)
        return [(key[0], finding) for key, messages in self._found.items() for finding in messages.values()]

    def _check(self, records: list[EvidenceRecord], by_call: bool) -> None:
        self.context.records, self.context.odd_request = records, None
        self._saw_wrong_id, self._by_call, self._found = False, by_call, {}
        if excuses := self._excuses:
            excuses.begin_trial(records)
        for index, record in enumerate(records):
            self._call = record.call
            if len(self.context.in_flight) > 1:
                self.context.focus_on(record.call)
            if excuses and (redirection := excuses.redirect(record)):
                if type(record) is Exchange:
                    self.context.in_flight.pop(id(record.request), None)
                self._run(*redirection)
            elif type(record) is Exchange:
                self._on_exchange(record)
            elif type(record) is not Frame:
                self._on_other_record(record, index)
            elif record.sent:
                self._on_sent(record)
            else:
                self._on_received(record)

    def _on_connected(self, record: Connected, rest: list[EvidenceRecord]) -> None:
        """The frames of an opening are judged by the revision that it ends in."""
        context = self.context
        context.new_connection()
        context.transport, context.may_download = record.transport, record.may_download
        context.is_sandboxed = record.is_sandboxed
        outcome = next((later for later in rest if isinstance(later, Opened | NotOpened)), None)
        context.will_open = isinstance(outcome, Opened)
        if isinstance(outcome, Opened):
            context.identity, context.revision = outcome.identity, outcome.identity.protocol
        elif outcome:
            context.revision = outcome.exchange.revision
        self._checks = _checks_for(context.revision, context.transport)

    def _on_sent(self, frame: Frame) -> None:
        context = self.context
        # What follows an unanswered era probe only shows whether the server lived through that.
        previous = context.odd_request
        behind_era_probe = previous and previous.intent is Intent.ERA and id(previous) in context.in_flight
        if frame.intent not in _ORDINARY_INTENTS and not behind_era_probe:
            context.odd_request = frame
            context.sent_malformed |= frame.intent in MALFORMED
        if not (method := frame.method):
            if "error" in as_object(frame.message):
                context.refused_calls |= {request.call for request in context.in_flight.values()}
            return
        if "id" not in frame.message:
            context.sent_notifications += 1
            context.sent_initialized |= method == "notifications/initialized"
            return
        context.sent_requests += 1
        context.in_flight[id(frame)] = frame
        if frame.intent not in _IN_PASSING or method == "tasks/cancel":
            context.last_request = frame
        if method == "tools/call":
            context.has_used_server = True
        elif method == "initialize":
            context.client_capabilities = as_object(frame.params.get("capabilities"))

    def _on_received(self, frame: Frame) -> None:
        self._run(topics.RECEIVED, frame)
        message = frame.message
        is_message = codec.is_message(message, frame.status)
        if frame.status and frame.status >= 300 and not is_message:
            return
        if frame.flaw or not is_message:
            self._run(topics.MALFORMED_FRAME, frame)
        if not is_message:
            return
        self._run(topics.MESSAGE, frame)
        if frame.stray:
            self._saw_wrong_id |= frame.stray is not StrayReason.NO_ID and not self.context.sent_malformed
            self._run(topics.STRAY_RESPONSE, frame)
        elif "method" in message:
            self._run(topics.SERVER_REQUEST if "id" in message else topics.NOTIFICATION, frame)

    def _on_exchange(self, exchange: Exchange) -> None:
        intent, failure = exchange.request.intent, exchange.failure
        if not exchange.is_followed:
            self.context.in_flight.pop(id(exchange.request), None)
        if intent and (intent in _NOT_GRADED or (intent is Intent.SURVEY and not failure)):
            return  # no test asked for it, so none should fail for what is in it
        if (intent is Intent.EARLY_POLL and exchange.result is None) or exchange.task_status == "cancelled":
            return  # a server may refuse such a poll, and such a call has no result
        if failure and self._saw_wrong_id and not exchange.http:
            return  # its response had a wrong id, which response-id reports
        is_gated = exchange.http and exchange.http.status in GATEWAY_STATUSES
        if (is_gated and intent not in _EXPECTS_REFUSAL) or failure is NoResponseReason.UNREACHABLE:
            self._run(topics.BLOCKED, exchange)
            return
        context = self.context
        checks = _checks_for(context.revision, context.transport, _traits_of(exchange, context))
        self._run(topics.EXCHANGE, exchange, checks)
        if failure:
            self._run(topics.UNANSWERED, exchange)
        elif exchange.result is not None:
            self._run(topics.ANY_RESULT, exchange, checks)
        elif exchange.error is not None:
            self._run(topics.ANY_ERROR, exchange)
        if exchange.started_a_task or (context.refused_calls and context.failed_by_our_refusal(exchange)):
            return
        if intent is None:
            if exchange.response:
                self._run(topics.response_to(exchange.method), exchange, checks)
        elif failure not in _NOT_OBSERVED:
            self._run(topics.reaction_to(intent), exchange)

    def _on_other_record(self, record: EvidenceRecord, index: int) -> None:
        context = self.context
        if isinstance(record, Connected):
            self._on_connected(record, context.records[index:])
        elif isinstance(record, Stderr):
            context.stderr.append(record.text)
        elif isinstance(record, Opened):
            context.is_open, context.odd_request = True, None
        elif isinstance(record, StdinClosing):
            context.is_closing = True
        elif isinstance(record, Listing):
            context.catalog.update(record.kind, record.items)
        self._run(type(record), record)
        if isinstance(record, Opened) and self._review_catalog:
            self._run(topics.REVIEWED_SERVER, record)
        elif isinstance(record, NotOpened) and record.exchange.status not in GATEWAY_STATUSES:
            self._run(topics.NOT_OPENED, record)
        elif isinstance(record, Listing):
            if record.pages[0].intent is None:
                self._run(topics.LISTING, record)
            if self._review_catalog:
                self._review(record)

    def _review(self, listing: Listing) -> None:
        self._run(topics.REVIEWED_LISTING, listing)
        for rule, check in self._checks.get(topics.listed(listing.kind), ()):
            for item in listing.items:
                for violation in check(item, self.context):
                    violation.subject = listing.kind.name_of(item) or None
                    self._add(rule, violation)

    def _run(self, topic: object, evidence: Any, checks: _Table | None = None) -> None:
        for rule, check in (checks or self._checks).get(topic, ()):
            for violation in check(evidence, self.context):
                self._add(rule, violation)

    def _add(self, rule: Rule, violation: Violation) -> None:
        context, evidence = self.context, violation.evidence
        exchange = evidence if isinstance(evidence, Exchange) else None
        subject = violation.subject or (exchange.subject if exchange else None)
        message, level = violation.message, violation.level or rule.level
        if self._call == SEVERAL_CALLS:
            subject, message = None, f"{message} (several calls were in flight)"
        key = (rule.id, violation.cause, subject)
        if level in self._reported_once:
            if key in self._reported:
                return
            self._reported.add(key)
        messages = self._found.setdefault((self._call if self._by_call else NO_CALL, *key), {})
        if len(messages) >= _MAX_PER_CAUSE or message in messages:
            return
        if level is Level.ERROR and context.sent_malformed and rule.blame is Blame.SERVER:
            level = Level.WARNING  # no correct host would have brought it about
        frame = evidence if isinstance(evidence, Frame) else None
        outbound = context.outbound.get(evidence.call, []) if evidence and evidence.call > NO_CALL else []
        if self._excuses and exchange:
            level = self._excuses.level_for(rule.id, level, exchange)
        if exchange:
            frame = exchange.response or (exchange.http.body if exchange.http else None)
        if exchange and context.will_open and exchange.request.intent in _ORDINARY_INTENTS:
            violation.fix = fix_for_lost_session(exchange) or violation.fix
        messages[message] = rule.finding(
            message,
            subject,
            violation.cause,
            level=level,
            blame=violation.blame,
            fix=violation.fix,
            protocol=context.revision if context.will_open else None,
            spec=rule.spec_url(context.revision),
            request=(exchange.request_excerpt() or None) if exchange else None,
            upstream=describe_requests(outbound),
            stub=violation.stub,
            frame=frame.excerpt() if frame else None,
            stderr=violation.stderr,
        )


def _traits_of(exchange: Exchange, context: RuleContext) -> int:
    result = exchange.result or {}
    asks = "inputRequests" in result or result.get("resultType") == "input_required"
    is_of_a_task = exchange.started_a_task or exchange.task is not None or "task" in exchange.params
    return (
        topics.NO_SUBJECT * (exchange.subject is None)
        | topics.FAILURE * (not exchange.succeeded)
        | topics.STRUCTURED_CONTENT * ("structuredContent" in result)
        | topics.INPUT_REQUESTS * asks
        | topics.API_REQUESTS * bool(context.outbound)
        | topics.TASK * (is_of_a_task or exchange.method.startswith("tasks/"))
    )


@cache
def _checks_for(revision: str, transport: TransportKind, traits: int = -1) -> _Table:
    table: _Table = {}
    for topic, rule, check, only_with in CHECKS:
        if revision in rule.revisions and transport in rule.transports and only_with & traits == only_with:
            table.setdefault(topic, []).append((rule, check))
    return table
