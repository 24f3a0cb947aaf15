"""Probes of the Streamable HTTP transport itself."""

from urllib.parse import urljoin, urlsplit

from mcprig.core.catalog import ListKind
from mcprig.core.evidence import Exchange, Intent
from mcprig.core.protocol import LEGACY, MODERN, since
from mcprig.core.target import Endpoint, TransportKind
from mcprig.probes.context import ProbeContext
from mcprig.probes.probe import NotApplicable, probe
from mcprig.probes.unknown import UNKNOWN_NAME
from mcprig.wire import headers
from mcprig.wire.auth import challenge_of
from mcprig.wire.connection import Connection
from mcprig.wire.opening import transport_for
from mcprig.wire.transport import HttpOptions

_HTTP = (TransportKind.HTTP,)
_WELL_KNOWN = "/.well-known/oauth-protected-resource"


async def _with_headers(
    context: ProbeContext, changed: dict[str, str | None], intent: Intent, label: str
) -> None:
    peer = await context.prepare()
    http = HttpOptions(headers=changed)
    await context.provoke(
        peer, peer.start(context.heartbeat.method(peer), intent=intent, label=label, http=http)
    )


@probe("origin", transports=_HTTP)
async def origin(context: ProbeContext) -> None:
    if not (isinstance(context.session.target, Endpoint) and context.session.target.is_loopback):
        raise NotApplicable("only a server on loopback can be judged: a public one may welcome any origin")
    foreign: dict[str, str | None] = {"Origin": "http://another-site.invalid"}
    await _with_headers(context, foreign, Intent.FOREIGN_ORIGIN, "a request from a foreign Origin")


@probe("get", MODERN, _HTTP)
async def get(context: ProbeContext) -> None:
    connection = (await context.client()).connection
    options = HttpOptions(verb="GET", headers={headers.VERSION: connection.revision})
    await connection.wait(connection.send(b"", intent=Intent.OPEN_STREAM, label="GET", http=options))


@probe("session", LEGACY, _HTTP)
async def session(context: ProbeContext) -> None:
    peer = await context.prepare()
    connection = peer.connection
    if headers.SESSION not in connection.transport.standing_headers:
        raise NotApplicable("the server issues no session id")
    method = context.heartbeat.method(peer)
    delete = connection.send(b"", intent=Intent.END_SESSION, label="DELETE", http=HttpOptions(verb="DELETE"))
    if (ended := (await connection.wait(delete)).http) and ended.ok:
        label = "a request in a session that DELETE had ended"
        await connection.wait(peer.start(method, intent=Intent.ENDED_SESSION, label=label))
    bare = HttpOptions(headers={headers.SESSION: None})
    await connection.wait(
        peer.start(method, intent=Intent.NO_SESSION, label="a request with no session id", http=bare)
    )
    await context.session.close(0)


@probe("encoded-name", MODERN, _HTTP, needs_lists=True)
async def encoded_name(context: ProbeContext) -> None:
    if not context.catalog.has_listed(ListKind.TOOLS):
        raise NotApplicable("the server has no tools")
    await _call_unknown_tool(
        context, headers.wrapped(UNKNOWN_NAME), Intent.ENCODED_NAME, "a base64 Mcp-Name header"
    )


async def _call_unknown_tool(context: ProbeContext, header: str | None, intent: Intent, label: str) -> None:
    peer = await context.prepare()
    params, http = {"name": UNKNOWN_NAME, "arguments": {}}, HttpOptions(headers={headers.NAME: header})
    await context.provoke(peer, peer.start("tools/call", params, intent=intent, label=label, http=http))


@probe("header-mismatch", MODERN, _HTTP, needs_lists=True)
async def header_mismatch(context: ProbeContext) -> None:
    for name, wrong, intent in (
        (headers.METHOD, "prompts/list", Intent.HEADER_MISMATCH),
        (headers.VERSION, LEGACY[-1], Intent.VERSION_MISMATCH),
    ):
        await _with_headers(context, {name: None}, intent, f"a request with no {name} header")
        await _with_headers(context, {name: wrong}, intent, f"a request with a wrong {name} header")
    if context.catalog.has_listed(ListKind.TOOLS):
        await _call_unknown_tool(context, None, Intent.HEADER_MISMATCH, "a call with no Mcp-Name header")
        await _call_unknown_tool(
            context, "other", Intent.HEADER_MISMATCH, "a call with a wrong Mcp-Name header"
        )


@probe("version-header", since("2025-06-18", LEGACY), _HTTP)
async def version_header(context: ProbeContext) -> None:
    label = "a request with an unknown MCP-Protocol-Version"
    await _with_headers(context, {headers.VERSION: "1999-01-01"}, Intent.BAD_VERSION_HEADER, label)


@probe("authorization")
async def authorization(context: ProbeContext) -> None:
    """Follows a 401 as a host with no token would. It needs no opening, so it works when that is refused."""
    target = context.session.target
    assert isinstance(target, Endpoint)
    connection = Connection(
        transport_for(target, TransportKind.HTTP, None), context.session.recorder, context.settings.limits
    )
    await connection.start()
    try:
        await _follow_refusal(connection, target.url)
    finally:
        await connection.close(0)


async def _follow_refusal(connection: Connection, url: str) -> None:
    ping = {"jsonrpc": "2.0", "id": connection.next_id(), "method": "ping"}
    anonymous = HttpOptions(anonymous=True)
    pending = connection.send(ping, intent=Intent.ANONYMOUS, label="a request with no token", http=anonymous)
    reply = (await connection.wait(pending)).http
    if reply is None or reply.status != 401:
        connection.recorder.take()  # a ping out of the blue shows nothing else about a server
        raise NotApplicable("the server does not answer 401")
    named = challenge_of(reply).get("resource_metadata")
    if named and not named.startswith(urljoin(url, "/")):
        raise NotApplicable(
            "its metadata is on another origin, and mcprig contacts only the one it was given"
        )
    paths = dict.fromkeys([_WELL_KNOWN + urlsplit(url).path.rstrip("/"), _WELL_KNOWN])
    for address in [named] if named else [urljoin(url, path) for path in paths]:
        if (found := (await _fetch(connection, address)).http) and found.ok:
            return


async def _fetch(connection: Connection, address: str) -> Exchange:
    options = HttpOptions(verb="GET", url=address, anonymous=True, headers={"Accept": "application/json"})
    return await connection.wait(connection.send(b"", intent=Intent.AUTH_METADATA, label="GET", http=options))
