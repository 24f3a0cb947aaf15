"""Is each notification one that the client asked for?"""

from typing import Any

from mcprig.core.evidence import Exchange, Frame, NoResponseReason
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, is_number
from mcprig.core.protocol import ACKNOWLEDGED, CHANGE_FILTERS, META_LOG_LEVEL, META_SUBSCRIPTION, MODERN
from mcprig.core.text import quote
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, INFO, WARNING, ProtocolRule, Violation, Violations

_LISTEN = "subscriptions/listen"
_ENDED_EARLY = (NoResponseReason.CANCELLED, NoResponseReason.CLOSED, NoResponseReason.LIMIT)


def _meta(params: JsonObject, key: str) -> Any:
    return as_object(params.get("_meta")).get(key)


LOG_MESSAGES_ALLOWED = ProtocolRule(
    "log-messages-allowed",
    "Log messages need the logging capability and, from 2026-07-28, a logLevel in the request.",
    WARNING,
    "Declare logging and send messages only when the client asked for them, or log to stderr.",
    spec="server/utilities/logging",
    exceptions="After malformed input, which the Python SDK 1.x logs unasked, it is info.",
)


@LOG_MESSAGES_ALLOWED.on(topics.NOTIFICATION)
def _log_messages_allowed(frame: Frame, context: RuleContext) -> Violations:
    if frame.method != "notifications/message" or context.identity is None:
        return
    levels = (_meta(sent.params, META_LOG_LEVEL) for sent in context.in_flight.values())
    if not context.declares("logging"):
        level = INFO if context.sent_malformed else WARNING
        yield Violation("the server sent a log message, but logging is not declared", frame, level=level)
    elif context.is_modern and not any(levels):
        yield Violation("the server sent a log message that no request had asked for", frame, cause="unasked")


PROGRESS_VALID = ProtocolRule(
    "progress-valid",
    "Progress uses the request's own token, always rises, and stops at the response.",
    ERROR,
    "Send progress only with the request's progressToken, with a value that rises, and before the result.",
    spec="basic/patterns/progress",
    legacy_spec="basic/utilities/progress",
    exceptions="Progress that does not rise, or that comes late, is a warning.",
)


class _ProgressState:
    def __init__(self) -> None:
        self.latest: dict[str, float] = {}
        self.answered: set[str] = set()
        self.abandoned: set[str] = set()


@PROGRESS_VALID.on(topics.EXCHANGE)
def _note_ended_token(exchange: Exchange, context: RuleContext) -> tuple[()]:
    if "_meta" in exchange.params and (token := _meta(exchange.params, "progressToken")):
        progress = context.state(_ProgressState)
        has_a_task = exchange.started_a_task or exchange.task  # whose progress comes on another stream
        may_go_on = exchange.failure or has_a_task or exchange.intent is Intent.INTERRUPTED
        (progress.abandoned if may_go_on else progress.answered).add(quote(token))
    return ()


@PROGRESS_VALID.on(topics.NOTIFICATION)
def _progress_valid(frame: Frame, context: RuleContext) -> Violations:
    raw_token, value = frame.params.get("progressToken"), frame.params.get("progress")
    if frame.method != "notifications/progress" or raw_token is None or value is None or not is_number(value):
        return
    progress, token = context.state(_ProgressState), quote(raw_token)
    owners = (sent for sent in context.in_flight.values() if _meta(sent.params, "progressToken") == raw_token)
    if request := next(owners, None):
        if token in progress.latest and value <= progress.latest[token]:
            message = f"progress went from {progress.latest[token]} to {value}"
            yield Violation(message, frame, request.subject, cause="falling", level=WARNING)
        progress.latest[token] = value
    elif token in progress.answered:
        yield Violation("progress came after the response", frame, cause="late", level=WARNING)
    elif token not in progress.abandoned:
        yield Violation(f"progress came with the token {token}, which no request had", frame)


SUBSCRIPTION_ACK = ProtocolRule(
    "subscription-ack",
    "A subscription is acknowledged first, and carries only what it asked for, each with its id.",
    ERROR,
    f"Send {ACKNOWLEDGED} first, put the request's id in _meta as subscriptionId, and keep to the filter.",
    spec="basic/patterns/subscriptions",
    revisions=MODERN,
    exceptions="A change notification outside any subscription is a warning.",
)


class _AcknowledgedIds(set[str]):
    """The ids of subscriptions that have had their acknowledgment."""


@SUBSCRIPTION_ACK.on(topics.NOTIFICATION)
def _keeps_to_its_filter(frame: Frame, context: RuleContext) -> Violations:
    method, subscription_id = frame.method, _meta(frame.params, META_SUBSCRIPTION)
    if subscription_id is None:
        if method == ACKNOWLEDGED:
            yield Violation("the acknowledgment has no subscriptionId", frame)
        elif method in CHANGE_FILTERS:
            yield Violation(f"{method} came outside any subscription", frame, cause="untagged", level=WARNING)
        return
    acknowledged = context.state(_AcknowledgedIds)
    listens = (sent for sent in context.in_flight.values() if sent.method == _LISTEN)
    if (listen := next((sent for sent in listens if sent.message["id"] == subscription_id), None)) is None:
        # A known id means that the notification was sent before our cancellation arrived.
        if quote(subscription_id) not in acknowledged:
            message = f"{method} has the subscriptionId {quote(subscription_id)}, which no subscription has"
            yield Violation(message, frame)
    elif method == ACKNOWLEDGED:
        acknowledged.add(quote(subscription_id))
    elif quote(subscription_id) not in acknowledged:
        yield Violation(f"{method} came before the acknowledgment", frame)
    elif method != "notifications/cancelled" and not _is_wanted(frame, listen):
        yield Violation(f"{method} is outside the subscription's filter", frame, cause="filter")


def _is_wanted(frame: Frame, listen: Frame) -> bool:
    filters = as_object(listen.params.get("notifications"))
    if frame.method == "notifications/tasks":
        return frame.params.get("taskId") in as_list(filters.get("taskIds"))
    choice = filters.get(CHANGE_FILTERS.get(frame.method, ""))
    uri = as_text(frame.params.get("uri"))  # an update may be for a part of the resource
    return choice is True or any(uri.startswith(as_text(parent)) for parent in as_list(choice))


@SUBSCRIPTION_ACK.on(topics.EXCHANGE, only_with=topics.NO_SUBJECT)
def _is_acknowledged(exchange: Exchange, context: RuleContext) -> Violations:
    if (
        exchange.method != _LISTEN
        or exchange.failure in _ENDED_EARLY
        or exchange.intent is Intent.UNDECLARED_TASKS
    ):
        return
    if quote(exchange.request.message["id"]) not in context.state(_AcknowledgedIds):
        yield Violation(f"{_LISTEN} was not acknowledged: it got {exchange.outcome}", exchange)
