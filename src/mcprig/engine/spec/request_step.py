"""Carries out one step of a test against a server, and judges what came back."""

import asyncio
from contextlib import suppress
from typing import Any

from msgspec import UNSET, to_builtins

from mcprig.core.catalog import ListKind, no_such_tool
from mcprig.core.evidence import AssertionResults, Exchange, Frame, Intent, ListEnd
from mcprig.core.finding import Blame
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, as_words
from mcprig.core.protocol import CHANGE_FILTERS
from mcprig.core.regexes import CannotMatch, sharing_one_limit
from mcprig.core.steps import SUCCESS, Expect, Step, WorkbenchStep, request_of
from mcprig.core.text import quote
from mcprig.engine.failures import StepFailure, StepProblem
from mcprig.engine.server_session import ServerSession
from mcprig.matchers import Mismatch, Observed, match
from mcprig.matchers.activity import full_method, notifications
from mcprig.matchers.paths import pick
from mcprig.store.snapshots import Snapshots
from mcprig.wire.client import McpClient
from mcprig.wire.errors import ListIncomplete, NoAnswer

_LATE_NOTIFICATIONS = 1.0  # a server may notify just after it has answered
_LISTS = {kind.method: kind for kind in ListKind}
_CAPABILITIES = ("tools", "resources", "prompts")
_SETTLING = 0.05  # for notifications that should not come, or not again


async def run_request(
    step: Step, link: ServerSession, timeout: float | None, snapshots: Snapshots, saved: JsonObject
) -> Observed:
    """Raises `StepFailure` if the step misses what it expects, and `WireError` if it gets no answer."""
    client = await link.client()
    method, params = request_of(step)
    is_raw = step.request is not None
    if method == "tools/call":
        if step.call not in link.catalog.named(ListKind.TOOLS):
            await _require_tool(client, None if is_raw or step.unlisted else step.call)
        require_allowed(link, tool := as_words((params or {}).get("name")))
        await link.pace(tool)
    if type(step) is WorkbenchStep or not (is_raw or step.call):
        _require_capability(client, method)
    expect = step.expect or SUCCESS
    if expect.notifications is UNSET and expect.progress is UNSET:
        exchange, result = await _send(client, step, method, params, timeout, False)
        observed = Observed(
            method,
            result,
            None if result is not None else exchange.error,
            exchange.duration,
            (),
            is_raw,
            snapshots,
        )
    else:
        exchange, observed = await _listening(client, step, method, params, timeout, expect)
        observed.baselines = snapshots
    if observed.result is None and observed.error is None:
        raise NoAnswer(exchange)
    if type(step) is WorkbenchStep:
        _judge_workbench(step, observed, exchange, link, snapshots)
    else:
        check_and_save(step, observed, saved, exchange)
    return observed


def check_and_save(
    step: Step, observed: Observed, saved: JsonObject, exchange: Exchange | None = None
) -> None:
    """Hold what was observed against the step's expectations, and save what it asks for."""
    if mismatches := match(step.expect or SUCCESS, observed):
        subject, request = (exchange.subject, exchange.request_excerpt()) if exchange else (None, None)
        problems = [
            StepProblem(
                f"expect-{str(each.place[0]).replace('_', '-')}", each, subject, each.blame, request=request
            )
            for each in mismatches
        ]
        raise StepFailure(problems).at(("expect",))
    if step.save:
        _save(step.save, observed, saved, exchange)


@sharing_one_limit()
def _save(paths: dict[str, str], observed: Observed, saved: JsonObject, exchange: Exchange | None) -> None:
    for name, path in paths.items():
        data = observed.data
        try:
            saved[name] = value = pick(path, observed.text if data is UNSET else data)
        except CannotMatch as error:
            raise StepFailure.one("expect-save", error.message, error.fix, Blame.TEST).at(
                ("save", name)
            ) from None
        if value is UNSET:
            message = f"{path} matches nothing in {quote(observed.text if data is UNSET else data, 300)}"
            fix = "Correct the path. It starts at structuredContent, or else at the text read as JSON."
            raise StepFailure.one(
                "expect-save", message, fix, Blame.SERVER, exchange.subject if exchange else None
            ).at(("save", name))


async def _send(
    client: McpClient,
    step: Step,
    method: str,
    params: JsonObject | None,
    timeout: float | None,
    asks_progress: bool,
) -> tuple[Exchange, JsonObject | None]:
    if step.listing is None:
        exchange = await client.exchange(method, params, timeout=timeout, asks_progress=asks_progress)
        return exchange, exchange.result
    kind = _LISTS[method]
    listing = await client.listing(kind, timeout=timeout)
    last = listing.pages[-1]
    if last.result is not None and listing.end is not ListEnd.COMPLETE:
        raise ListIncomplete(f"{method} never reaches its last page", last)
    return last, None if last.result is None else {kind.field: listing.items}


async def _listening(
    client: McpClient,
    step: Step,
    method: str,
    params: JsonObject | None,
    timeout: float | None,
    expect: Expect,
) -> tuple[Exchange, Observed]:
    """Ask for the notifications that the step expects, as a host would, and collect them."""
    wanted = expect.notifications or []
    changes: JsonObject = {}
    for each in wanted:
        member = CHANGE_FILTERS.get(full_method(each.method))
        if member == "resourceSubscriptions":
            uris = [each.params["uri"]] if "uri" in each.params else list(await _resources(client))
            changes[member] = [*changes.get(member, ()), *uris]
        elif member:
            changes[member] = True
        elif full_method(each.method) == "notifications/message" and client.identity.declares("logging"):
            await client.set_log_level("debug")
    subscription = await client.subscribe(changes) if changes else None
    heard: list[JsonObject] = []
    arrived = asyncio.Event()

    def hear(frame: Frame) -> None:
        heard.append(frame.message)
        arrived.set()

    client.peer.listeners.append(hear)
    try:
        exchange, result = await _send(client, step, method, params, timeout, True)
        observed = Observed(
            method, result, exchange.error, exchange.duration, heard, step.request is not None
        )
        deadline = asyncio.get_running_loop().time() + _LATE_NOTIFICATIONS
        while (
            any(notifications(wanted, observed))
            and (left := deadline - asyncio.get_running_loop().time()) > 0
        ):
            arrived.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(arrived.wait(), left)
        if any(each.count is not None for each in wanted):
            await asyncio.sleep(_SETTLING)
    finally:
        client.peer.listeners.remove(hear)
    if subscription:
        await subscription.close()
    return exchange, observed


async def _resources(client: McpClient) -> dict[str, JsonObject]:
    await client.listing(ListKind.RESOURCES, Intent.SURVEY)
    return client.catalog.named(ListKind.RESOURCES)


async def _require_tool(client: McpClient, name: str | None) -> None:
    """List the tools, for their schemas. A tool that is not there may have come since the last time."""
    if client.identity.declares("tools") and (name or not client.catalog.has_listed(ListKind.TOOLS)):
        last = (await client.listing(ListKind.TOOLS, Intent.SURVEY)).pages[-1]
        if last.response is None:
            raise NoAnswer(last)
        if name and last.result is None:
            fix = "Repair tools/list. `mcprig check` says more."
            raise StepFailure.one("tool-listed", f"tools/list got {last.outcome}", fix, Blame.SERVER)
    tools = client.catalog.named(ListKind.TOOLS)
    if name is not None and as_words(name) not in tools:
        fix = "Correct the name. To call a tool that is not listed, add `unlisted: true` to the step."
        raise StepFailure.one(
            "tool-listed", no_such_tool(as_words(name), tools), fix, Blame.TEST, as_words(name)
        ).at(("call",))


def require_allowed(link: ServerSession, tool: str) -> None:
    if refusal := link.refusal(tool):
        fix = "Leave this test out, or allow the tool on data that you can lose."
        raise StepFailure.one(
            "tool-allowed", f"{tool} was not called: it is {refusal}", fix, Blame.EVIDENCE, tool
        )


def _require_capability(client: McpClient, method: str) -> None:
    """Otherwise a test that expects an error would pass on a server that lacks the whole feature."""
    capability = method.partition("/")[0]
    if capability == "completion" and client.identity.protocol >= "2025-03-26":
        capability = "completions"
    if capability in (*_CAPABILITIES, "completions") and not client.identity.declares(capability):
        fix = f"Declare {capability} in the server, or take the test out."
        raise StepFailure.one(
            "capability-declared",
            f"the server does not declare {capability}, so {method} was not sent",
            fix,
            Blame.TEST,
        )


def _judge_workbench(
    step: WorkbenchStep, observed: Observed, exchange: Exchange, link: ServerSession, snapshots: Snapshots
) -> None:
    from mcprig.matchers.workbench import AssertedCall, AssertionUndecided, judge_assertions

    tool = (
        link.catalog.named(ListKind.TOOLS).get(as_text(exchange.params.get("name")), {})
        if observed.method == "tools/call"
        else {}
    )
    waiting = dict(snapshots.unsaved)
    failures = judge_assertions(
        step.assertions, AssertedCall(observed, as_object(tool.get("outputSchema")) or None)
    )
    details: list[Any] = to_builtins(failures)
    link.recorder.add(AssertionResults(details, exchange))
    problems = [
        StepProblem(
            "expect-assertion",
            Mismatch(
                f"{each.get('label') or each['kind']}: {failed.message}", failed.diff, ("assert", index)
            ),
            blame=Blame.TEST if isinstance(failed, AssertionUndecided) else Blame.SERVER,
        )
        for index, (each, failed) in enumerate(zip(step.assertions, failures, strict=True))
        if failed
    ]
    if observed.error is not None and not step.assertions:
        problems.append(
            StepProblem("expect-error", Mismatch(f"{observed.method} got {exchange.outcome}", place=("act",)))
        )
    for problem in problems:
        problem.subject, problem.request = exchange.subject, exchange.request_excerpt()
    if problems:
        snapshots.unsaved = waiting  # a wrong result is no baseline
        raise StepFailure(problems)
