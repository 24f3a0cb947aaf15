"""Opens a session with the user's token, and has a second client use it with other credentials."""

import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcprig.core.auth_evidence import SessionServed
from mcprig.core.catalog import ListKind
from mcprig.core.evidence import Exchange, Opened
from mcprig.core.intents import Intent
from mcprig.core.protocol import Era
from mcprig.core.target import Endpoint, TransportKind
from mcprig.probes.access import AccessClients, GuardedRequest, McpRequest
from mcprig.probes.context import SHORT_GRACE, NotApplicable
from mcprig.rules.access import GATEWAY_STATUSES
from mcprig.rules.auth import is_denied
from mcprig.wire import headers
from mcprig.wire.client import McpClient
from mcprig.wire.errors import CannotOpen
from mcprig.wire.opening import new_peer
from mcprig.wire.peer import Peer
from mcprig.wire.transport import HttpOptions

_STREAM_HEADERS_WAIT = 1.0


class SessionReuser:
    """It knows the session's id, and has a connection and cookies of its own."""

    def __init__(self, clients: AccessClients, endpoint: Endpoint, credentials: str, intent: Intent) -> None:
        self._clients, self._endpoint = clients, endpoint
        self._credentials, self._intent = credentials, intent

    async def try_session(self, guarded: GuardedRequest) -> bool:
        """Records what was served, and returns whether anything was."""
        try:
            async with self._clients.connected(self._clients.endpoint, Era.LEGACY) as owner:
                served = await self._served_in(owner, guarded)
        except CannotOpen as error:
            raise NotApplicable(f"no session was opened with your credentials: {error}") from None
        for exchange in served:
            self._clients.context.session.recorder.add(SessionServed(exchange, self._credentials))
        return bool(served)

    async def _served_in(self, owner: McpClient, guarded: GuardedRequest) -> list[Exchange]:
        session = dict(owner.connection.transport.default_headers)
        if owner.peer.is_http and headers.SESSION not in session:
            raise NotApplicable("the server issues no session id")
        requests = [guarded.request] if guarded.request else await self._requests_for(owner)
        if guarded.request:
            control = await self._clients.send(owner.peer, guarded.request, Intent.PLAIN)
            if not control.succeeded:
                raise NotApplicable(f"it could not be told: even with your token, {control.summary}")
        if not owner.peer.is_http:
            return await self._over_sse(owner, requests)
        async with self._peer(self._endpoint, owner) as peer:
            served = [await self._post(peer, requests, HttpOptions(headers=session))]
            if guarded.request is None:  # else anyone may have a session, and so its stream and its end
                served += [await self._get(peer, owner), await self._delete(peer, owner)]
        return [each for each in served if each]

    async def _requests_for(self, owner: McpClient) -> list[McpRequest]:
        kinds = (kind for kind in ListKind if owner.identity.declares(kind.capability))
        listing: McpRequest = (next((kind.method for kind in kinds), "ping"), {})
        use = await self._clients.first_use(owner, Intent.SURVEY)
        return [use, listing] if use else [listing]

    async def _over_sse(self, owner: McpClient, requests: list[McpRequest]) -> list[Exchange]:
        """Replies come on the owner's stream, so its connection sends the requests, with other headers."""
        if self._endpoint.url != self._clients.endpoint.url:
            raise NotApplicable("your key is in the URL, and the server chooses the one for messages")
        theirs = {name.title(): value for name, value in self._endpoint.headers_with_bearer.items()}
        own = dict.fromkeys(map(str.title, [*self._clients.endpoint.headers, "Authorization"]))
        served = await self._post(owner.peer, requests, HttpOptions(headers=own | theirs))
        return [served] if served else []

    async def _post(self, peer: Peer, requests: list[McpRequest], http: HttpOptions) -> Exchange | None:
        for request in requests:
            exchange = await self._clients.send(peer, request, self._intent, http)
            if exchange.succeeded:
                return exchange
            is_blocked = exchange.status in GATEWAY_STATUSES and not is_denied(exchange)
            if is_blocked or not (exchange.response or exchange.status):
                raise NotApplicable(f"it could not be told: {exchange.summary}")
        return None

    async def _get(self, peer: Peer, owner: McpClient) -> Exchange | None:
        session = owner.connection.transport.default_headers
        stream = await self._bodiless(peer, "GET", session, _STREAM_HEADERS_WAIT)
        if stream.status == 409:  # a session has one stream, and the owner holds it
            async with self._session_without_stream(owner) as other:
                stream = await self._bodiless(peer, "GET", other, _STREAM_HEADERS_WAIT)
        if not stream.is_streamed:
            return None
        # A stream that is given for any id at all carries nothing of the session's.
        unknown = session | {headers.SESSION: uuid.uuid4().hex}
        return (
            None if (await self._bodiless(peer, "GET", unknown, _STREAM_HEADERS_WAIT)).is_streamed else stream
        )

    async def _delete(self, peer: Peer, owner: McpClient) -> Exchange | None:
        """Some servers answer 200 to every DELETE, so it counts only if the session is then gone."""

        async def owners_request() -> Exchange:
            return await self._clients.send(owner.peer, ("ping", {}), Intent.ENDED_SESSION)

        if (await owners_request()).status != 200:
            return None
        session = owner.connection.transport.default_headers
        delete = await self._bodiless(peer, "DELETE", session, SHORT_GRACE)
        is_ended = delete.http and delete.http.ok and (await owners_request()).status in (400, 404, 410)
        return delete if is_ended else None

    async def _bodiless(self, peer: Peer, verb: str, session: dict[str, str], timeout: float) -> Exchange:
        pending = peer.connection.send_bodiless(self._intent, HttpOptions(verb=verb, headers=dict(session)))
        return await peer.connection.wait(pending, timeout)

    @asynccontextmanager
    async def _session_without_stream(self, owner: McpClient) -> AsyncIterator[dict[str, str]]:
        """Gives the headers of another session of the user's."""
        opened = [each for each in self._clients.recorder.records if isinstance(each, Opened)][-1]
        async with self._peer(self._clients.endpoint, owner) as peer:
            await self._clients.send(peer, ("initialize", opened.exchange.params), Intent.RENEWAL)
            await peer.connection.wait(peer.notify("notifications/initialized", intent=Intent.RENEWAL))
            yield owner.connection.transport.default_headers | peer.connection.transport.default_headers

    @asynccontextmanager
    async def _peer(self, endpoint: Endpoint, owner: McpClient) -> AsyncIterator[Peer]:
        recorder, limits = self._clients.recorder, owner.connection.limits
        peer = new_peer(endpoint, TransportKind.HTTP, recorder, limits, owner.peer.answers, owner.catalog)
        peer.set_revision(owner.identity.protocol)
        await peer.connection.start()
        try:
            yield peer
        finally:
            await peer.close(0)
