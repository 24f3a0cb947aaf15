"""Has other clients of an HTTP server ask for a task that the user's client has started."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import takewhile

from mcprig.core.catalog import ListKind, is_read_only
from mcprig.core.evidence import Exchange, TaskShown
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import objects_in
from mcprig.core.plan import ProbeCase
from mcprig.core.target import Endpoint
from mcprig.probes.access import AccessClients, has_credentials, is_same_user
from mcprig.probes.context import SHORT_GRACE, NotApplicable, ProbeContext
from mcprig.probes.probe import ProbeTrial, probe_each
from mcprig.probes.tasks import ended_task, first_tasks, list_tasks
from mcprig.rules.auth import is_denied
from mcprig.wire.client import McpClient
from mcprig.wire.credentials import as_other_user, without_credentials
from mcprig.wire.errors import CannotOpen
from mcprig.wire.tasks import start_task_request

TASK_ACCESS = "task-access"


@probe_each(TASK_ACCESS)
def task_access(context: ProbeContext) -> Iterator[ProbeTrial]:
    identity = context.session.identity
    if not (identity and identity.runs_tasks and isinstance(context.session.target, Endpoint)):
        return
    if not any(case == ProbeCase("tasks") for each in context.plan.sessions for case in each.cases):
        yield from takewhile(lambda _: not context.ended_tasks, first_tasks(context))
    yield ProbeTrial("another client's task", partial(_ask_as_others, context))


async def _ask_as_others(context: ProbeContext) -> str:
    client, endpoint = await context.client(), await context.session.running_target()
    assert isinstance(endpoint, Endpoint)
    call, clients = ended_task(context, client.peer), AccessClients(context, endpoint)
    record, era = context.session.recorder.add, client.identity.era
    try:
        if not has_credentials(endpoint):
            if not client.identity.lists_tasks:
                raise NotApplicable("with no token and no tasks/list, only its id keeps a task from others")
            async with clients.connected(endpoint, era) as other:
                for exchange in await _lists_with(other, call):
                    record(TaskShown(exchange, "another session", has_other_credentials=False))
            return "tried from another session"
        with suppress(CannotOpen):  # as it should be
            async with clients.connected(without_credentials(endpoint), era) as other:
                shown = await _answers_with(other, call)
                if shown and await _needs_a_token(clients, other, call):
                    record(TaskShown(shown[0], "a client with no token", has_other_credentials=True))
        if endpoint.other_user is None:
            return "tried with no token. With --other-bearer-env, another user is tried too"
        words = f"the token of {endpoint.other_user.variable}"
        if await is_same_user(endpoint, endpoint.other_user.token):
            raise NotApplicable(f"{words} is of the same user as yours")
        async with clients.connected(as_other_user(endpoint, endpoint.other_user.token), era) as other:
            for exchange in await _answers_with(other, call):
                record(TaskShown(exchange, f"a client with {words}", has_other_credentials=True))
        return f"tried with no token, and with {words}"
    except CannotOpen as error:
        raise NotApplicable(f"no second client could connect: {error}") from None
    finally:
        clients.keep_traffic()


async def _lists_with(other: McpClient, call: Exchange) -> list[Exchange]:
    """The pages of the other client's list that have the task."""
    pages = await list_tasks(other.peer, Intent.OTHERS_TASK) if other.identity.lists_tasks else []
    task_id = (call.task or {}).get("taskId")
    return [
        page
        for page in pages
        if any(each.get("taskId") == task_id for each in objects_in((page.result or {}).get("tasks")))
    ]


async def _answers_with(other: McpClient, call: Exchange) -> list[Exchange]:
    """The answers to the other client that show the task or its result."""
    task, shown = {"taskId": (call.task or {}).get("taskId")}, []
    for method in ("tasks/get",) if other.peer.is_modern else ("tasks/get", "tasks/result"):
        pending = start_task_request(other.peer, method, task, Intent.OTHERS_TASK)
        if (exchange := await other.connection.wait(pending, SHORT_GRACE)).succeeded:
            shown.append(exchange)
    return shown + await _lists_with(other, call)


async def _needs_a_token(clients: AccessClients, anonymous: McpClient, call: Exchange) -> bool:
    """A server that would run the tool for anyone has no users to keep apart."""
    if not is_read_only(clients.context.catalog.named(ListKind.TOOLS).get(call.subject or "", {})):
        return False
    await clients.context.session.before_call()
    params = {"name": call.subject, "arguments": call.params.get("arguments")}
    return is_denied(await anonymous.connection.wait(anonymous.start_call(params, Intent.ANONYMOUS)))
