"""Connects with credentials other than the user's, and finds a request for which a server wants a token."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from itertools import islice

from msgspec import Struct

from mcprig.core.auth_evidence import AccessTraffic
from mcprig.core.catalog import ListKind, is_read_only, is_task_only
from mcprig.core.evidence import Exchange
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.protocol import Era
from mcprig.core.target import Endpoint
from mcprig.probes.context import ProbeContext
from mcprig.probes.ordinary import arguments_for
from mcprig.rules.auth import is_denied
from mcprig.wire.answers import ClientAnswers
from mcprig.wire.client import McpClient
from mcprig.wire.credentials import keys_of, user_of, without_credentials
from mcprig.wire.errors import CannotOpen
from mcprig.wire.opening import OpenOptions, connect
from mcprig.wire.peer import Peer
from mcprig.wire.recorder import Recorder
from mcprig.wire.transport import PLAIN, HttpOptions

_MAX_TOOLS = 8

McpRequest = tuple[str, JsonObject]


def has_credentials(endpoint: Endpoint) -> bool:
    from mcprig.wire.oauth.grants import auth_for

    return bool(keys_of(endpoint) or auth_for(endpoint))


async def own_token(endpoint: Endpoint) -> str | None:
    from mcprig.wire.oauth.grants import auth_for

    auth = auth_for(endpoint)
    return await auth.token() if auth else next(iter(keys_of(endpoint)), None)


async def is_same_user(endpoint: Endpoint, token: str) -> bool:
    own = await own_token(endpoint)
    return own == token or bool(user_of(own) and user_of(own) == user_of(token))


class GuardedRequest(Struct):
    """The first request that a client with no credentials is refused."""

    refusal: Exchange
    era: Era | None
    request: McpRequest | None = None  # None if it is the opening


class AccessClients:
    """Their traffic is kept from the rules, which would take each refusal for an obstacle."""

    def __init__(self, context: ProbeContext, endpoint: Endpoint) -> None:
        self.context, self.endpoint = context, endpoint
        self.recorder = Recorder()
        self.recorder.now = context.session.recorder.now  # type: ignore[method-assign]

    def keep_traffic(self) -> None:
        lines = [line for record in self.recorder.take() for line in record.trace_lines()]
        self.context.session.recorder.add(AccessTraffic(lines))

    @asynccontextmanager
    async def connected(self, endpoint: Endpoint, era: Era | None) -> AsyncIterator[McpClient]:
        settings, session = self.context.settings, self.context.session
        async with await connect(
            endpoint,
            OpenOptions(era=era, revision=settings.protocol),
            limits=settings.limits,
            recorder=self.recorder,
            answers=ClientAnswers.scripted(settings.client),
            catalog=session.catalog,
        ) as client:
            session.identity = session.identity or client.identity  # arguments are made for its revision
            yield client

    async def send(
        self, peer: Peer, request: McpRequest, intent: Intent, http: HttpOptions = PLAIN
    ) -> Exchange:
        method, params = request
        if method == "tools/call":
            await self.context.session.before_call(params["name"])
        return await peer.connection.wait(peer.start(method, params, intent=intent, http=http))

    async def guarded_requests(self) -> list[GuardedRequest]:
        """One for each era, where a server lets a client in and may then guard them apart."""
        guarded, era = await self._first_refusal(None)
        found = [guarded]
        if era is Era.MODERN and not self.context.settings.protocol:
            found.append((await self._first_refusal(Era.LEGACY))[0])
        return [each for each in found if each]

    async def _first_refusal(self, era: Era | None) -> tuple[GuardedRequest | None, Era | None]:
        try:
            async with self.connected(without_credentials(self.endpoint), era) as client:
                era = client.identity.era
                for kind in (ListKind.TOOLS, ListKind.RESOURCES):
                    if client.identity.declares(kind.capability):
                        page = (await client.listing(kind, Intent.ANONYMOUS)).pages[0]
                        if is_denied(page):
                            return GuardedRequest(page, era, (kind.method, {})), era
                for request in self.uses():
                    exchange = await self.send(client.peer, request, Intent.ANONYMOUS)
                    if is_denied(exchange):
                        return GuardedRequest(exchange, era, request), era
                    if exchange.response is None:
                        break
                return None, era
        except CannotOpen as error:
            return GuardedRequest(error.exchange, era) if is_denied(error.exchange) else None, None

    async def first_use(self, client: McpClient, intent: Intent) -> McpRequest | None:
        """A call or a read that changes nothing."""
        if client.identity.declares("tools"):
            await client.listing(ListKind.TOOLS, intent)
        return next(self.uses(only_reading=True), None)

    def uses(self, only_reading: bool = False) -> Iterator[McpRequest]:
        """Calls of the tools that may run, with those that only read first, and then one read."""
        catalog = self.context.catalog
        tools = sorted(catalog.named(ListKind.TOOLS).values(), key=lambda tool: not is_read_only(tool))
        usable = (
            each for each in tools if not is_task_only(each) and (is_read_only(each) or not only_reading)
        )
        calls = ({"name": tool["name"], "arguments": arguments_for(self.context, tool)} for tool in usable)
        for params in islice((each for each in calls if not isinstance(each["arguments"], str)), _MAX_TOOLS):
            yield "tools/call", params
        for uri in islice(catalog.named(ListKind.RESOURCES), 1):
            yield "resources/read", {"uri": uri}
