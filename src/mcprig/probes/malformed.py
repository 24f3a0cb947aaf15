"""Probes that send what no real host does. Whatever they bring about is at most a warning."""

from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.limits import MEGABYTE
from mcprig.core.protocol import META_CAPABILITIES, META_VERSION, MODERN
from mcprig.core.target import WITH_BYTES, TransportKind
from mcprig.probes.context import SHORT_GRACE, NotApplicable, ProbeContext
from mcprig.probes.ordinary import try_log_level
from mcprig.probes.probe import probe
from mcprig.wire import codec, headers
from mcprig.wire.peer import Peer
from mcprig.wire.transport import HttpOptions

_ANSWER_GRACE = SHORT_GRACE / 3  # the envelope is sound, so an answer should come


def _plain_request(context: ProbeContext, peer: Peer) -> JsonObject:
    params = {"params": {"_meta": peer.meta}} if peer.is_modern else {}
    method = context.heartbeat.method(peer)
    return {"jsonrpc": "2.0", "id": peer.connection.next_id(), "method": method, **params}


async def _send(
    context: ProbeContext,
    peer: Peer,
    payload: JsonObject | bytes,
    intent: Intent,
    label: str,
    awaited: int | None = None,
) -> None:
    mirrored = {headers.VERSION: peer.connection.revision, headers.METHOD: context.heartbeat.method(peer)}
    http = HttpOptions(headers=mirrored if peer.is_modern else {})
    ids = () if awaited is None else (awaited,)
    pending = peer.connection.send(payload, awaited=ids, intent=intent, label=label, http=http)
    await context.observe(peer, pending)


@probe("bad-log-level")
async def bad_log_level(context: ProbeContext) -> None:
    await try_log_level(context, "loud", Intent.BAD_LOG_LEVEL, _ANSWER_GRACE)


@probe("missing-meta", MODERN)
async def missing_meta(context: ProbeContext) -> None:
    peer = await context.prepare()
    for missing in (META_CAPABILITIES, META_VERSION):
        meta = {key: value for key, value in peer.meta.items() if key != missing}
        label = f"a request without {missing.rpartition('/')[2]}"
        pending = peer.start("server/discover", meta=meta, intent=Intent.MISSING_META, label=label)
        await context.observe(peer, pending, _ANSWER_GRACE)


@probe("missing-params")
async def missing_params(context: ProbeContext) -> None:
    if not (await context.client()).identity.declares("tools"):
        raise NotApplicable("the server declares no tools")
    peer = await context.prepare()
    pending = peer.start(
        "tools/call", {"arguments": {}}, intent=Intent.MISSING_PARAMS, label="tools/call with no name"
    )
    await context.observe(peer, pending, _ANSWER_GRACE)


@probe("batch", ("2025-03-26",), WITH_BYTES)
async def batch(context: ProbeContext) -> None:
    peer = await context.prepare()
    requests = [_plain_request(context, peer), _plain_request(context, peer)]
    ids = [request["id"] for request in requests]
    pending = peer.connection.send(
        requests, awaited=ids, intent=Intent.BATCH, label="a batch of two requests"
    )
    await context.observe(peer, pending)


@probe("invalid-requests", transports=WITH_BYTES)
async def invalid_requests(context: ProbeContext) -> None:
    peer = await context.prepare()
    changes: dict[str, JsonObject] = {
        "no method": {},
        'jsonrpc "1.0"': {"jsonrpc": "1.0"},
        "a string for params": {"params": "none"},
        "a null id": {"id": None},
    }
    for fault, change in changes.items():
        request = _plain_request(context, peer) | change
        if not change:
            del request["method"]
        await _send(context, peer, request, Intent.INVALID_REQUEST, f"a request with {fault}", request["id"])


@probe("broken-json", transports=WITH_BYTES)
async def broken_json(context: ProbeContext) -> None:
    # Balanced, so that a streaming parser does not wait for the rest of it.
    broken = b'{"jsonrpc": "2.0", method}'
    await _send(context, await context.prepare(), broken, Intent.BROKEN_JSON, "broken JSON")


@probe("blank-line", transports=(TransportKind.STDIO,))
async def blank_line(context: ProbeContext) -> None:
    await _send(context, await context.prepare(), b"", Intent.NOISE, "a blank line")


@probe("bad-utf8", transports=WITH_BYTES)
async def bad_utf8(context: ProbeContext) -> None:
    await _send(context, await context.prepare(), b"\xff\xfe\xfd", Intent.NOISE, "bytes that are not UTF-8")


@probe("large-request", transports=WITH_BYTES)
async def large_request(context: ProbeContext) -> None:
    peer = await context.prepare()
    request = _plain_request(context, peer)
    request["params"] = {"_meta": peer.meta | {"mcprig/padding": "x" * MEGABYTE}}
    payload = codec.encode(request)
    await _send(context, peer, payload, Intent.LARGE_REQUEST, "a request of 1 MiB", request["id"])
