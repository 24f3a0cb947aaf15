"""Runs a step that sends a request, and checks what came back against its expectations."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from msgspec import UNSET, to_builtins

from mcprig.core.catalog import ListKind
from mcprig.core.evidence import AssertionResults, Exchange
from mcprig.core.finding import Blame
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.protocol import CHANGE_FILTERS
from mcprig.core.regexes import CannotMatch, SharedTimeLimit
from mcprig.core.registry import REGISTRY
from mcprig.core.steps import SUCCESS, NotificationMatch, Step, WorkbenchStep, request_of
from mcprig.core.text import quote
from mcprig.engine.arguments import mistake_in
from mcprig.engine.expected_errors import expects_an_error, takes_any_error, unmeant_failure
from mcprig.engine.failures import StepFailure, StepProblem, problems_from
from mcprig.engine.requests import own_notifications, own_requests, prepare_request, send_request
from mcprig.engine.server_session import ServerSession
from mcprig.matchers import Observed, match
from mcprig.matchers.activity import full_method, notifications
from mcprig.matchers.paths import path_into_a_string, value_to_save
from mcprig.matchers.requests import as_request_match, requests
from mcprig.rules.error_texts import is_servers_failure
from mcprig.rules.steps import EXPECT_ASSERTION, EXPECT_SAVE
from mcprig.store.snapshots import Snapshots
from mcprig.wire.client import McpClient
from mcprig.wire.subscription import Subscription

_LATE_WAIT = 1.0  # a server may notify, or send a request, just after it has answered
_EXTRA_WAIT = 0.05  # for those that should not come, or not again


async def run_request(
    step: Step, session: ServerSession, timeout: float | None, snapshots: Snapshots, saved: JsonObject
) -> Observed:
    """Raises `StepFailure` if the step misses what it expects, and `WireError` if it gets no answer."""
    client, expect = await prepare_request(step, session), step.expect or SUCCESS
    with client.peer.answers.questions() as questions:
        if expect.requests is not UNSET:
            exchange, observed = await _send_and_watch(step, session, client, timeout)
        elif expect.notifications is UNSET and expect.progress is UNSET:
            exchange, observed = await send_request(step, client, timeout, asks_progress=False)
        else:
            exchange, observed = await _send_and_listen(
                step, session, client, timeout, expect.notifications or []
            )
    observed.baselines = snapshots
    try:
        if type(step) is WorkbenchStep:
            _check_assertions(step, observed, exchange, session, snapshots)
        elif takes_any_error(expect) and (unmeant := unmeant_failure(exchange, observed, session)):
            raise _failure(problems_from([unmeant]), exchange)
        else:
            check_and_save(step, observed, saved, exchange)
    except StepFailure as failure:
        if expects_an_error(step):
            raise
        if mistake := await mistake_in(step, exchange, observed, session, questions):
            mistake.take_blame_for(failure.findings)
        elif observed.error is not None or observed.is_tool_error:
            params = as_object(request_of(step)[1])
            arguments = params.get("arguments", {}) if "name" in params else params
            failure.shows_a_broken_server = is_servers_failure(observed.text, arguments)
        raise
    return observed


def check_and_save(
    step: Step, observed: Observed, saved: JsonObject, exchange: Exchange | None = None
) -> None:
    if mismatches := match(step.expect or SUCCESS, observed):
        raise _failure(problems_from(mismatches), exchange)
    if step.save:
        with SharedTimeLimit():
            _save(step.save, observed, saved, exchange.subject if exchange else None)


def _failure(problems: list[StepProblem], exchange: Exchange | None) -> StepFailure:
    for problem in problems:
        problem.finding.subject = exchange.subject if exchange else None
        problem.finding.request = exchange.request_excerpt() if exchange else None
    return StepFailure(problems)


def _save(paths: dict[str, str], observed: Observed, saved: JsonObject, subject: str | None) -> None:
    data = observed.text if observed.data is UNSET else observed.data
    for name, path in paths.items():
        try:
            saved[name] = value = value_to_save(path, data)
        except CannotMatch as error:
            failure = StepFailure.of(EXPECT_SAVE, error.message, fix=error.fix, blame=Blame.TEST)
            raise failure.at("save", name) from None
        if value is UNSET:
            failure = StepFailure.of(EXPECT_SAVE, f"{path} matches nothing in {quote(data, 300)}", subject)
            if slip := path_into_a_string(path, observed):
                failure = StepFailure.of(EXPECT_SAVE, slip.message, subject, fix=slip.fix, blame=slip.blame)
            raise failure.at("save", name)


async def _send_and_watch(
    step: Step, session: ServerSession, client: McpClient, timeout: float | None
) -> tuple[Exchange, Observed]:
    expect = step.expect or SUCCESS
    wanted = expect.requests or []
    with own_requests([session], arrived := asyncio.Event()) as made:
        exchange, observed = await _send_and_listen(
            step, session, client, timeout, expect.notifications or []
        )
        observed.requests = made if session.stand_in else None
        await _wait_while(lambda: bool(wanted) and any(requests(wanted, observed)), arrived)
        if not wanted or any(as_request_match(each).count is not UNSET for each in wanted):
            await asyncio.sleep(_EXTRA_WAIT)
    return exchange, observed


async def _wait_while(is_missing: Callable[[], bool], arrived: asyncio.Event) -> None:
    with suppress(TimeoutError, CannotMatch):
        async with asyncio.timeout(_LATE_WAIT):
            while is_missing():
                arrived.clear()
                await arrived.wait()


async def _send_and_listen(
    step: Step,
    session: ServerSession,
    client: McpClient,
    timeout: float | None,
    wanted: list[NotificationMatch],
) -> tuple[Exchange, Observed]:
    subscription = await _subscribe(session, client, wanted)
    with own_notifications(client, arrived := asyncio.Event()) as received:
        exchange, observed = await send_request(step, client, timeout, asks_progress=True)
        observed.notifications = received
        await _wait_while(lambda: any(notifications(wanted, observed)), arrived)
        if any(each.count is not UNSET for each in wanted):
            await asyncio.sleep(_EXTRA_WAIT)
    if subscription:
        await subscription.close()
    return exchange, observed


async def _subscribe(
    session: ServerSession, client: McpClient, wanted: list[NotificationMatch]
) -> Subscription | None:
    """Asks for the notifications that a step expects, as a host would."""
    filters: JsonObject = {}
    for notification in wanted:
        method = full_method(notification.method)
        if (name := CHANGE_FILTERS.get(method)) == "resourceSubscriptions":
            if "uri" in notification.params:
                filters.setdefault(name, []).append(notification.params["uri"])
            else:
                await session.ensure_listed(ListKind.RESOURCES, refresh=True)
                filters.setdefault(name, []).extend(session.catalog.named(ListKind.RESOURCES))
        elif name:
            filters[name] = True
        elif method == "notifications/message":
            await client.ask_for_logs("debug")
    return await client.subscribe(filters) if filters else None


def _check_assertions(
    step: WorkbenchStep, observed: Observed, exchange: Exchange, session: ServerSession, snapshots: Snapshots
) -> None:
    from mcprig.matchers.workbench import AssertedCall, AssertionUndecided, check_assertions

    tools = session.catalog.named(ListKind.TOOLS) if observed.method == "tools/call" else {}
    schema = as_object(tools.get(exchange.subject or "", {}).get("outputSchema")) or None
    unsaved = dict(snapshots.unsaved)
    failures = check_assertions(step.assertions, AssertedCall(observed, schema))
    session.recorder.add(AssertionResults(to_builtins(failures), exchange, call=exchange.call))
    problems = []
    for index, (assertion, failure) in enumerate(zip(step.assertions, failures, strict=True)):
        if failure:
            message = f"{assertion.get('label') or assertion['kind']}: {failure.message}"
            blame = Blame.TEST if isinstance(failure, AssertionUndecided) else None
            problems.append(
                StepProblem(
                    EXPECT_ASSERTION.finding(message, blame=blame, diff=failure.diff), ("assert", index)
                )
            )
    if observed.error is not None and not step.assertions:
        finding = REGISTRY.matchers["error"].rule.finding(f"{observed.method} got {exchange.outcome}")
        problems.append(StepProblem(finding, ("act",)))
    if problems:
        snapshots.unsaved = unsaved  # a wrong result is no baseline
        raise _failure(problems, exchange)
