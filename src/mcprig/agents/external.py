"""What every agent that is not ours has in common: it meets the servers through the proxy."""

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
from mcprig.wire.session import SessionHandle


class AgentError(Exception):
    """The agent did not do its part, for a reason that is neither the model's nor the server's."""

    def __init__(self, message: str, fix: str, output: str | None = None) -> None:
        super().__init__(message)
        self.fix, self.output = fix, output


class ProxiedServers(Struct, kw_only=True):
    links: Mapping[str, SessionHandle]
    interceptor: ToolInterceptor
    timeout: float | None

    def shown(self) -> dict[str, list[JsonObject]]:
        return {
            name: [
                seen
                for tool in link.catalog.items(ListKind.TOOLS)
                if (seen := self.interceptor.shown(name, tool))
            ]
            for name, link in self.links.items()
        }


class ProxySession(Struct):
    witness: TranscriptBuilder
    relays: list[Relay]
    urls: dict[str, str]  # by alias

    def raise_a_servers_failure(self) -> None:
        for relay in self.relays:
            if relay.failure:
                raise relay.failure


@asynccontextmanager
async def proxy_session(
    door: ProxyServer, servers: ProxiedServers, redactor: Redactor
) -> AsyncIterator[ProxySession]:
    aliases = aliases_of(servers.links)
    met = ProxySession(
        TranscriptBuilder(aliases, redactor), [], {alias: door.url_of(alias) for alias in aliases.values()}
    )
    for name, link in servers.links.items():
        met.relays.append(relay := Relay(link, name, servers.interceptor, servers.timeout))
        relay.on_call = partial(met.witness.note_call, name)
        door.face(aliases[name]).serve(relay)
    try:
        yield met
    finally:
        for alias, relay in zip(aliases.values(), met.relays, strict=True):
            door.face(alias).serve(None)
            await relay.close()
    for relay in met.relays:
        await relay.finish_listing()
