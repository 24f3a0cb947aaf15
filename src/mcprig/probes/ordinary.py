"""Probes that use the server as a correct host would."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

from mcprig.core.catalog import ListKind, is_read_only, required_arguments
from mcprig.core.evidence import Exchange, Intent
from mcprig.core.jsonvalue import JsonObject, as_object, compact, objects_in
from mcprig.core.protocol import LEGACY, META_LOG_LEVEL, since
from mcprig.core.target import TransportKind
from mcprig.probes.context import BRIEF, ProbeContext
from mcprig.probes.probe import NotApplicable, ProbeTrial, probe, probe_each
from mcprig.rules.liveness import FAIR_EXIT_PATIENCE
from mcprig.schemas.examples import example_for, text_for
from mcprig.wire.errors import ErrorResponse, NoAnswer

MOST_RESOURCES = 100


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
    wanted: JsonObject = {}
    if client.peer.is_modern:
        changing = (
            name for name in ("tools", "prompts", "resources") if identity.supports(name, "listChanged")
        )
        wanted = {f"{name}ListChanged": True for name in changing}
    uris = list(islice(context.catalog.named(ListKind.RESOURCES), 1))
    if uris and identity.supports("resources", "subscribe"):
        wanted["resourceSubscriptions"] = uris
    if not wanted:
        raise NotApplicable("the server declares nothing to subscribe to")
    try:
        subscription = await client.subscribe(wanted)
        await context.heartbeat.send(await context.prepare())  # time for what should not come
        await subscription.close()
    except ErrorResponse:
        return  # the rules judge it


@probe("logging")
async def logging(context: ProbeContext) -> None:
    if not (await context.client()).identity.declares("logging"):
        raise NotApplicable("the server does not declare logging")
    peer = await context.prepare()
    label = 'the log level "info"'
    if peer.is_modern:
        params = {"_meta": {META_LOG_LEVEL: "info"}}
        pending = peer.start("server/discover", params, intent=Intent.LOG_LEVEL, label=label)
    else:
        pending = peer.start("logging/setLevel", {"level": "info"}, intent=Intent.LOG_LEVEL, label=label)
    await context.provoke(peer, pending, BRIEF)


def arguments_for(context: ProbeContext, tool: JsonObject) -> JsonObject | str:
    """Valid arguments for a tool that may run, or else the reason to skip it."""
    if refusal := context.settings.tools.refusal(tool):
        return refusal
    if as_object(tool.get("execution")).get("taskSupport") == "required":
        return "it runs only as a task"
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
            work = partial(use, context, "tools/call", {"name": name, "arguments": arguments})
            yield ProbeTrial(
                f"call {name}", work, ("call", name, "--args", compact(arguments)), is_read_only(tool)
            )


@probe_each("resources")
def resources(context: ProbeContext) -> Iterator[ProbeTrial]:
    for uri in islice(context.catalog.named(ListKind.RESOURCES), MOST_RESOURCES):
        yield ProbeTrial(f"read {uri}", partial(use, context, "resources/read", {"uri": uri}))


@probe_each("prompts")
def prompts(context: ProbeContext) -> Iterator[ProbeTrial]:
    for name, prompt in context.catalog.named(ListKind.PROMPTS).items():
        arguments = {argument: text_for(argument) for argument in required_arguments(prompt)}
        work = partial(use, context, "prompts/get", {"name": name, "arguments": arguments})
        yield ProbeTrial(f"prompt {name}", work, ("prompt", name, "--args", compact(arguments)))


@probe("completion", since("2025-03-26"), needs_lists=True)
async def completion(context: ProbeContext) -> None:
    client = await context.client()
    params = next(_completable(context), None)
    if params is None or not client.identity.declares("completions"):
        raise NotApplicable("the server declares no completions, or has nothing to complete")
    await client.exchange("completion/complete", params)


def _completable(context: ProbeContext) -> Iterator[JsonObject]:
    for name, prompt in context.catalog.named(ListKind.PROMPTS).items():
        for argument in objects_in(prompt.get("arguments")):
            yield {
                "ref": {"type": "ref/prompt", "name": name},
                "argument": {"name": argument.get("name"), "value": ""},
            }
    for template in context.catalog.named(ListKind.TEMPLATES):
        for variable in re.findall(r"\{\W?(\w+)", template):
            yield {
                "ref": {"type": "ref/resource", "uri": template},
                "argument": {"name": variable, "value": ""},
            }


@probe("shutdown", transports=(TransportKind.STDIO,))
async def shutdown(context: ProbeContext) -> None:
    await context.client()
    await context.session.close(FAIR_EXIT_PATIENCE)


async def skip(reason: str) -> None:
    raise NotApplicable(reason)


async def use(context: ProbeContext, method: str, params: JsonObject) -> str | None:
    peer = await context.prepare()
    if method == "tools/call":
        await context.session.before_call()
    exchange = await (await context.client()).exchange(method, params)
    await context.confirm_alive(peer)
    return _remark(exchange)


def _remark(exchange: Exchange) -> str | None:
    return None if exchange.succeeded else f"it got {exchange.outcome}, so no successful result was checked"
