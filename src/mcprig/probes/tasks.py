"""Probes that take tasks through their life, as a host would. A server that declares none gets no trial."""

import asyncio
from collections.abc import Iterator
from functools import partial
from itertools import islice

from mcprig.core.catalog import ListKind
from mcprig.core.evidence import Exchange, NoResponseReason
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject, compact
from mcprig.core.tasks import META_RELATED_TASK, TERMINAL, TaskMode, created_task
from mcprig.probes.context import SHORT_GRACE, NotApplicable, ProbeContext
from mcprig.probes.ordinary import arguments_for, send_ordinary
from mcprig.probes.probe import ProbeTrial, probe_each
from mcprig.probes.samples import LONGEST_REPEATED
from mcprig.probes.unknown import UNKNOWN_NAME
from mcprig.wire.errors import NoAnswer
from mcprig.wire.peer import Peer
from mcprig.wire.tasks import asking_for_a_task, start_task_request

_MAX_TOOLS = 25
_MAX_PAGES = 20
_AFTER_ITS_WORK = 0.1
_MAY_BE_IGNORED = 0.3  # seconds for an answer that the TypeScript SDK 1.x never gives


@probe_each("tasks")
def tasks(context: ProbeContext) -> Iterator[ProbeTrial]:
    if not (context.session.identity and context.session.identity.runs_tasks):
        return
    yield from islice(first_tasks(context), _MAX_TOOLS)
    yield ProbeTrial("ended task", partial(_use_ended_task, context))
    yield ProbeTrial("running task", partial(_use_running_task, context))


def first_tasks(context: ProbeContext) -> Iterator[ProbeTrial]:
    """Calls of the tools that may run as a task, and have not yet."""
    identity = context.session.identity
    for name, tool in context.catalog.named(ListKind.TOOLS).items():
        first = context.first_exchanges.get(("tools/call", name))
        if not (identity and identity.may_run_as_task(tool)) or (first and not _is_due(context, tool, first)):
            continue
        if isinstance(arguments := arguments_for(context, tool), dict):
            params = {"name": name, "arguments": arguments}
            work = partial(send_ordinary, context, "tools/call", params, task=TaskMode.RUN)
            command = ("call", name, "--args", compact(arguments), "--task")
            yield ProbeTrial(f"call {name} as a task", work, command, context.may_repeat(tool))


def _is_due(context: ProbeContext, tool: JsonObject, first: Exchange) -> bool:
    has_asked = first.task is not None or "task" in first.params
    return not has_asked and first.response is not None and context.may_repeat(tool)


def ended_task(context: ProbeContext, peer: Peer) -> Exchange:
    """The latest. One from an earlier connection may have gone with its process or its session."""
    own = [each for each in context.ended_tasks if each.connection == peer.connection.number]
    if not own:
        raise NotApplicable("no tool that may be called has run as a task to its end")
    return own[-1]


async def _ask(
    context: ProbeContext, peer: Peer, method: str, params: JsonObject, label: str = ""
) -> Exchange:
    return await context.observe(peer, start_task_request(peer, method, params, label=label), SHORT_GRACE)


async def _use_ended_task(context: ProbeContext) -> None:
    peer, identity = await context.prepare(), (await context.client()).identity
    task = {"taskId": (ended_task(context, peer).task or {}).get("taskId")}
    ask = partial(_ask, context, peer)
    if (await ask("tasks/get", task)).result is None:
        return
    if peer.is_modern:
        unasked = task | {"inputResponses": {UNKNOWN_NAME: {"action": "cancel"}}}
        await ask("tasks/update", unasked, "tasks/update with an answer to no question")
    else:
        misleading = task | {"_meta": {META_RELATED_TASK: {"taskId": UNKNOWN_NAME}}}
        label = "tasks/get with another task in _meta"
        pending = start_task_request(peer, "tasks/get", misleading, Intent.OTHER_TASK_IN_META, label)
        await context.observe(peer, pending, _MAY_BE_IGNORED)
        await ask("tasks/result", task)
    if identity.lists_tasks:
        await list_tasks(peer, Intent.TASK_STEP)
    if identity.cancels_tasks:
        await ask("tasks/cancel", task)
        await ask("tasks/get", task)


async def list_tasks(peer: Peer, intent: Intent) -> list[Exchange]:
    pages: list[Exchange] = []
    params: JsonObject = {}
    while len(pages) < _MAX_PAGES:
        pages.append(await peer.connection.wait(start_task_request(peer, "tasks/list", params, intent)))
        if not isinstance(cursor := (pages[-1].result or {}).get("nextCursor"), str):
            break
        params = {"cursor": cursor}
    return pages


def _slowest_task(context: ProbeContext) -> Exchange:
    """Of the calls that ran as a task and may be repeated, the likeliest to be caught running."""
    tools = context.catalog.named(ListKind.TOOLS)
    calls = (*context.ended_tasks, *context.first_exchanges.values())
    usable = [
        each
        for each in calls
        if each.task
        and each.failure in (None, NoResponseReason.STILL_WORKING)
        and context.may_repeat(tools.get(each.subject or "", {}))
    ]
    if not usable:
        raise NotApplicable("no tool that may be called twice has run as a task")
    return max(usable, key=lambda each: each.duration)


async def _use_running_task(context: ProbeContext) -> str:
    """Asks for the result too early, cancels the task, and looks again when its work would have ended."""
    peer, identity, usual = await context.prepare(), (await context.client()).identity, _slowest_task(context)
    is_short = usual.failure is None and usual.duration < LONGEST_REPEATED
    if not (identity.cancels_tasks or is_short):
        raise NotApplicable("its tasks are slow, and it does not declare tasks.cancel")
    await context.session.before_call()
    params = {key: value for key, value in usual.params.items() if key != "_meta"}
    created = await peer.connection.wait(peer.start("tools/call", asking_for_a_task(peer, params)))
    if created.response is None:
        raise NoAnswer(created)
    if not isinstance(task_id := created_task(created.result).get("taskId"), str):
        raise NotApplicable(f"this time {created.summary}")
    task, ask = {"taskId": task_id}, partial(_ask, context, peer)
    result = None if peer.is_modern else start_task_request(peer, "tasks/result", task)
    try:
        await context.heartbeat.send(peer)  # gives a result that comes too early the time to
        status = ((await ask("tasks/get", task)).result or {}).get("status")
    except asyncio.CancelledError:
        if identity.cancels_tasks:
            peer.wait_before_closing(start_task_request(peer, "tasks/cancel", task, Intent.TASK_ABANDONED))
        raise
    is_cancelled = identity.cancels_tasks and status not in TERMINAL
    if is_cancelled:
        await ask("tasks/cancel", task)
        await ask("tasks/get", task)
    if is_short and status not in TERMINAL:
        await asyncio.sleep(usual.duration + _AFTER_ITS_WORK)
        await ask("tasks/get", task)
    if result:
        peer.connection.settle(result, NoResponseReason.CANCELLED)
    if status in TERMINAL:
        raise NotApplicable(f"the task of {usual.subject} had ended before it could be cancelled")
    return f"tried with {usual.subject}{'' if is_cancelled else ', which cannot be cancelled'}"
