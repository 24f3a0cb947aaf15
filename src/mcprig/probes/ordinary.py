"""Probes that use the server as a correct host would."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from urllib.parse import quote

from mcprig.core.catalog import ListKind, is_read_only, required_arguments
from mcprig.core.evidence import NoResponseReason, SampleRequest
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject, compact, objects_in
from mcprig.core.protocol import LEGACY, META_LOG_LEVEL, SUBJECT_PARAM, since
from mcprig.core.target import TransportKind
from mcprig.core.tasks import TaskMode
from mcprig.probes.context import SHORT_GRACE, NotApplicable, ProbeContext
from mcprig.probes.probe import ProbeTrial, probe, probe_each
from mcprig.probes.watch import CallWatch
from mcprig.rules.liveness import FAIR_EXIT_GRACE
from mcprig.schemas.examples import example_for, text_for
from mcprig.schemas.validate import fits_format
from mcprig.wire.errors import ErrorResponse, NoAnswer, WireError

MAX_RESOURCES = 100
# When a cheap request is sent beside a call that `slow-call` will not repeat, in seconds from its start.
_WATCH_OF_AN_ONLY_CALL = (0.1, 0.2, 0.5, 1.0, 2.0, 4.0, 8.0)
_WATCH_OF_A_LONG_CALL = (3.0, 3.2, 3.4, 6.0, 12.0)


@probe("open")
async def open_connection(context: ProbeContext) -> None:
    await context.client()


@probe("ping", LEGACY)
async def ping(context: ProbeContext) -> None:
    await context.ping(await context.client())


@probe("lists")
async def lists(context: ProbeContext) -> None:
    client = await context.client()
    kinds = [kind for kind in ListKind if client.identity.declares(kind.capability)]
    if not kinds:
        raise NotApplicable("the server declares no tools, resources or prompts")
    for kind in kinds:
        page = (await client.listing(kind)).pages[-1]
        if page.response is None:
            raise NoAnswer(page)


@probe("subscriptions", needs_lists=True)
async def subscriptions(context: ProbeContext) -> None:
    client = await context.client()
    identity = client.identity
    filters: JsonObject = {}
    if client.peer.is_modern:
        names = ("tools", "prompts", "resources")
        filters = {f"{name}ListChanged": True for name in names if identity.supports(name, "listChanged")}
    uris = list(islice(context.catalog.named(ListKind.RESOURCES), 1))
    if uris and identity.supports("resources", "subscribe"):
        filters["resourceSubscriptions"] = uris
    if not filters:
        raise NotApplicable("the server declares nothing to subscribe to")
    try:
        subscription = await client.subscribe(filters)
        await context.heartbeat.send(await context.prepare())  # gives unwanted notifications time to arrive
        await subscription.close()
    except ErrorResponse:
        return  # the rules judge it


@probe("logging")
async def logging(context: ProbeContext) -> None:
    await try_log_level(context, "info", Intent.LOG_LEVEL, SHORT_GRACE)


async def try_log_level(context: ProbeContext, level: str, intent: Intent, grace: float) -> None:
    if not (await context.client()).identity.declares("logging"):
        raise NotApplicable("the server does not declare logging")
    peer = await context.prepare()
    params: JsonObject = {"_meta": {META_LOG_LEVEL: level}} if peer.is_modern else {"level": level}
    method = "server/discover" if peer.is_modern else "logging/setLevel"
    pending = peer.start(method, params, intent=intent, label=f'the log level "{level}"')
    await context.observe(peer, pending, grace)


def arguments_for(context: ProbeContext, tool: JsonObject) -> JsonObject | str:
    """Valid arguments for a tool that may run, or else the reason to skip it."""
    if refusal := context.why_not_called(tool):
        return refusal
    if not isinstance(tool.get("inputSchema"), dict) or (schema := context.input_schema(tool)).problem:
        return "its inputSchema cannot be used"
    example = example_for(schema)
    return "no valid arguments could be made from its inputSchema" if example is None else example


@probe_each("tools")
def tools(context: ProbeContext) -> Iterator[ProbeTrial]:
    for name, tool in context.catalog.named(ListKind.TOOLS).items():
        arguments = arguments_for(context, tool)
        if isinstance(arguments, str):
            yield ProbeTrial(f"call {name}", partial(skip, arguments))
        else:
            params = {"name": name, "arguments": arguments}
            times = _WATCH_OF_A_LONG_CALL if context.may_repeat(tool) else _WATCH_OF_AN_ONLY_CALL
            # The probe of tasks does not repeat such a call, so this one is its only chance.
            identity = context.session.identity
            as_task = identity and identity.may_run_as_task(tool) and not context.may_repeat(tool)
            task = TaskMode.RUN if as_task else None
            work = partial(send_ordinary, context, "tools/call", params, times, task)
            command = ("call", name, "--args", compact(arguments), *(["--task"] if task else []))
            yield ProbeTrial(f"call {name}", work, command, is_read_only(tool))


@probe_each("resources")
def resources(context: ProbeContext) -> Iterator[ProbeTrial]:
    for uri in islice(context.catalog.named(ListKind.RESOURCES), MAX_RESOURCES):
        yield ProbeTrial(f"read {uri}", partial(send_ordinary, context, "resources/read", {"uri": uri}))


@probe_each("templates")
def templates(context: ProbeContext) -> Iterator[ProbeTrial]:
    listed = context.catalog.named(ListKind.RESOURCES)
    for template in islice(context.catalog.named(ListKind.TEMPLATES), MAX_RESOURCES):
        if (uri := _example_uri(template)) not in listed and fits_format(uri, "uri"):
            work = partial(send_ordinary, context, "resources/read", {"uri": uri})
            yield ProbeTrial(f"read {template}", work, ("read", uri))


def _example_uri(template: str) -> str:
    """Leaves out the query and the fragment, which are optional."""
    required = re.sub(r"\{[?&#][^}]*\}", "", template)
    return re.sub(r"\{\+?([/.]?)([\w-]+)\*?\}", lambda part: part[1] + _example_value(part[2]), required)


def _example_value(variable: str) -> str:
    """An id of 1 suits a handler that takes a number as well as one that takes text."""
    is_id = re.search(r"(?:^|[_-])(?i:id)$|[a-z]I[dD]$", variable)
    return "1" if is_id else quote(text_for(variable), safe="")


def prompt_arguments(prompt: JsonObject) -> JsonObject:
    return {argument: text_for(argument) for argument in required_arguments(prompt)}


@probe_each("prompts")
def prompts(context: ProbeContext) -> Iterator[ProbeTrial]:
    for name, prompt in context.catalog.named(ListKind.PROMPTS).items():
        arguments = prompt_arguments(prompt)
        work = partial(send_ordinary, context, "prompts/get", {"name": name, "arguments": arguments})
        yield ProbeTrial(f"prompt {name}", work, ("prompt", name, "--args", compact(arguments)))


@probe("completion", since("2025-03-26"), needs_lists=True)
async def completion(context: ProbeContext) -> None:
    client = await context.client()
    params = next(_completion_params(context), None)
    if params is None or not client.identity.declares("completions"):
        raise NotApplicable("the server declares no completions, or has nothing to complete")
    await client.exchange("completion/complete", params)


def _completion_params(context: ProbeContext) -> Iterator[JsonObject]:
    for name, prompt in context.catalog.named(ListKind.PROMPTS).items():
        ref = {"type": "ref/prompt", "name": name}
        for argument in objects_in(prompt.get("arguments")):
            yield {"ref": ref, "argument": {"name": argument.get("name"), "value": ""}}
    for template in context.catalog.named(ListKind.TEMPLATES):
        ref = {"type": "ref/resource", "uri": template}
        for variable in re.findall(r"\{\W?(\w+)", template):
            yield {"ref": ref, "argument": {"name": variable, "value": ""}}


@probe("shutdown", transports=(TransportKind.STDIO,))
async def shutdown(context: ProbeContext) -> None:
    await context.client()
    await context.session.close(FAIR_EXIT_GRACE)


async def skip(reason: str) -> None:
    raise NotApplicable(reason)


async def send_ordinary(
    context: ProbeContext,
    method: str,
    params: JsonObject,
    watch_at: Sequence[float] = (),
    task: TaskMode | None = None,
) -> str | None:
    peer = await context.prepare()
    if method == "tools/call":
        await context.session.before_call()
    key = (method, params[SUBJECT_PARAM[method]])
    try:
        async with context.unless_api_holds_it_up(), CallWatch(context, peer, watch_at):
            exchange = await (await context.client()).exchange(method, params, task=task)
        await context.confirm_alive(peer)
    except WireError as error:
        context.first_exchanges.setdefault(key, error.exchange)
        if error.exchange.failure is NoResponseReason.STILL_WORKING:
            raise NotApplicable(error.exchange.detail) from None
        raise
    context.first_exchanges.setdefault(key, exchange)
    if exchange.task:
        context.ended_tasks.append(exchange)
    is_unlisted = method == "resources/read" and key[1] not in context.catalog.named(ListKind.RESOURCES)
    has_made_up_values = is_unlisted or bool(params.get("arguments"))
    context.session.recorder.add(SampleRequest(exchange, has_made_up_values, call=exchange.call))
    return None if exchange.succeeded else f"it got {exchange.outcome}, so no successful result was checked"
