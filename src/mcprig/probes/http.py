"""Probes of the Streamable HTTP transport itself."""

from mcprig.core.catalog import ListKind
from mcprig.core.intents import Intent
from mcprig.core.protocol import LEGACY, MODERN, since
from mcprig.core.target import Endpoint
from mcprig.probes.context import NotApplicable, ProbeContext
from mcprig.probes.probe import probe
from mcprig.probes.unknown import UNKNOWN_NAME
from mcprig.rules.rule import HTTP_ONLY
from mcprig.wire import headers
from mcprig.wire.tasks import start_task_request
from mcprig.wire.transport import HttpOptions


async def _with_headers(
    context: ProbeContext, changed: dict[str, str | None], intent: Intent, label: str
) -> None:
    peer = await context.prepare()
    method, http = context.heartbeat.method(peer), HttpOptions(headers=changed)
    await context.observe(peer, peer.start(method, intent=intent, label=label, http=http))


@probe("origin", transports=HTTP_ONLY)
async def origin(context: ProbeContext) -> None:
    if not (isinstance(context.session.target, Endpoint) and context.session.target.is_loopback):
        raise NotApplicable("only a server on loopback can be judged: a public one may welcome any origin")
    foreign: dict[str, str | None] = {"Origin": "http://another-site.invalid"}
    await _with_headers(context, foreign, Intent.FOREIGN_ORIGIN, "a request from a foreign Origin")


@probe("get", MODERN, HTTP_ONLY)
async def get(context: ProbeContext) -> None:
    connection = (await context.client()).connection
    options = HttpOptions(verb="GET", headers={headers.VERSION: connection.revision})
    await connection.wait(connection.send_bodiless(Intent.OPEN_STREAM, options))


@probe("session", LEGACY, HTTP_ONLY)
async def session(context: ProbeContext) -> None:
    peer = await context.prepare()
    connection = peer.connection
    if headers.SESSION not in connection.transport.default_headers:
        raise NotApplicable("the server issues no session id")
    method = context.heartbeat.method(peer)
    delete = connection.send_bodiless(Intent.END_SESSION, HttpOptions(verb="DELETE"))
    if (ended := (await connection.wait(delete)).http) and ended.ok:
        label = "a request in a session that DELETE had ended"
        await connection.wait(peer.start(method, intent=Intent.ENDED_SESSION, label=label))
    elif ended and ended.status != 405:
        label = "a request in a session whose DELETE was refused"
        await connection.wait(peer.start(method, intent=Intent.KEPT_SESSION, label=label))
    label, no_session = "a request with no session id", HttpOptions(headers={headers.SESSION: None})
    await connection.wait(peer.start(method, intent=Intent.NO_SESSION, label=label, http=no_session))
    await context.session.close(0)


@probe("encoded-name", MODERN, HTTP_ONLY, needs_lists=True)
async def encoded_name(context: ProbeContext) -> None:
    if not context.catalog.has_listed(ListKind.TOOLS):
        raise NotApplicable("the server has no tools")
    encoded = headers.wrapped(UNKNOWN_NAME)
    await _call_unknown_tool(context, encoded, Intent.ENCODED_NAME, "a base64 Mcp-Name header")


async def _call_unknown_tool(context: ProbeContext, header: str | None, intent: Intent, label: str) -> None:
    peer = await context.prepare()
    params, http = {"name": UNKNOWN_NAME, "arguments": {}}, HttpOptions(headers={headers.NAME: header})
    await context.observe(peer, peer.start("tools/call", params, intent=intent, label=label, http=http))


@probe("header-mismatch", MODERN, HTTP_ONLY, needs_lists=True)
async def header_mismatch(context: ProbeContext) -> None:
    for name, wrong, intent in (
        (headers.METHOD, "prompts/list", Intent.HEADER_MISMATCH),
        (headers.VERSION, LEGACY[-1], Intent.VERSION_MISMATCH),
    ):
        await _with_headers(context, {name: None}, intent, f"a request with no {name} header")
        await _with_headers(context, {name: wrong}, intent, f"a request with a wrong {name} header")
    if context.catalog.has_listed(ListKind.TOOLS):
        for header, which in ((None, "no"), ("other", "a wrong")):
            label = f"a call with {which} Mcp-Name header"
            await _call_unknown_tool(context, header, Intent.HEADER_MISMATCH, label)
    if (client := await context.client()).identity.runs_tasks:
        for header, which in ((None, "no"), ("other", "a wrong")):
            label, http = (
                f"tasks/get with {which} Mcp-Name header",
                HttpOptions(headers={headers.NAME: header}),
            )
            params, intent = {"taskId": UNKNOWN_NAME}, Intent.HEADER_MISMATCH
            await context.observe(
                client.peer, start_task_request(client.peer, "tasks/get", params, intent, label, http)
            )


@probe("version-header", since("2025-06-18", LEGACY), HTTP_ONLY)
async def version_header(context: ProbeContext) -> None:
    label = "a request with an unknown MCP-Protocol-Version"
    await _with_headers(context, {headers.VERSION: "1999-01-01"}, Intent.BAD_VERSION_HEADER, label)
