"""Follows the task that a tool call starts: polls it, answers its questions, and fetches its result."""

import asyncio
from math import inf
from time import monotonic

from mcprig.core.catalog import Identity
from mcprig.core.evidence import Exchange, NoResponseReason
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, is_number
from mcprig.core.tasks import STATUSES, TERMINAL, TaskMode, created_task, with_extension
from mcprig.wire.errors import InputUnavailable, NoAnswer
from mcprig.wire.inputs import MAX_INPUT_ROUNDS, answer_inputs
from mcprig.wire.peer import Peer
from mcprig.wire.transport import PLAIN, HttpOptions, PendingExchange

_FIRST_DELAY = 0.01
_DEFAULT_INTERVAL = 0.5
_STALLED_SHARE = 0.5  # of the whole call. A poll that has taken more shows a server that hangs


def start_task_request(
    peer: Peer,
    method: str,
    params: JsonObject,
    intent: Intent = Intent.TASK_STEP,
    label: str = "",
    http: HttpOptions = PLAIN,
) -> PendingExchange:
    """Sends one of the `tasks/` requests, as a client that knows tasks."""
    meta = with_extension(peer.meta) if peer.is_modern else None
    return peer.start(method, params, intent=intent, label=label, meta=meta, http=http)


def asking_for_a_task(peer: Peer, params: JsonObject) -> JsonObject:
    if not peer.is_modern:
        return {"task": {}} | params
    return params | {"_meta": with_extension(peer.meta | as_object(params.get("_meta")))}


class TaskFollower:
    """`whole` is the call. It ends with the task's result, or with a first answer that is no task."""

    def __init__(self, peer: Peer, identity: Identity, first: PendingExchange, mode: TaskMode) -> None:
        self._peer, self._connection, self._first, self._mode = peer, peer.connection, first, mode
        self._may_cancel = identity.cancels_tasks
        self._began = monotonic()
        self._waiting_since = inf  # for a request that should be answered at once
        self._delay, self._keeps_to_interval = _FIRST_DELAY, False
        self._answered: set[str] = set()
        self._work: asyncio.Task[None] | None = None
        self.whole = whole = self._connection.extend(first)
        if whole is not first:
            whole.on_abandon, whole.is_working = self._abandon, self._is_working
            first.done.add_done_callback(self._begin)

    @property
    def _task(self) -> JsonObject:
        """As the server last gave it."""
        return self.whole.exchange.task or created_task(self._first.exchange.result)

    @property
    def _status(self) -> str:
        return as_text(self._task.get("status"))

    def _begin(self, _: object) -> None:
        if not self.whole.done.done():
            self.whole.exchange.task = self._task
            self._work = self._peer.in_background(self._run())

    async def _run(self) -> None:
        try:
            await self._follow()
        except NoAnswer as error:
            self._connection.settle(self.whole, NoResponseReason.GARBLED, f"of its task, {error}")
        except Exception as error:  # an answer is missing, or the user's handler raised it
            self.whole.raised = error
            self._connection.settle(self.whole, NoResponseReason.CANCELLED, str(error))
        else:
            self._connection.settle(self.whole)

    async def _follow(self) -> None:
        if not isinstance(self._task.get("taskId"), str):
            raise NoAnswer(self._first.exchange)
        last = await self._get()  # the first answer has no result, even if the task has ended
        if self._mode is TaskMode.CANCEL and self._status not in TERMINAL:
            last = await self._cancel()
        while self._is_state(last) and self._status not in TERMINAL:
            if self._status == "input_required":
                if not self._peer.is_modern:
                    break  # tasks/result brings the questions
                await self._answer()
            last = await self._poll()
        if self._status == "cancelled":
            self._end_cancelled(last)
        elif self._peer.is_modern:
            self._end_with_state(last)
        else:
            await self._end_with_result()

    def _end_cancelled(self, last: Exchange) -> None:
        """It has no result. The task stands for one if we asked for this, and else it is a failure."""
        call = self.whole.exchange
        call.response = last.response
        if self._mode is TaskMode.CANCEL:
            call.result = self._task
        else:
            call.error = {
                "message": f"Cancelled by the server. {self._task.get('statusMessage', '')}".strip()
            }

    def _end_with_state(self, last: Exchange) -> None:
        key = "result" if self._status == "completed" else "error"
        if not (last.response and self._is_state(last) and isinstance(self._task.get(key), dict)):
            raise NoAnswer(last)
        self.whole.exchange.answer_with(last.response, {key: self._task[key]})

    async def _end_with_result(self) -> None:
        is_over = self._status in TERMINAL
        outcome = await self._send("tasks/result", is_quick=is_over)
        if outcome.response is None:
            raise NoAnswer(outcome)
        if not is_over:
            await self._get()
        told = None
        if self._status == "failed" and outcome.result is not None and "content" not in outcome.result:
            # The Python SDK 1.x keeps an exception only in the task's message.
            reason = {"type": "text", "text": as_text(self._task.get("statusMessage"))}
            told = {"result": {"content": [reason], "isError": True}}
        self.whole.exchange.answer_with(outcome.response, told)

    async def _poll(self) -> Exchange:
        """Most tasks end long before their poll interval does, so the waits only grow to that."""
        given = self._task.get("pollIntervalMs", self._task.get("pollInterval"))
        interval = max(given / 1000, _FIRST_DELAY) if given and is_number(given) else _DEFAULT_INTERVAL
        if self._delay < interval and not self._keeps_to_interval:
            await asyncio.sleep(self._delay)
            self._delay *= 2
            if (early := await self._get(Intent.EARLY_POLL)).result is not None:
                return early
            self._keeps_to_interval = True  # a server may refuse a poll that comes early
        await asyncio.sleep(interval)
        return await self._get()

    async def _get(self, intent: Intent = Intent.TASK_STEP) -> Exchange:
        return self._note(await self._send("tasks/get", intent=intent))

    async def _cancel(self) -> Exchange:
        answer = await self._send("tasks/cancel")
        if not self._peer.is_modern and self._is_state(answer):
            return self._note(answer)  # the task may be deleted at once
        return await self._poll()

    async def _answer(self) -> None:
        wanted = as_object(self._task.get("inputRequests"))
        if new := {key: request for key, request in wanted.items() if key not in self._answered}:
            if len(self._answered) >= MAX_INPUT_ROUNDS * len(wanted):
                message = f"tools/call still wants input after {MAX_INPUT_ROUNDS} rounds"
                raise InputUnavailable(message, self.whole.exchange)
            self._answered.update(new)
            responses = await answer_inputs(self._peer.answers, new, self.whole.exchange)
            if (update := await self._send("tasks/update", {"inputResponses": responses})).result is None:
                raise NoAnswer(update)
            self._delay = _FIRST_DELAY

    async def _send(
        self,
        method: str,
        more: JsonObject | None = None,
        intent: Intent = Intent.TASK_STEP,
        is_quick: bool = True,
    ) -> Exchange:
        self._waiting_since = monotonic() if is_quick else inf
        try:
            return await self._connection.wait(
                self._start(method, intent, more), inf
            )  # the call has the limit
        finally:
            self._waiting_since = inf

    def _start(self, method: str, intent: Intent, more: JsonObject | None = None) -> PendingExchange:
        task = {"taskId": created_task(self._first.exchange.result).get("taskId")}
        return start_task_request(self._peer, method, task | (more or {}), intent)

    def _is_state(self, answer: Exchange) -> bool:
        return (answer.result or {}).get("status") in STATUSES

    def _note(self, answer: Exchange) -> Exchange:
        if self._is_state(answer):
            self.whole.exchange.task = answer.result
        return answer

    def _is_working(self) -> bool:
        now = monotonic()
        return now - self._waiting_since < _STALLED_SHARE * (now - self._began)

    def _abandon(self, _: PendingExchange) -> None:
        if self._work and self._work is not asyncio.current_task():
            self._work.cancel()
        if self._may_cancel and self._status not in TERMINAL and isinstance(self._task.get("taskId"), str):
            self._peer.wait_before_closing(self._start("tasks/cancel", Intent.TASK_ABANDONED))
