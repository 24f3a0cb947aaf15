"""Sends the requests about tasks that a server should refuse."""

from collections.abc import Iterator
from functools import partial

from mcprig.core.catalog import ListKind, is_read_only, task_support
from mcprig.core.evidence import Frame, NoResponseReason
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.protocol import ACKNOWLEDGED, Era
from mcprig.core.tasks import EXTENSION_METHODS, created_task
from mcprig.probes.context import SHORT_GRACE, ProbeContext
from mcprig.probes.ordinary import arguments_for
from mcprig.probes.probe import ProbeTrial, probe_each
from mcprig.wire.tasks import start_task_request

# It has the form of a real one, since a server may refuse another form in another way.
_UNKNOWN_TASK = {"taskId": "00000000-0000-4000-8000-000000000000"}
_AGAINST_TASK_SUPPORT: tuple[tuple[str, JsonObject, str], ...] = (
    ("required", {}, "without a task"),
    ("forbidden", {"task": {}}, "as a task"),
)


@probe_each("task-refusals")
def task_refusals(context: ProbeContext) -> Iterator[ProbeTrial]:
    identity = context.session.identity
    if not (identity and identity.runs_tasks):
        return
    yield ProbeTrial("unknown task", partial(_unknown_task, context))
    if identity.era is Era.MODERN:
        yield ProbeTrial("tasks without the extension", partial(_without_the_extension, context))
        return
    # Only read-only tools are called, whatever --tools says: a server that does not refuse would run them.
    readers = [each for each in context.catalog.named(ListKind.TOOLS).values() if is_read_only(each)]
    for support, more, how in _AGAINST_TASK_SUPPORT:
        for tool in (each for each in readers if task_support(each) == support):
            if isinstance(arguments := arguments_for(context, tool), dict):
                params = {"name": tool["name"], "arguments": arguments} | more
                label = f"a call {how}, where taskSupport is {support},"
                yield ProbeTrial(f"call {tool['name']} {how}", partial(_call, context, params, label))
                break  # one handler serves them all


def _params_for(method: str) -> JsonObject:
    return _UNKNOWN_TASK | ({"inputResponses": {}} if method == "tasks/update" else {})


async def _unknown_task(context: ProbeContext) -> None:
    peer, identity = await context.prepare(), (await context.client()).identity

    async def ask(method: str, params: JsonObject, intent: Intent, label: str) -> None:
        await context.observe(peer, start_task_request(peer, method, params, intent, label), SHORT_GRACE)

    methods = ["tasks/get", "tasks/update" if peer.is_modern else "tasks/result"]
    for method in methods + ["tasks/cancel"] * identity.cancels_tasks:
        await ask(method, _params_for(method), Intent.UNKNOWN_TASK, f"{method} for an unknown task")
    if identity.lists_tasks:
        await ask(
            "tasks/list", {"cursor": "mcprig?"}, Intent.UNKNOWN_TASK, "tasks/list with a made-up cursor"
        )
    for method, params in (("tasks/result", _UNKNOWN_TASK), ("tasks/list", {})) if peer.is_modern else ():
        await ask(method, params, Intent.REMOVED_TASK_METHOD, f"{method}, which the extension does not have,")


async def _without_the_extension(context: ProbeContext) -> None:
    peer, intent = await context.prepare(), Intent.UNDECLARED_TASKS
    for method in EXTENSION_METHODS:
        label = f"{method} from a client without the extension"
        await context.observe(
            peer, peer.start(method, _params_for(method), intent=intent, label=label), SHORT_GRACE
        )
    wanted = {"notifications": {"taskIds": [_UNKNOWN_TASK["taskId"]]}}
    label = "a subscription to a task from a client without the extension"
    listen = peer.start("subscriptions/listen", wanted, intent=intent, label=label)
    listen.on_abandon = None if peer.is_http else peer.cancel

    def end_if_acknowledged(frame: Frame) -> None:
        if frame.method == ACKNOWLEDGED:
            peer.connection.settle(listen, NoResponseReason.CANCELLED)

    peer.listeners.append(end_if_acknowledged)
    try:
        await peer.connection.wait(listen, SHORT_GRACE)
    finally:
        peer.listeners.remove(end_if_acknowledged)


async def _call(context: ProbeContext, params: JsonObject, label: str) -> None:
    peer, identity = await context.prepare(), (await context.client()).identity
    await context.session.before_call()
    pending = peer.start("tools/call", params, intent=Intent.AGAINST_TASK_SUPPORT, label=label)
    task_id = created_task((await context.observe(peer, pending, SHORT_GRACE)).result).get("taskId")
    if task_id and identity.cancels_tasks:
        cancel = start_task_request(peer, "tasks/cancel", {"taskId": task_id}, Intent.TASK_ABANDONED)
        await peer.connection.wait(cancel, SHORT_GRACE)
