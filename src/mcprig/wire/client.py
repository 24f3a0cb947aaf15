"""The MCP client. Its methods mean the same in every revision and on every transport."""

from itertools import count
from typing import Self

from mcprig.core import protocol
from mcprig.core.catalog import Identity, ListKind, is_task_only
from mcprig.core.evidence import Exchange, LimitExceeded, ListEnd, Listing
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, objects_in
from mcprig.core.limits import Limits
from mcprig.core.tasks import TaskMode, declares_extension, has_extension
from mcprig.wire import headers
from mcprig.wire.errors import InputUnavailable, ListIncomplete, NoAnswer, result_of
from mcprig.wire.inputs import MAX_INPUT_ROUNDS, inputs_for_retry
from mcprig.wire.peer import Peer
from mcprig.wire.subscription import Subscription
from mcprig.wire.tasks import TaskFollower, asking_for_a_task
from mcprig.wire.transport import PendingExchange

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
        self._requires_a_task: dict[str, bool] = {}  # by tool. With the extension, only a call tells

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
        task: TaskMode | None = None,
    ) -> Exchange:
        """A request's last exchange, after any rounds of input and any task. An error does not raise.

        A tool that runs only as a task is called as one, unless the request `is_verbatim`.
        """
        if method not in protocol.SUBJECT_PARAM:
            return await self._answered(self.peer.start(method, params), timeout)
        inputs: JsonObject = {}
        for rounds in range(MAX_INPUT_ROUNDS + 1):
            sent = (params or {}) | inputs
            if asks_progress:
                meta = {"progressToken": f"progress-{next(self._tokens)}"}
                sent["_meta"] = meta | as_object(sent["_meta"]) if "_meta" in sent else meta
            if self._runs_tasks and method == "tools/call" and not is_verbatim:
                exchange = await self._call(sent, task, timeout)
            else:
                exchange = await self._answered(self.peer.start(method, sent), timeout)
            result = exchange.result
            if result is None or result.get("resultType") != "input_required" or not self.peer.is_modern:
                return exchange
            if rounds < MAX_INPUT_ROUNDS:
                inputs = await inputs_for_retry(self.peer.answers, exchange)
        raise InputUnavailable(f"{method} still wants input after {MAX_INPUT_ROUNDS} rounds", exchange)

    def start_call(
        self, params: JsonObject, intent: Intent | None = None, label: str = ""
    ) -> PendingExchange:
        """Sends one tool call, with no rounds of input. It asks for a task if the tool may require one."""
        if self._runs_tasks and self._needs_a_task(params, if_unknown=True):
            return self._start_task(params, TaskMode.RUN, intent, label)
        return self.peer.start("tools/call", params, intent=intent, label=label)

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

    def _needs_a_task(self, params: JsonObject, *, if_unknown: bool) -> bool:
        name = as_text(params.get("name"))
        if not self.peer.is_modern:
            return is_task_only(self.catalog.named(ListKind.TOOLS).get(name, {}))
        is_declared = has_extension(self.peer.meta.get(protocol.META_CAPABILITIES))
        return is_declared or declares_extension(params) or self._requires_a_task.get(name, if_unknown)

    async def _call(self, params: JsonObject, task: TaskMode | None, timeout: float | None) -> Exchange:
        if task is None and not self._needs_a_task(params, if_unknown=False):
            exchange = await self._answered(self.peer.start("tools/call", params), timeout)
            self._requires_a_task[as_text(params.get("name"))] = exchange.requires_a_task
            if not exchange.requires_a_task:
                return exchange
        return await self._answered(self._start_task(params, task or TaskMode.RUN), timeout)

    def _start_task(
        self, params: JsonObject, mode: TaskMode, intent: Intent | None = None, label: str = ""
    ) -> PendingExchange:
        first = self.peer.start(
            "tools/call", asking_for_a_task(self.peer, params), intent=intent, label=label
        )
        return TaskFollower(self.peer, self.identity, first, mode).whole

    async def _answered(self, pending: PendingExchange, timeout: float | None) -> Exchange:
        exchange = await self.connection.wait(pending, timeout)
        if exchange.response is None:
            raise pending.raised or NoAnswer(exchange)
        return exchange


def _end_of(listing: Listing, cursor: object, cursors: set[str], limits: Limits) -> ListEnd | None:
    if not isinstance(cursor, str):
        return ListEnd.COMPLETE
    if cursor in cursors:
        return ListEnd.CURSOR_REPEATS
    pages, listed = listing.pages, len(listing.items)
    overdue = pages[-1].request.at - pages[0].request.at > limits.request_seconds
    endless = listed > limits.items or len(pages) > listed + _MAX_EMPTY_PAGES or overdue
    return ListEnd.TOO_LONG if endless else None
