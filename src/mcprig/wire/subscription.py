"""Change notifications: `subscriptions/listen` from 2026-07-28, `resources/subscribe` before it."""

import asyncio

from mcprig.core.evidence import Frame, NoResponseReason
from mcprig.core.jsonvalue import JsonObject, as_list, as_object
from mcprig.core.protocol import ACKNOWLEDGED, META_SUBSCRIPTION
from mcprig.wire.errors import result_of
from mcprig.wire.peer import Peer
from mcprig.wire.transport import PendingExchange


class Subscription:
    def __init__(self, peer: Peer, filters: JsonObject) -> None:
        self._peer = peer
        self._filters = filters
        self._id = peer.connection.next_id() if peer.is_modern else None
        self._listen: PendingExchange | None = None
        self._acknowledged: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @property
    def is_connected(self) -> bool:
        return not self._peer.connection.lost

    async def open(self) -> None:
        peer = self._peer
        peer.listeners.append(self._on_notification)
        if not peer.is_modern:
            await self._for_each_resource("resources/subscribe")
            return
        listen = peer.start("subscriptions/listen", {"notifications": self._filters}, request_id=self._id)
        self._listen = listen
        listen.done.add_done_callback(lambda _: self._end())
        await asyncio.wait([self._acknowledged], timeout=peer.connection.limits.request_seconds)
        if (
            self._acknowledged.cancelled() or not self._acknowledged.done()
        ):  # once acknowledged, it never times out
            peer.connection.settle(listen, NoResponseReason.TIMEOUT)
            result_of(listen.exchange)

    async def close(self) -> None:
        self._end()
        if self._listen:
            self._peer.connection.settle(self._listen, NoResponseReason.CANCELLED, "it was cancelled")
        else:
            await self._for_each_resource("resources/unsubscribe")

    async def _for_each_resource(self, method: str) -> None:
        for uri in as_list(self._filters.get("resourceSubscriptions")):
            result_of(await self._peer.connection.wait(self._peer.start(method, {"uri": uri})))

    def _end(self) -> None:
        if self._on_notification in self._peer.listeners:
            self._peer.listeners.remove(self._on_notification)
        if not self._acknowledged.done():
            self._acknowledged.cancel()

    def _on_notification(self, frame: Frame) -> None:
        params = frame.params
        if self._listen and frame.method == "notifications/cancelled" and params.get("requestId") == self._id:
            self._listen.on_abandon = None
            self._peer.connection.settle(self._listen, NoResponseReason.CANCELLED, "the server ended it")
        elif frame.method == ACKNOWLEDGED:
            subscription_id = as_object(params.get("_meta")).get(META_SUBSCRIPTION)
            # A missing id is a fault that the rules report, and no reason to keep waiting.
            if subscription_id in (self._id, None) and not self._acknowledged.done():
                self._acknowledged.set_result(None)
