"""Our end of a connection: writes requests as the revision wants them, and answers the server's."""

import asyncio
from collections.abc import Callable, Coroutine

from msgspec import structs

from mcprig.core import protocol
from mcprig.core.catalog import Catalog
from mcprig.core.evidence import Exchange, Frame
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject, as_object, as_text
from mcprig.core.protocol import ErrorCode
from mcprig.core.target import TransportKind
from mcprig.wire import headers
from mcprig.wire.answers import ClientAnswers
from mcprig.wire.connection import Connection
from mcprig.wire.mirroring import HeaderMirror
from mcprig.wire.transport import PLAIN, HttpOptions, PendingExchange, RequestId

_STREAM_HEADERS_WAIT = 0.5  # some servers send a stream's headers only with its first event
_LAST_WAIT = 1.0


class Peer:
    def __init__(self, connection: Connection, answers: ClientAnswers, catalog: Catalog) -> None:
        self.connection = connection
        self.answers = answers
        self.catalog = catalog
        self.listeners: list[Callable[[Frame], None]] = []  # for notifications
        self.is_http = connection.transport.kind is TransportKind.HTTP
        self._mirror = HeaderMirror(catalog)
        self._background: set[asyncio.Task[None]] = set()
        self._before_closing: set[asyncio.Future[Exchange]] = set()
        connection.transport.renew_session = self._renew_session
        self.take_over()
        self.set_revision(connection.revision)

    def take_over(self) -> None:
        """Routes the server's requests and notifications to this peer, and away from any proxy."""
        self.connection.on_message = self._on_message

    def options_for(self, message: JsonObject) -> HttpOptions:
        """The HTTP options for a message that another client wrote."""
        params = as_object(message.get("params"))
        is_modern = self.is_modern or protocol.META_VERSION in as_object(params.get("_meta"))
        if not (is_modern and self.is_http and "method" in message):
            return PLAIN
        return self._mirror.options(as_text(message["method"]), params, self.connection.revision)

    def set_revision(self, revision: str) -> None:
        self.connection.revision = revision
        self.is_modern = revision >= protocol.FIRST_MODERN
        self.is_modern_http = self.is_modern and self.is_http
        self.meta: JsonObject = {}
        if self.is_modern:
            self.meta = {
                protocol.META_VERSION: revision,
                protocol.META_CAPABILITIES: self.answers.capabilities(revision),
                protocol.META_CLIENT: self.answers.info,
            }

    def start(
        self,
        method: str,
        params: JsonObject | None = None,
        *,
        intent: Intent | None = None,
        label: str = "",
        meta: JsonObject | None = None,
        request_id: RequestId | None = None,
        http: HttpOptions = PLAIN,
        encode: Callable[[JsonObject], bytes] | None = None,
    ) -> PendingExchange:
        """Send a request. `meta` replaces the `_meta` that every modern request carries."""
        request_id = self.connection.next_id() if request_id is None else request_id
        message: JsonObject = {"jsonrpc": "2.0", "id": request_id, "method": method}
        if meta := self.meta if meta is None else meta:
            params = params or {}
            params = params | {"_meta": meta | params["_meta"] if "_meta" in params else meta}
        if params is not None:
            message["params"] = params
        if self.is_modern_http:
            mirrored = self._mirror.options(method, params or {}, self.connection.revision)
            http = (
                mirrored
                if http is PLAIN
                else structs.replace(http, headers={**mirrored.headers, **http.headers})
            )
        pending = self.connection.send(
            message,
            awaited=(request_id,),
            intent=intent,
            label=label,
            http=http,
            raw=encode(message) if encode else None,
        )
        # Over modern HTTP, closing the stream is the cancellation.
        if intent is None and method != "initialize" and not self.is_modern_http:
            pending.on_abandon = self.cancel
        return pending

    def notify(
        self, method: str, params: JsonObject | None = None, *, intent: Intent | None = None, label: str = ""
    ) -> PendingExchange:
        message = {"jsonrpc": "2.0", "method": method} | ({} if params is None else {"params": params})
        http = self._mirror.options(method, {}, self.connection.revision) if self.is_modern_http else PLAIN
        return self.connection.send(message, intent=intent, label=label, http=http)

    def in_background(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        """It is cancelled when the peer closes."""
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        return task

    def wait_before_closing(self, pending: PendingExchange) -> None:
        """For a request that nobody waits for, and that should still reach the server."""
        self._before_closing.add(pending.done)
        pending.done.add_done_callback(self._before_closing.discard)

    async def close(self, grace: float) -> None:
        self.connection.abandon_tasks()
        for task in self._background:
            task.cancel()
        try:
            if self._before_closing:
                await asyncio.wait(self._before_closing, timeout=_LAST_WAIT)
        finally:
            await self.connection.close(grace)

    async def _renew_session(self, setup: list[Exchange]) -> bool:
        """`setup` is the `initialize` of the last session, and then its log level and subscriptions."""
        wait, intent = self.connection.wait, Intent.RENEWAL
        no_session = HttpOptions(headers={headers.SESSION: None, headers.VERSION: None})
        params = setup[0].params | {"protocolVersion": self.connection.revision}
        if (await wait(self.start("initialize", params, intent=intent, http=no_session))).result is None:
            return False
        await wait(self.notify("notifications/initialized", intent=intent))
        for request in setup[1:]:
            await wait(self.start(request.method, request.params, intent=intent))
        await self.open_stream()
        return True

    async def open_stream(self) -> None:
        stream = self.connection.send_bodiless(Intent.OPEN_STREAM, HttpOptions(verb="GET"))
        await asyncio.wait([stream.done], timeout=_STREAM_HEADERS_WAIT)

    def cancel(self, pending: PendingExchange) -> None:
        exchange = pending.exchange
        params = {"requestId": exchange.request.message["id"], "reason": str(exchange.failure)}
        self.notify("notifications/cancelled", params)

    def _on_message(self, frame: Frame) -> None:
        if "id" not in frame.message:
            for listener in tuple(self.listeners):
                listener(frame)
        else:  # a modern server may send no request, but one that does should not hang on it
            self.in_background(self._answer(frame))

    async def _answer(self, frame: Frame) -> None:
        """Every request gets an answer, because a server may wait for one forever."""
        method = frame.method
        reply: JsonObject
        if method == "ping":
            reply = {"result": {}}
        elif self.answers.covers(method, frame.params):
            try:
                reply = {"result": await self.answers.answer(method, frame.params)}
            except Exception as error:  # a handler is the user's code
                reply = {"error": {"code": ErrorCode.INTERNAL_ERROR.value, "message": str(error)}}
        else:
            reply = {"error": self.answers.refusal(method)}
        if not self.connection.lost:
            self.connection.send({"jsonrpc": "2.0", "id": frame.message["id"], **reply}, label="our response")
