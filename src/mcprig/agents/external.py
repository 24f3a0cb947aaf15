"""What all external agents share: they reach the servers through mcprig's proxy."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial

from msgspec import Struct

from mcprig.agents.proxy_server import ProxyServer, aliases_of
from mcprig.agents.transcript_builder import TranscriptBuilder
from mcprig.core.catalog import ListKind
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.secrets import Redactor
from mcprig.wire.interception import ToolInterceptor
from mcprig.wire.proxy.relay import Relay
from mcprig.wire.session import SessionProtocol


class AgentError(Exception):
    """The agent failed, for a reason that is neither the model's nor the server's fault."""

    def __init__(self, message: str, fix: str, output: str | None = None) -> None:
        super().__init__(message)
        self.fix, self.output = fix, output


class ProxiedServers(Struct, kw_only=True):
    sessions: Mapping[str, SessionProtocol]
    interceptor: ToolInterceptor
    timeout: float | None

    def visible_tools(self) -> dict[str, list[JsonObject]]:
        visible = {}
        for name, session in self.sessions.items():
            tools = (self.interceptor.shown(name, tool) for tool in session.catalog.items(ListKind.TOOLS))
            visible[name] = list(filter(None, tools))
        return visible


class ProxySession(Struct):
    builder: TranscriptBuilder
    relays: list[Relay]
    urls: dict[str, str]  # by alias

    def raise_server_failure(self) -> None:
        for relay in self.relays:
            if relay.failure:
                raise relay.failure


@asynccontextmanager
async def proxy_session(
    proxy: ProxyServer, servers: ProxiedServers, redactor: Redactor
) -> AsyncIterator[ProxySession]:
    aliases = aliases_of(servers.sessions)
    urls = {alias: proxy.url_of(alias) for alias in aliases.values()}
    proxied = ProxySession(TranscriptBuilder(aliases, redactor), [], urls)
    for name, session in servers.sessions.items():
        proxied.relays.append(relay := Relay(session, name, servers.interceptor, servers.timeout))
        relay.on_call = partial(proxied.builder.note_call, name)
        proxy.endpoint(aliases[name]).serve(relay)
    try:
        yield proxied
    finally:
        for alias, relay in zip(aliases.values(), proxied.relays, strict=True):
            proxy.endpoint(alias).serve(None)
            await relay.close()
    for relay in proxied.relays:
        await relay.finish_listing()
