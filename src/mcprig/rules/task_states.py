"""Does a task stay where a client can find it, and does its status move only as it may?"""

from functools import partial

from msgspec import Struct

from mcprig.core.evidence import Exchange, Frame, NoResponseReason
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, is_number, objects_in
from mcprig.core.protocol import TASKS_REVISION, ErrorCode, since
from mcprig.core.tasks import STATUSES, TERMINAL, created_task
from mcprig.core.text import quote
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, INFO, WARNING, ProtocolRule, Violation, Violations

EXTENSION_PAGE = "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/draft/tasks.md"
CORE_PAGE = "basic/utilities/tasks"
STATUS_NOTIFICATIONS = ("notifications/tasks/status", "notifications/tasks")
task_rule = partial(ProtocolRule, revisions=since(TASKS_REVISION))
_MAX_KNOWN = 1000
_NOT_WAITED_FOR = (NoResponseReason.CANCELLED, NoResponseReason.CLOSED, NoResponseReason.LIMIT)


class KnownTask(Struct):
    """What a connection has seen of one task. The times are the recording's."""

    creation: Exchange
    kept_until: float
    status: str = ""
    ended_at: float | None = None  # when a terminal status, or the result, was first seen
    was_cancelled: bool = False
    refused_cancel: Exchange | None = None
    questions: dict[str, JsonObject] = {}  # by key

    def had_ended_before(self, exchange: Exchange) -> bool:
        """An answer to an earlier request may be overtaken by a notification."""
        return self.ended_at is not None and self.ended_at <= exchange.request.at

    def may_be_gone(self, exchange: Exchange) -> bool:
        return self.was_cancelled or exchange.request.at + exchange.duration >= self.kept_until


class KnownTasks(dict[str, KnownTask]):
    """By id."""


def known_task(exchange: Exchange, context: RuleContext) -> KnownTask | None:
    """The task that one of the `tasks/` requests names."""
    return context.state(KnownTasks).get(as_text(exchange.params.get("taskId")))


def tool_of(exchange: Exchange, context: RuleContext) -> str | None:
    known = None if exchange.subject else known_task(exchange, context)
    return known.creation.subject if known else exchange.subject


def _kept_until(task: JsonObject, creation: Exchange) -> float:
    ttl = task.get("ttlMs", task.get("ttl"))
    return creation.request.at + ttl / 1000 if ttl is not None and is_number(ttl) else float("inf")


TASK_RETRIEVABLE = task_rule(
    "task-retrievable",
    "From its creation until its time to live is over, a task can be polled, listed, updated and cancelled.",
    ERROR,
    "Store the task before you answer the call, where every later request and every replica finds it.",
    spec=f"{EXTENSION_PAGE}#task-creation",
    legacy_spec=f"{CORE_PAGE}#behavior-requirements",
    exceptions="A task that was cancelled may be deleted. One that tasks/list leaves out is a warning, "
    "and so is refusing to update or to cancel one that has ended, with the extension.",
)


@TASK_RETRIEVABLE.on(topics.ANY_RESULT, only_with=topics.TASK)
def _note_created_task(exchange: Exchange, context: RuleContext) -> tuple[()]:
    task, known = created_task(exchange.result), context.state(KnownTasks)
    if exchange.started_a_task and isinstance(task_id := task.get("taskId"), str):
        known.pop(task_id, None)
        known[task_id] = KnownTask(exchange, _kept_until(task, exchange))
        if len(known) > _MAX_KNOWN:
            del known[next(iter(known))]
    return ()


@TASK_RETRIEVABLE.on(topics.EXCHANGE, only_with=topics.TASK)
def _task_is_served(exchange: Exchange, context: RuleContext) -> Violations:
    known, method = known_task(exchange, context), exchange.method
    if known and method == "tasks/get" and exchange.result and exchange.result.keys() & {"ttl", "ttlMs"}:
        known.kept_until = _kept_until(exchange.result, known.creation)
    if exchange.intent is not Intent.TASK_STEP or exchange.result is not None:
        return
    if exchange.failure in _NOT_WAITED_FOR or (known and known.may_be_gone(exchange)):
        return
    if exchange.error and exchange.code != ErrorCode.METHOD_NOT_FOUND:
        if method == "tasks/result" and not (known and known.status == "completed"):
            return  # it is the call's own error
        if known and method == "tasks/cancel" and not context.is_modern:
            known.refused_cancel = exchange  # rightly so if the task has ended, which the next poll tells
            return
    what = f"{exchange.asked} for a task that the server had started" if known else exchange.asked
    is_refused_end = known and method in ("tasks/cancel", "tasks/update") and known.had_ended_before(exchange)
    fix = "Acknowledge it with an empty result, though the task has ended." if is_refused_end else None
    if exchange.code == ErrorCode.METHOD_NOT_FOUND:
        fix = f"Serve {method}, or stop declaring it."
    level = WARNING if is_refused_end else ERROR
    yield Violation(
        f"{what} got {exchange.outcome}", exchange, tool_of(exchange, context), method, level, fix
    )


@TASK_RETRIEVABLE.on(topics.ANY_RESULT, only_with=topics.TASK)
def _task_is_listed(exchange: Exchange, context: RuleContext) -> Violations:
    is_last_page = exchange.method == "tasks/list" and (exchange.result or {}).get("nextCursor") is None
    if not is_last_page or exchange.intent is not Intent.TASK_STEP:
        return
    own = [each for each in context.exchanges() if each.intent is Intent.TASK_STEP and each.result]
    pages = (objects_in((each.result or {}).get("tasks")) for each in own if each.method == "tasks/list")
    listed = [task.get("taskId") for page in pages for task in page]
    for poll in own:
        known = known_task(poll, context) if poll.method == "tasks/get" else None
        if known and not known.may_be_gone(exchange) and poll.params["taskId"] not in listed:
            message = "tasks/list leaves out a task that tasks/get gives"
            fix = "List each of the client's tasks, with a nextCursor if there are more."
            yield Violation(message, exchange, cause="list", level=WARNING, fix=fix)


TASK_STATUS_VALID = task_rule(
    "task-status-valid",
    "A task that has ended keeps its status, and the status agrees with its result and its cancellation.",
    ERROR,
    "Once a task is completed, failed or cancelled, leave it so, even if its work goes on.",
    spec=f"{EXTENSION_PAGE}#task-status",
    legacy_spec=f"{CORE_PAGE}#task-status-lifecycle",
    exceptions="In 2025-11-25, completed for an isError result and not refusing to cancel a task that has "
    "ended are warnings. A first status other than working and an empty result for a failed task, as from "
    "the SDKs, are info.",
)


@TASK_STATUS_VALID.on(topics.ANY_RESULT, only_with=topics.TASK)
def _starts_as_working(exchange: Exchange, context: RuleContext) -> Violations:
    status = created_task(exchange.result).get("status") if exchange.started_a_task else None
    if status in STATUSES and status != "working" and not context.is_modern:
        fix = "Answer the call with the task as it was created, with the status working."
        yield Violation(f"a new task has the status {status}", exchange, cause="first", level=INFO, fix=fix)


@TASK_STATUS_VALID.on(topics.ANY_RESULT, only_with=topics.TASK)
def _polled_status_follows(exchange: Exchange, context: RuleContext) -> Violations:
    result, known = exchange.result or {}, known_task(exchange, context)
    if known and exchange.method == "tasks/get" and result.get("taskId") == exchange.params["taskId"]:
        yield from _status_follows(known, result, exchange)
        if known.refused_cancel and known.status not in TERMINAL:
            message = f"tasks/cancel for a running task got {known.refused_cancel.outcome}"
            fix = "Cancel the task, or stop declaring tasks.cancel."
            yield Violation(message, known.refused_cancel, known.creation.subject, "refused", fix=fix)
        known.refused_cancel = None


@TASK_STATUS_VALID.on(topics.NOTIFICATION)
def _notified_status_follows(frame: Frame, context: RuleContext) -> Violations:
    if frame.method in STATUS_NOTIFICATIONS and frame.params.get("status") in TERMINAL:
        known = context.state(KnownTasks).get(as_text(frame.params.get("taskId")))
        yield from _status_follows(known, frame.params, frame) if known else ()


def _status_follows(known: KnownTask, task: JsonObject, evidence: Exchange | Frame) -> Violations:
    status, tool = task.get("status"), known.creation.subject
    if status not in STATUSES:
        return
    is_later = isinstance(evidence, Frame) or known.had_ended_before(evidence)
    if known.status in TERMINAL:
        if status != known.status and is_later:
            yield Violation(f"a task went from {known.status} to {status}", evidence, tool, known.status)
        return
    known.status = status
    if status in TERMINAL:
        _note_end(known, evidence)
    elif is_later:
        fix = "Hold tasks/result back until the task has ended."
        yield Violation(
            f"tasks/result was answered while the task was {status}", evidence, tool, "early", fix=fix
        )


def _note_end(known: KnownTask, evidence: Exchange | Frame) -> None:
    at = evidence.at if isinstance(evidence, Frame) else evidence.request.at + evidence.duration
    known.ended_at = at if known.ended_at is None else known.ended_at


@TASK_STATUS_VALID.on(topics.EXCHANGE, only_with=topics.TASK)
def _cancellation_holds(exchange: Exchange, context: RuleContext) -> Violations:
    known, result = known_task(exchange, context), exchange.result
    if known is None or exchange.response is None or exchange.intent is Intent.UNDECLARED_TASKS:
        return
    tool = known.creation.subject
    if exchange.method == "tasks/result" and exchange.code != ErrorCode.METHOD_NOT_FOUND:
        _note_end(known, exchange)
    if exchange.method != "tasks/cancel":
        return
    has_ended = known.status in TERMINAL and known.had_ended_before(exchange)
    if context.is_modern:
        known.was_cancelled |= result is not None and not has_ended
    elif has_ended:
        if exchange.code not in (ErrorCode.INVALID_PARAMS, ErrorCode.METHOD_NOT_FOUND):
            message = f"cancelling a {known.status} task got {exchange.outcome}, not error -32602"
            fix = "Refuse with -32602, and leave the task as it is."
            yield Violation(message, exchange, tool, "ended", WARNING, fix)
    elif result is not None:
        known.was_cancelled = True
        if (status := result.get("status")) in STATUSES and status != "cancelled":
            message = f"tasks/cancel was answered with a task that is {status}"
            yield Violation(message, exchange, tool, "cancel", fix="Mark it as cancelled before you answer.")
        else:
            yield from _status_follows(known, result, exchange)


@TASK_STATUS_VALID.on(topics.ANY_RESULT, only_with=topics.TASK)
def _status_fits_the_result(call: Exchange, context: RuleContext) -> Violations:
    if context.is_modern:
        return
    if call.task_status == "completed" and not call.succeeded:
        fix = "Store an isError result with the status failed."
        yield Violation(
            "a task is completed, though its result has isError", call, None, "isError", WARNING, fix
        )
    elif call.task_status == "failed" and call.response and "content" not in call.response.message["result"]:
        fix = "Catch the failure, and store it as an isError result. A host has nothing to show the model."
        yield Violation("a task has failed, and its result is empty", call, None, "empty", INFO, fix)
    elif call.task_status == "failed" and call.succeeded:
        fix = (
            "Give a failed task an isError result or a JSON-RPC error. A model takes this one for a success."
        )
        yield Violation("a task has failed, but its result has no isError", call, cause="failed", fix=fix)


@TASK_STATUS_VALID.on(topics.ANY_RESULT, only_with=topics.TASK | topics.INPUT_REQUESTS)
def _keys_are_not_reused(exchange: Exchange, context: RuleContext) -> Violations:
    known = known_task(exchange, context)
    for key, request in as_object((exchange.result or {}).get("inputRequests")).items():
        if known and known.questions.setdefault(key, request) != request:
            message = f"a task has used the key {quote(key)} for two different input requests"
            fix = "Give each request a key of its own. A client answers a key only once."
            yield Violation(message, exchange, known.creation.subject, "key", fix=fix)
