"""Is a task given only where it is wanted, in the right shape, and are wrong requests about one refused?"""

from collections.abc import Iterator
from datetime import datetime

from mcprig.core.catalog import ListKind, task_support
from mcprig.core.evidence import Exchange, Frame
from mcprig.core.finding import Level
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject, as_object, is_integer, objects_in
from mcprig.core.protocol import ACKNOWLEDGED, CLIENT_CAPABILITY, TASKS_REVISION, ErrorCode
from mcprig.core.tasks import EXTENSION, META_RELATED_TASK, created_task, declares_extension
from mcprig.core.text import quote
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.refusals import unless_code
from mcprig.rules.rule import ERROR, INFO, WARNING, ProtocolRule, Violation, Violations
from mcprig.rules.task_states import (
    CORE_PAGE,
    EXTENSION_PAGE,
    STATUS_NOTIFICATIONS,
    KnownTasks,
    known_task,
    task_rule,
    tool_of,
)
from mcprig.wire import shapes

_PAYLOADS = {"input_required": "inputRequests", "completed": "result", "failed": "error"}
_NOT_IN_THE_EXTENSION = ("ttl", "pollInterval", "requestState", "task")

TASK_SUPPORT_HONOURED = ProtocolRule(
    "task-support-honoured",
    "A task answers only a tool call that allows one, and a tool keeps to its taskSupport.",
    ERROR,
    "Return a task only if the call has `task`, or from 2026-07-28 declares the extension. Else run the "
    "tool at once, or refuse: with -32601, and from 2026-07-28 with -32021.",
    spec=f"{EXTENSION_PAGE}#capability-negotiation",
    legacy_spec=f"{CORE_PAGE}#tool-level-negotiation",
    exceptions="Serving a call that taskSupport rules out is a warning. Refusing it in another way than with "
    "-32601, as the SDKs do, is info.",
)


@TASK_SUPPORT_HONOURED.on(topics.ANY_RESULT, only_with=topics.TASK)
def _task_was_allowed(exchange: Exchange, context: RuleContext) -> Violations:
    params, runs_tasks = exchange.params, context.identity and context.identity.runs_tasks
    if not exchange.started_a_task:
        tool = context.catalog.named(ListKind.TOOLS).get(exchange.subject or "", {})
        is_owed = runs_tasks and not context.is_modern and task_support(tool) != "forbidden"
        if is_owed and "task" in params and exchange.succeeded and exchange.method == "tools/call":
            message = f"taskSupport is {task_support(tool)}, but a call as a task got a plain result"
            fix = "Answer a call that has `task` with a task, or take taskSupport out."
            yield Violation(message, exchange, cause="plain", fix=fix)
    elif context.is_modern and exchange.method != "tools/call":
        fix = 'Give only a tool call a task. Any other result has "resultType": "complete".'
        yield Violation(f"{exchange.method} was answered with a task", exchange, cause="method", fix=fix)
    elif not (declares_extension(params) if context.is_modern else "task" in params):
        yield Violation(f"{exchange.asked} got a task, which the client had not asked for", exchange)
    elif not runs_tasks:
        name = f"{EXTENSION} under extensions" if context.is_modern else "tasks.requests.tools.call"
        message = "the server gave a task, but does not declare tasks"
        yield Violation(message, exchange, cause="capability", fix=f"Declare {name}.")


@TASK_SUPPORT_HONOURED.on(topics.ANY_RESULT, only_with=topics.TASK)
def _forbidden_task_is_not_started(exchange: Exchange, context: RuleContext) -> Violations:
    if (
        exchange.intent is Intent.AGAINST_TASK_SUPPORT
        and exchange.started_a_task
        and "task" in exchange.params
    ):
        yield from _unless_refused(exchange, WARNING)


@TASK_SUPPORT_HONOURED.on(topics.reaction_to(Intent.AGAINST_TASK_SUPPORT))
def _wrong_use_is_refused(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.response and exchange.code != ErrorCode.INVALID_REQUEST:  # which the specification allows too
        is_served = exchange.succeeded and "task" not in exchange.params
        yield from _unless_refused(exchange, WARNING if is_served else INFO)


def _unless_refused(exchange: Exchange, level: Level) -> Violations:
    for violation in unless_code(exchange, ErrorCode.METHOD_NOT_FOUND, level):
        violation.fix = "Refuse it with -32601, or make the tool's taskSupport optional."
        yield violation


TASK_VALID = task_rule(
    "task-valid",
    "A task has its id, status, times and time to live, and with the extension what its status calls for.",
    ERROR,
    "Correct that field. From 2026-07-28 a task has no wrapper, has ttlMs, and holds its result or error.",
    spec=f"{EXTENSION_PAGE}#tasks",
    legacy_spec=f"{CORE_PAGE}#data-types",
    exceptions="A time that is not ISO 8601, a fraction of a millisecond, and a field too many are warnings. "
    "No ttl in 2025-11-25, which the Python SDK 1.x leaves out where it is null, is info.",
)


@TASK_VALID.on(topics.ANY_RESULT, only_with=topics.TASK)
def _results_fit(exchange: Exchange, context: RuleContext) -> Violations:
    for violation in _faults_of_result(exchange, context):
        violation.message = f"the result of {exchange.method} {violation.message}"
        violation.evidence, violation.subject = exchange, tool_of(exchange, context)
        yield violation


def _faults_of_result(exchange: Exchange, context: RuleContext) -> Violations:
    method, result, is_modern = exchange.method, exchange.result or {}, context.is_modern
    if exchange.intent not in (None, Intent.TASK_STEP, Intent.EARLY_POLL):
        return
    if exchange.started_a_task:
        if is_modern and result.get("resultType") != "task":
            yield Violation('is a task in the form of 2025-11-25, with no "resultType": "task"')
        elif method == "tools/call":
            yield from _faults_of_task(created_task(result), is_modern, is_detailed=False)
    elif method == "tasks/get" or (method == "tasks/cancel" and not is_modern):
        yield from _faults_of_task(result, is_modern, is_detailed=True)
    elif method == "tasks/list" and not is_modern:
        if mismatch := shapes.mismatch(result, shapes.TasksPage):
            yield Violation(f"is malformed: {mismatch}", cause=mismatch)
        for task in objects_in(result.get("tasks")):
            yield from _faults_of_task(task, is_modern, is_detailed=False)
    elif method in ("tasks/update", "tasks/cancel") and result.keys() & {"taskId", "status", "task"}:
        fix = "Acknowledge it with an empty result. The status is for tasks/get to tell."
        yield Violation("holds the task", cause="ack", level=WARNING, fix=fix)


@TASK_VALID.on(topics.NOTIFICATION)
def _notifications_fit(frame: Frame, context: RuleContext) -> Violations:
    if frame.method == STATUS_NOTIFICATIONS[context.is_modern]:
        for violation in _faults_of_task(frame.params, context.is_modern, is_detailed=True):
            violation.message, violation.evidence = f"{frame.method} {violation.message}", frame
            yield violation


def _faults_of_task(task: JsonObject, is_modern: bool, is_detailed: bool) -> Violations:
    if not is_modern and "ttl" not in task:
        fix = 'Give "ttl": null for a task with no limit. The TypeScript client refuses a task without it.'
        yield Violation("has a task with no ttl", cause="ttl", level=INFO, fix=fix)
        task = task | {"ttl": None}
    if mismatch := shapes.mismatch(task, shapes.ExtensionTaskShape if is_modern else shapes.TaskShape):
        yield Violation(f"has a malformed task: {mismatch}", cause=mismatch)
        return
    status = task["status"]
    if is_modern and is_detailed and (needed := _PAYLOADS.get(status)) and not task.get(needed):
        is_tool_error = status == "failed" and "result" in task
        fix = "Use failed only for a JSON-RPC error. A task with an isError result is completed."
        message = f"has a task that is {status}, with no {needed}"
        yield Violation(message, cause=needed, fix=fix if is_tool_error else None)
        return
    for fault in _minor_faults(task, is_modern):
        yield Violation(f"has a task {fault}", cause="minor", level=WARNING)


def _minor_faults(task: JsonObject, is_modern: bool) -> Iterator[str]:
    for name in ("createdAt", "lastUpdatedAt"):
        try:
            datetime.fromisoformat(task[name])
        except ValueError:
            yield f"whose {name} is no ISO 8601 time: {quote(task[name])}"
    if not is_modern:
        return
    for name in ("ttlMs", "pollIntervalMs"):
        if task.get(name) is not None and not is_integer(task[name]):
            yield f"whose {name} is no whole number"
    yield from (
        f"with {name}, which the extension does not have" for name in _NOT_IN_THE_EXTENSION if name in task
    )
    for status, name in _PAYLOADS.items():
        if task.get(name) and task["status"] != status:
            yield f"that is {task['status']}, and yet has {name}"


TASK_RELATED_METADATA = ProtocolRule(
    "task-related-metadata",
    "The result of tasks/result, and what a task asks of the client, name that task in _meta.",
    WARNING,
    f'Put {{"taskId": …}} under _meta["{META_RELATED_TASK}"]. Nothing else tells a host whose message it is.',
    spec=f"{CORE_PAGE}#associating-task-related-messages",
    revisions=(TASKS_REVISION,),
    exceptions="A request whose _meta names another task is served by its params. Failing on it, as "
    "the TypeScript SDK 1.x does, is info.",
)


def _related_task(message: JsonObject) -> object:
    return as_object(as_object(message.get("_meta")).get(META_RELATED_TASK)).get("taskId")


@TASK_RELATED_METADATA.on(topics.ANY_RESULT, only_with=topics.TASK)
def _result_names_its_task(exchange: Exchange, context: RuleContext) -> Violations:
    is_own = exchange.method == "tasks/result" and known_task(exchange, context)
    if is_own and _related_task(exchange.result or {}) != exchange.params["taskId"]:
        yield Violation(
            "the result of tasks/result does not name its task", exchange, tool_of(exchange, context)
        )


@TASK_RELATED_METADATA.on(topics.SERVER_REQUEST)
def _question_names_its_task(frame: Frame, context: RuleContext) -> Violations:
    """Only with one call in flight is it known whose question it is. Roots are asked for at any time."""
    calls = [each for each in context.in_flight.values() if each.intent is None]
    if len(calls) != 1 or frame.method not in CLIENT_CAPABILITY or frame.method == "roots/list":
        return
    for task_id, known in context.state(KnownTasks).items():
        if known.creation.request is calls[0] and _related_task(frame.params) != task_id:
            message = f"a task sent {frame.method} without naming itself"
            yield Violation(message, frame, known.creation.subject, cause="request")


@TASK_RELATED_METADATA.on(topics.reaction_to(Intent.OTHER_TASK_IN_META))
def _params_name_the_task(exchange: Exchange, context: RuleContext) -> Violations:
    known = known_task(exchange, context)
    if (exchange.result or {}).get("taskId") != exchange.params["taskId"] and not (
        known and known.may_be_gone(exchange)
    ):
        level = WARNING if exchange.result else INFO
        message = f"{exchange.asked} got {'another task' if exchange.result else exchange.outcome}"
        fix = "Go by the taskId in params, whatever _meta says."
        yield Violation(message, exchange, cause=f"params {level}", level=level, fix=fix)


TASK_ERRORS = task_rule(
    "task-errors",
    "An unknown task or cursor gets error -32602. With the extension, a client that does not declare it "
    "gets -32021, and tasks/result and tasks/list get -32601.",
    WARNING,
    "Answer with that code. It is how a host learns that a task is gone, or what it must declare.",
    spec=f"{EXTENSION_PAGE}#protocol-errors",
    legacy_spec=f"{CORE_PAGE}#protocol-errors",
    exceptions="Giving a task for an unknown id is an error. Ignoring the cursor, or acknowledging a "
    "subscription without its tasks, as the SDKs do, is info.",
)


@TASK_ERRORS.on(topics.reaction_to(Intent.UNKNOWN_TASK))
def _unknown_task_is_refused(exchange: Exchange, context: RuleContext) -> Violations:
    is_made_up = exchange.method == "tasks/get" and "status" in (exchange.result or {})
    is_default = exchange.method == "tasks/list" and exchange.result is not None
    level = ERROR if is_made_up else INFO if is_default else WARNING
    yield from unless_code(exchange, ErrorCode.INVALID_PARAMS, level)


@TASK_ERRORS.on(topics.reaction_to(Intent.UNDECLARED_TASKS))
def _undeclared_client_is_refused(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.method == "subscriptions/listen" and exchange.code == ErrorCode.METHOD_NOT_FOUND:
        return  # a server need not have subscriptions
    yield from unless_code(exchange, ErrorCode.MISSING_CAPABILITY, WARNING)


@TASK_ERRORS.on(topics.NOTIFICATION)
def _undeclared_listener_is_refused(frame: Frame, context: RuleContext) -> Violations:
    asked = context.odd_request
    if asked and asked.intent is Intent.UNDECLARED_TASKS and frame.method == ACKNOWLEDGED:
        level = WARNING if as_object(frame.params.get("notifications")).get("taskIds") else INFO
        message = f"{asked.label} was acknowledged, and did not get error -32021"
        yield Violation(message, frame, cause=str(level), level=level)


@TASK_ERRORS.on(topics.reaction_to(Intent.REMOVED_TASK_METHOD))
def _removed_method_is_refused(exchange: Exchange, context: RuleContext) -> Violations:
    yield from unless_code(exchange, ErrorCode.METHOD_NOT_FOUND, WARNING)
