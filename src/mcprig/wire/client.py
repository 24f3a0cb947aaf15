"""The MCP client. Its methods mean the same in every revision and on every transport."""

from collections.abc import Callable
from itertools import count
from types import TracebackType
from typing import Self

from mcprig.core import protocol
from mcprig.core.catalog import Identity, ListKind
from mcprig.core.evidence import Exchange, Frame, Intent, LimitExceeded, ListEnd, Listing
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, objects_in
from mcprig.core.limits import Limits
from mcprig.wire import headers
from mcprig.wire.errors import InputUnavailable, ListIncomplete, NoAnswer, result_of
from mcprig.wire.peer import Peer
from mcprig.wire.subscription import Subscription

MOST_INPUT_ROUNDS = 16
_MOST_EMPTY_PAGES = 100
ProgressHandler = Callable[[JsonObject], None]


class McpClient:
    def __init__(self, peer: Peer, identity: Identity, opening: JsonObject) -> None:
        self.opening = opening  # the result of `initialize` or `server/discover`
        self.peer = peer
        self.connection = peer.connection
        self.catalog = peer.catalog
        self.identity = identity
        self._tokens = count(1)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        await self.close()

    async def close(self, patience: float = 2.0) -> None:
        await self.peer.close(patience)

    async def exchange(
        self,
        method: str,
        params: JsonObject | None = None,
        *,
        timeout: float | None = None,
        on_progress: ProgressHandler | None = None,
        asks_progress: bool = True,
    ) -> Exchange:
        """A request's last exchange, after any rounds of input. An error response does not raise."""
        if method not in protocol.SUBJECT_PARAM:
            return await self._answered(method, params, timeout)
        supplied: JsonObject = {}
        for rounds in range(MOST_INPUT_ROUNDS + 1):
            sent = (params or {}) | supplied
            if asks_progress:
                exchange = await self._with_progress(method, sent, timeout, on_progress)
            else:
                exchange = await self._answered(method, sent, timeout)
            result = exchange.result
            if result is None or result.get("resultType") != "input_required" or not self.peer.is_modern:
                return exchange
            if rounds < MOST_INPUT_ROUNDS:
                supplied = await self._supply(exchange, result)
        raise InputUnavailable(f"{method} still wants input after {MOST_INPUT_ROUNDS} rounds", exchange)

    async def request(
        self,
        method: str,
        params: JsonObject | None = None,
        *,
        timeout: float | None = None,
        on_progress: ProgressHandler | None = None,
    ) -> JsonObject:
        return result_of(await self.exchange(method, params, timeout=timeout, on_progress=on_progress))

    async def listing(
        self, kind: ListKind, intent: Intent | None = None, timeout: float | None = None
    ) -> Listing:
        """Every page of a list, as far as it goes. It is recorded and kept in the catalog."""
        listing = Listing(kind, [], [], ListEnd.FAILED)
        cursors: set[str] = set()
        params = None
        most = self.connection.limits.items
        while True:
            page = await self.connection.wait(self.peer.start(kind.method, params, intent=intent), timeout)
            listing.pages.append(page)
            if page.result is None:
                break
            listing.items += objects_in(page.result.get(kind.field))
            cursor = page.result.get("nextCursor")  # an empty string is a real cursor
            if len(listing.items) > most and not isinstance(cursor, str):
                self.connection.recorder.add(
                    LimitExceeded(f"more than {most:,} {kind.noun}s", "--max-items", call=page.call)
                )
                del listing.items[most:]
                break
            if (end := _end_of(listing, cursor, cursors, self.connection.limits)) is not None:
                listing.end = end
                break
            cursors.add(as_text(cursor))
            params = {"cursor": cursor}
        if listing.end is ListEnd.TOO_LONG or self.connection.lost:  # its first page is sample enough
            listing.size = len(listing.items)
            listing.items = objects_in((listing.pages[0].result or {}).get(kind.field))[:most]
        listing.call = page.call
        self.connection.recorder.add(listing)
        self.catalog.update(kind, listing.items)
        return listing

    async def list_all(self, kind: ListKind) -> list[JsonObject]:
        """The items that a host would use. Raises if the list cannot be had whole."""
        listing = await self.listing(kind)
        last = listing.pages[-1]
        result_of(last)
        if listing.end is not ListEnd.COMPLETE:
            raise ListIncomplete(f"{kind.method} never reaches its last page", last)
        if kind is ListKind.TOOLS and self.peer.is_modern and self.peer.is_http:
            return [tool for tool in listing.items if not any(headers.annotation_faults(tool))]
        return listing.items

    async def call_tool(
        self,
        name: str,
        arguments: JsonObject | None = None,
        *,
        timeout: float | None = None,
        on_progress: ProgressHandler | None = None,
    ) -> JsonObject:
        if self.peer.is_modern and self.peer.is_http and not self.catalog.has_listed(ListKind.TOOLS):
            await self.listing(ListKind.TOOLS)  # its schema says which arguments go into headers
        params = {"name": name, "arguments": arguments or {}}
        return await self.request("tools/call", params, timeout=timeout, on_progress=on_progress)

    async def read_resource(self, uri: str) -> JsonObject:
        return await self.request("resources/read", {"uri": uri})

    async def get_prompt(self, name: str, arguments: JsonObject | None = None) -> JsonObject:
        return await self.request("prompts/get", {"name": name, "arguments": arguments or {}})

    async def complete(self, ref: JsonObject, argument: str, value: str = "") -> JsonObject:
        return await self.request(
            "completion/complete", {"ref": ref, "argument": {"name": argument, "value": value}}
        )

    async def set_log_level(self, level: str) -> None:
        if self.peer.is_modern:
            self.peer.meta = self.peer.meta | {protocol.META_LOG_LEVEL: level}
        else:
            await self.request("logging/setLevel", {"level": level})

    async def subscribe(self, wanted: JsonObject) -> Subscription:
        """Listen for changes. `wanted` is a filter as 2026-07-28 writes it, in any revision."""
        subscription = Subscription(self.peer, wanted)
        await subscription.open()
        return subscription

    async def _answered(self, method: str, params: JsonObject | None, timeout: float | None) -> Exchange:
        exchange = await self.connection.wait(self.peer.start(method, params), timeout)
        if exchange.response is None:
            raise NoAnswer(exchange)
        return exchange

    async def _with_progress(
        self, method: str, params: JsonObject, timeout: float | None, on_progress: ProgressHandler | None
    ) -> Exchange:
        token = f"progress-{next(self._tokens)}"
        params["_meta"] = {"progressToken": token} | as_object(params.get("_meta"))
        if on_progress is None:
            return await self._answered(method, params, timeout)

        def relay(frame: Frame) -> None:
            if frame.method == "notifications/progress" and frame.params.get("progressToken") == token:
                on_progress(frame.params)

        self.peer.listeners.append(relay)
        try:
            return await self._answered(method, params, timeout)
        finally:
            self.peer.listeners.remove(relay)

    async def _supply(self, exchange: Exchange, result: JsonObject) -> JsonObject:
        supplied: JsonObject = {}
        for key, wanted in as_object(result.get("inputRequests")).items():
            method = as_text(as_object(wanted).get("method"))
            if not self.peer.answers.covers(method):
                raise InputUnavailable(f"{exchange.method} asks for {method}, which has no answer", exchange)
            answer = await self.peer.answers.answer(method, as_object(wanted.get("params")))
            supplied.setdefault("inputResponses", {})[key] = answer
        if "requestState" in result:
            supplied["requestState"] = result["requestState"]
        if not supplied:
            raise InputUnavailable(f"{exchange.method} wants input but does not say which", exchange)
        return supplied


def _end_of(listing: Listing, cursor: object, cursors: set[str], limits: Limits) -> ListEnd | None:
    if not isinstance(cursor, str):
        return ListEnd.COMPLETE
    if cursor in cursors:
        return ListEnd.CURSOR_REPEATS
    pages, listed = listing.pages, len(listing.items)
    overdue = pages[-1].request.at - pages[0].request.at > limits.request_seconds
    endless = listed > limits.items or len(pages) > listed + _MOST_EMPTY_PAGES or overdue
    return ListEnd.TOO_LONG if endless else None
