"""Sends the request of one step, after the checks that keep it from passing for the wrong reason."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from mcprig.core.catalog import ListKind
from mcprig.core.evidence import Exchange, Frame, ListEnd
from mcprig.core.jsonvalue import JsonObject, as_words
from mcprig.core.protocol import ErrorCode
from mcprig.core.record import NO_CALL, SEVERAL_CALLS
from mcprig.core.steps import ErrorMatch, Step, WorkbenchStep, request_of, task_mode_of
from mcprig.core.tasks import TaskMode
from mcprig.core.upstream_evidence import OutboundRecord, UpstreamRequest
from mcprig.engine.failures import StepFailure
from mcprig.engine.server_session import ServerSession
from mcprig.matchers import Observed
from mcprig.rules.steps import CAPABILITY_DECLARED
from mcprig.wire.client import McpClient
from mcprig.wire.connection import call_collector
from mcprig.wire.errors import ListIncomplete, NoAnswer

_CAPABILITIES = ("tools", "resources", "prompts", "completions")


async def prepare_request(step: Step, session: ServerSession) -> McpClient:
    """Raises `StepFailure` for a tool or a capability that the server lacks, or a call that may not run."""
    client = await session.client()
    if step.call is not None or step.request == "tools/call":
        name = as_words((request_of(step)[1] or {}).get("name") if step.call is None else step.call)
        if step.call is None or step.unlisted:
            await session.ensure_listed(ListKind.TOOLS)  # the rules need the schemas
        else:
            await session.tool(name)
        session.require_allowed(name)
        if step.task and (problem := why_no_task(client, name, task_mode_of(step))):
            fix = "Declare it in the server, or take `task` out."
            raise StepFailure.of(CAPABILITY_DECLARED, problem, name, fix=fix)
        await session.before_call(name)
    if type(step) is WorkbenchStep or (step.call is None and step.request is None):
        _require_capability(client, request_of(step)[0])
    return client


async def send_request(
    step: Step, client: McpClient, timeout: float | None, *, asks_progress: bool
) -> tuple[Exchange, Observed]:
    """Raises `WireError` if neither a result nor an error comes."""
    method, params = request_of(step)
    if step.listing is None:
        exchange = await client.exchange(
            method,
            params,
            timeout=timeout,
            asks_progress=asks_progress,
            is_verbatim=step.request is not None or _expects_a_missing_capability(step),
            task=task_mode_of(step) if step.task else None,
        )
        result = exchange.result
    else:
        listing = await client.listing(kind := ListKind[step.listing.upper()], timeout=timeout)
        exchange = listing.pages[-1]
        if exchange.result is not None and listing.end is not ListEnd.COMPLETE:
            raise ListIncomplete(f"{method} never reaches its last page", exchange)
        result = None if exchange.result is None else {kind.field: listing.items}
    if result is None and exchange.error is None:
        raise NoAnswer(exchange)
    error = exchange.error if result is None else None
    observed = Observed(method, result, error, exchange.duration, (), step.request is not None)
    observed.task_status = exchange.task_status
    return exchange, observed


def _expects_a_missing_capability(step: Step) -> bool:
    """Such a step tests the refusal of a plain call, so the call is not sent again as a task."""
    if step.task or not step.expect or step.expect.task:
        return False
    return isinstance(error := step.expect.error, ErrorMatch) and error.code == ErrorCode.MISSING_CAPABILITY


def why_no_task(client: McpClient, tool: str, mode: TaskMode) -> str | None:
    """A client may ask only for what the server has declared."""
    identity = client.identity
    if not identity.runs_tasks:
        return f"the server declares no tasks in {identity.protocol}, so {tool} was not called"
    if not identity.may_run_as_task(client.catalog.named(ListKind.TOOLS).get(tool, {})):
        return f"{tool} declares no taskSupport, so it was not called as a task"
    if mode is TaskMode.CANCEL and not identity.cancels_tasks:
        return f"the server does not declare tasks.cancel, so {tool} was not called"
    return None


@contextmanager
def own_notifications(client: McpClient, arrived: asyncio.Event | None = None) -> Iterator[list[JsonObject]]:
    """Collects the notifications that come within the block, but for those of other tasks' calls."""
    received: list[JsonObject] = []
    calls = set() if (outer := call_collector.get()) is None else outer

    def collect(frame: Frame) -> None:
        if frame.call in calls or frame.call in (NO_CALL, SEVERAL_CALLS):
            received.append(frame.message)
            if arrived:
                arrived.set()

    token = call_collector.set(calls)
    client.peer.listeners.append(collect)
    try:
        yield received
    finally:
        client.peer.listeners.remove(collect)
        call_collector.reset(token)


@contextmanager
def own_requests(
    sessions: Iterable[ServerSession], arrived: asyncio.Event | None = None, *, of_any_call: bool = False
) -> Iterator[list[UpstreamRequest]]:
    """Collects what the servers send to their APIs within the block, but not for other tasks' calls."""
    made: list[UpstreamRequest] = []
    calls = set() if (outer := call_collector.get()) is None else outer

    def collect(record: OutboundRecord) -> None:
        is_own = (
            record.call in calls or record.call == SEVERAL_CALLS or (record.call == NO_CALL and bool(calls))
        )
        if isinstance(record, UpstreamRequest) and (record.is_of_a_call if of_any_call else is_own):
            made.append(record)
            if arrived:
                arrived.set()

    with ExitStack() as stack:
        stack.callback(call_collector.reset, call_collector.set(calls))
        for session in sessions:
            if session.stand_in:
                stack.enter_context(session.stand_in.watching(collect))
        yield made


def _require_capability(client: McpClient, method: str) -> None:
    """Otherwise a test that expects an error would pass on a server that lacks the whole feature."""
    capability = method.partition("/")[0]
    if capability == "completion" and client.identity.protocol >= "2025-03-26":
        capability = "completions"
    if capability in _CAPABILITIES and not client.identity.declares(capability):
        message = f"the server does not declare {capability}, so {method} was not sent"
        fix = f"Declare {capability} in the server, or take the test out."
        raise StepFailure.of(CAPABILITY_DECLARED, message, fix=fix)
