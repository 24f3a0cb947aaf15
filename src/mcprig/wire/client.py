"""The MCP client. Its methods mean the same in every revision and on every transport."""

from itertools import count
from typing import Self

from mcprig.core import protocol
from mcprig.core.catalog import Identity, ListKind, is_task_only
from mcprig.core.evidence import Exchange, Intent, LimitExceeded, ListEnd, Listing
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, objects_in
from mcprig.core.limits import Limits
from mcprig.wire import headers
from mcprig.wire.errors import InputUnavailable, ListIncomplete, NoAnswer, result_of
from mcprig.wire.peer import Peer
from mcprig.wire.subscription import Subscription

_MAX_INPUT_ROUNDS = 16
_MAX_EMPTY_PAGES = 100


class McpClient:
    def __init__(self, peer: Peer, identity: Identity, opening: JsonObject) -> None:
        self.opening = opening  # the result of `initialize` or `server/discover`
        self.peer = peer
        self.connection = peer.connection
        self.catalog = peer.catalog
        self.identity = identity
        self._tokens = count(1)
        self._runs_tasks = identity.runs_tasks

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()

    async def close(self, grace: float = 2.0) -> None:
        await self.peer.close(grace)

    async def exchange(
        self,
        method: str,
        params: JsonObject | None = None,
        *,
        timeout: float | None = None,
        asks_progress: bool = True,
        is_verbatim: bool = False,
    ) -> Exchange:
        """A request's last exchange, after any rounds of input. An error response does not raise.

        A tool that runs only as a task is called as one, unless the request `is_verbatim`.
        """
        if method not in protocol.SUBJECT_PARAM:
            return await self._request(method, params, timeout)
        inputs: JsonObject = {}
        for rounds in range(_MAX_INPUT_ROUNDS + 1):
            sent = (params or {}) | inputs
            if asks_progress:
                meta = {"progressToken": f"progress-{next(self._tokens)}"}
                sent["_meta"] = meta | as_object(sent["_meta"]) if "_meta" in sent else meta
            if self._runs_tasks and method == "tools/call" and not is_verbatim and self._needs_a_task(sent):
                return await self._call_as_task(sent, timeout)
            exchange = await self._request(method, sent, timeout)
            result = exchange.result
            if result is None or result.get("resultType") != "input_required" or not self.peer.is_modern:
                return exchange
            if rounds < _MAX_INPUT_ROUNDS:
                inputs = await self._answer_inputs(exchange, result)
        raise InputUnavailable(f"{method} still wants input after {_MAX_INPUT_ROUNDS} rounds", exchange)

    async def listing(
        self, kind: ListKind, intent: Intent | None = None, timeout: float | None = None
    ) -> Listing:
        """Every page of a list, as far as it goes. It is recorded and kept in the catalog."""
        listing = Listing(kind, [], [], ListEnd.FAILED)
        cursors: set[str] = set()
        params = None
        max_items = self.connection.limits.items
        while True:
            page = await self.connection.wait(self.peer.start(kind.method, params, intent=intent), timeout)
            listing.pages.append(page)
            if page.result is None:
                break
            listing.items += objects_in(page.result.get(kind.field))
            cursor = page.result.get("nextCursor")  # an empty string is a real cursor
            if len(listing.items) > max_items and not isinstance(cursor, str):
                excess = f"more than {max_items:,} {kind.noun}s"
                self.connection.recorder.add(LimitExceeded(excess, "--max-items", call=page.call))
                del listing.items[max_items:]
                break
            if (end := _end_of(listing, cursor, cursors, self.connection.limits)) is not None:
                listing.end = end
                break
            cursors.add(as_text(cursor))
            params = {"cursor": cursor}
        if listing.end is ListEnd.TOO_LONG or self.connection.lost:  # keep only the first page
            listing.size = len(listing.items)
            listing.items = objects_in((listing.pages[0].result or {}).get(kind.field))[:max_items]
        listing.call = page.call
        self.connection.recorder.add(listing)
        self.catalog.update(kind, listing.items)
        return listing

    async def list_all(self, kind: ListKind) -> list[JsonObject]:
        """The items that a host would use. Raises if the list cannot be fetched completely."""
        listing = await self.listing(kind)
        last = listing.pages[-1]
        result_of(last)
        if listing.end is not ListEnd.COMPLETE:
            raise ListIncomplete(f"{kind.method} never reaches its last page", last)
        if kind is ListKind.TOOLS and self.peer.is_modern_http:
            return [tool for tool in listing.items if not any(headers.annotation_faults(tool))]
        return listing.items

    async def set_log_level(self, level: str) -> None:
        if self.peer.is_modern:
            self.peer.meta = self.peer.meta | {protocol.META_LOG_LEVEL: level}
        else:
            result_of(await self.exchange("logging/setLevel", {"level": level}))

    async def ask_for_logs(self, level: str) -> None:
        """The Python SDK logs without declaring it. A level in `_meta` is harmless, unlike a request."""
        if self.peer.is_modern or self.identity.declares("logging"):
            await self.set_log_level(level)

    async def subscribe(self, wanted: JsonObject) -> Subscription:
        """Listen for changes. `wanted` is a filter as 2026-07-28 writes it, in any revision."""
        subscription = Subscription(self.peer, wanted)
        await subscription.open()
        return subscription

    def _needs_a_task(self, params: JsonObject) -> bool:
        if "task" in params:
            return False
        return is_task_only(self.catalog.named(ListKind.TOOLS).get(as_text(params.get("name")), {}))

    async def _call_as_task(self, params: JsonObject, timeout: float | None) -> Exchange:
        started = await self._request("tools/call", params | {"task": {}}, timeout)
        if not started.started_a_task:
            return started
        task = {"taskId": as_object((started.result or {})["task"]).get("taskId")}
        return await self._request("tasks/result", task, timeout, started)  # it waits for the task's end

    async def _request(
        self, method: str, params: JsonObject | None, timeout: float | None, finishes: Exchange | None = None
    ) -> Exchange:
        exchange = await self.connection.wait(self.peer.start(method, params, finishes=finishes), timeout)
        if exchange.response is None:
            raise NoAnswer(exchange)
        return exchange

    async def _answer_inputs(self, exchange: Exchange, result: JsonObject) -> JsonObject:
        inputs: JsonObject = {}
        for key, wanted in as_object(result.get("inputRequests")).items():
            method = as_text(as_object(wanted).get("method"))
            if not self.peer.answers.covers(method):
                raise InputUnavailable(f"{exchange.method} asks for {method}, which has no answer", exchange)
            answer = await self.peer.answers.answer(method, as_object(wanted.get("params")))
            inputs.setdefault("inputResponses", {})[key] = answer
        if "requestState" in result:
            inputs["requestState"] = result["requestState"]
        if not inputs:
            raise InputUnavailable(f"{exchange.method} wants input but does not say which", exchange)
        return inputs


def _end_of(listing: Listing, cursor: object, cursors: set[str], limits: Limits) -> ListEnd | None:
    if not isinstance(cursor, str):
        return ListEnd.COMPLETE
    if cursor in cursors:
        return ListEnd.CURSOR_REPEATS
    pages, listed = listing.pages, len(listing.items)
    overdue = pages[-1].request.at - pages[0].request.at > limits.request_seconds
    endless = listed > limits.items or len(pages) > listed + _MAX_EMPTY_PAGES or overdue
    return ListEnd.TOO_LONG if endless else None
