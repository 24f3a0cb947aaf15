"""Probes that send well-formed requests which the server should refuse. Real hosts and models send these."""

from collections.abc import Iterator
from functools import partial

from mcprig.core.catalog import ListKind, is_read_only, required_arguments
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.protocol import META_CLIENT, META_VERSION, MODERN, UNKNOWN_REVISION
from mcprig.probes.context import SHORT_GRACE, NotApplicable, ProbeContext
from mcprig.probes.ordinary import arguments_for
from mcprig.probes.probe import ProbeTrial, probe, probe_each
from mcprig.schemas.arguments import invalid_variants

UNKNOWN_NAME = "mcprig_no_such_name"
_UNKNOWN_URI = "mcprig://no-such-resource"
_UNKNOWN_REQUESTS: dict[ListKind, tuple[str, JsonObject, str]] = {
    ListKind.TOOLS: ("tools/call", {"name": UNKNOWN_NAME, "arguments": {}}, "a call to an unknown tool"),
    ListKind.RESOURCES: ("resources/read", {"uri": _UNKNOWN_URI}, "reading an unknown resource"),
    ListKind.PROMPTS: ("prompts/get", {"name": UNKNOWN_NAME}, "getting an unknown prompt"),
}


@probe("negotiation")
async def negotiation(context: ProbeContext) -> None:
    """Opens the session: a legacy server can be offered a revision only once."""
    await context.client(offer_unknown=True)
    peer = await context.prepare()
    if peer.is_modern:
        meta, label = peer.meta | {META_VERSION: UNKNOWN_REVISION}, "a request for an unknown revision"
        pending = peer.start("server/discover", meta=meta, intent=Intent.UNKNOWN_REVISION, label=label)
        await context.observe(peer, pending, SHORT_GRACE)


@probe("undeclared-lists")
async def undeclared_lists(context: ProbeContext) -> None:
    peer, identity = await context.prepare(), (await context.client()).identity
    kinds = [kind for kind in _UNKNOWN_REQUESTS if not identity.declares(kind.capability)]
    if not kinds:
        raise NotApplicable("the server declares every list")
    for kind in kinds:
        label = f"{kind.method}, which it does not declare"
        pending = peer.start(kind.method, intent=Intent.UNDECLARED_LIST, label=label)
        await context.observe(peer, pending, SHORT_GRACE / 3)


@probe("ids")
async def ids(context: ProbeContext) -> None:
    peer = await context.prepare()
    for request_id, label in ((0, "a request with the id 0"), ("mcprig-1", "a request with a string id")):
        method = context.heartbeat.method(peer)
        pending = peer.start(method, request_id=request_id, intent=Intent.ODD_ID, label=label)
        await context.observe(peer, pending, SHORT_GRACE)


@probe("unknown-method")
async def unknown_method(context: ProbeContext) -> None:
    peer = await context.prepare()
    pending = peer.start("mcprig/no-such-method", {}, intent=Intent.UNKNOWN_METHOD, label="an unknown method")
    await context.observe(peer, pending, SHORT_GRACE)


@probe("notifications")
async def notifications(context: ProbeContext) -> None:
    peer = await context.prepare()
    if peer.is_modern_http:
        raise NotApplicable("clients of this revision send no notification over HTTP")
    notify = partial(peer.notify, intent=Intent.UNKNOWN_NOTIFICATION)
    await context.observe(peer, notify("notifications/mcprig/unknown", {}, label="an unknown notification"))
    params = {"requestId": 987654321}
    cancel = notify("notifications/cancelled", params, label="cancelling an unknown request")
    await context.observe(peer, cancel)


@probe("removed-methods", MODERN)
async def removed_methods(context: ProbeContext) -> None:
    peer = await context.prepare()
    for method, params in (("ping", {}), ("logging/setLevel", {"level": "info"})):
        await context.observe(peer, peer.start(method, params, intent=Intent.REMOVED_METHOD), SHORT_GRACE)


@probe("minimal-meta", MODERN)
async def minimal_meta(context: ProbeContext) -> None:
    peer = await context.prepare()
    meta = {key: value for key, value in peer.meta.items() if key != META_CLIENT}
    pending = peer.start(
        "server/discover", meta=meta, intent=Intent.MINIMAL_META, label="a request without clientInfo"
    )
    await context.observe(peer, pending, SHORT_GRACE)


@probe_each("unknown-names")
def unknown_names(context: ProbeContext) -> Iterator[ProbeTrial]:
    async def ask(method: str, params: JsonObject, label: str) -> None:
        peer = await context.prepare()
        if method == "tools/call":
            await context.session.before_call()
        await context.observe(peer, peer.start(method, params, intent=Intent.UNKNOWN_NAME, label=label))

    for kind, request in _UNKNOWN_REQUESTS.items():
        if context.catalog.has_listed(kind):
            yield ProbeTrial(f"unknown {kind.noun}", partial(ask, *request))


@probe_each("bad-arguments")
def bad_arguments(context: ProbeContext) -> Iterator[ProbeTrial]:
    async def send(method: str, name: str, variants: list[tuple[str, JsonObject]]) -> None:
        peer = await context.prepare()
        for label, arguments in variants:
            params = {"name": name, "arguments": arguments}
            if method == "tools/call":
                await context.session.before_call()
                pending = (await context.client()).start_call(params, Intent.BAD_ARGUMENTS, label)
            else:
                pending = peer.start(method, params, intent=Intent.BAD_ARGUMENTS, label=label)
            await context.observe(peer, pending)

    # Only read-only tools are called, whatever --tools says: a tool that does not validate would act on it.
    for name, tool in context.catalog.named(ListKind.TOOLS).items():
        valid = arguments_for(context, tool) if is_read_only(tool) else None
        if isinstance(valid, dict):
            variants = invalid_variants(context.input_schema(tool), valid)
            wrong = [(f"a call {how}", arguments) for how, arguments in variants]
            if wrong:
                yield ProbeTrial(f"bad arguments for {name}", partial(send, "tools/call", name, wrong))
    for name, prompt in context.catalog.named(ListKind.PROMPTS).items():
        if required_arguments(prompt):
            wrong = [("getting a prompt without its required arguments", {})]
            yield ProbeTrial(f"no arguments for {name}", partial(send, "prompts/get", name, wrong))
            break  # one handler serves them all


@probe("bad-cursor", needs_lists=True)
async def bad_cursor(context: ProbeContext) -> None:
    kind = next((kind for kind in ListKind if context.catalog.items(kind)), None)
    if kind is None:
        raise NotApplicable("the server lists nothing")
    peer = await context.prepare()
    label = f"{kind.method} with a made-up cursor"
    pending = peer.start(kind.method, {"cursor": "mcprig?"}, intent=Intent.BAD_CURSOR, label=label)
    await context.observe(peer, pending)
