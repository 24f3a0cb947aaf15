"""The caps of a whole fleet: one workflow keeps the books, and each worker asks it before a call."""

import asyncio
import uuid
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.client import WorkflowHandle, WorkflowUpdateFailedError
from temporalio.service import RPCError, RPCStatusCode

from mcprig.core.transcript import Usage
from mcprig.models.budget import Budget, ReservationStatus
from mcprig.models.chat import ModelError, ModelErrorKind
from mcprig.models.providers import ModelAccess

_MOST_REQUESTS = 1000  # in one history. Temporal allows 2,000 updates
_IDLE = timedelta(days=7)
_GRACE = 30.0
_POLL = 0.3


@dataclass
class Reservation:
    id: str
    cost: float
    tokens: int
    model: str = ""
    seats: int | None = None  # the most calls of that model at once
    until: float = 0.0  # asked as a duration


@dataclass
class BudgetState:
    most_cost: float | None
    most_tokens: int | None
    cost: float = 0.0
    tokens: int = 0
    holds: dict[str, Reservation] = field(default_factory=dict)
    turns: dict[str, float] = field(default_factory=dict)  # when each one's next is due


@workflow.defn(name="mcprig-ledger")
class BudgetWorkflow:
    @workflow.init
    def __init__(self, books: BudgetState) -> None:
        self._books, self._requests, self._is_closed = books, 0, False

    @workflow.run
    async def run(self, books: BudgetState) -> None:
        with suppress(TimeoutError):
            await workflow.wait_condition(
                lambda: self._is_closed or self._requests > _MOST_REQUESTS, timeout=_IDLE
            )
            if not self._is_closed:
                workflow.continue_as_new(self._books)

    @workflow.signal
    def close(self) -> None:
        self._is_closed = True

    @workflow.update
    def hold(self, wanted: Reservation) -> int:
        books, now = self._books, workflow.time()
        self._requests += 1
        for lost in [each for each in books.holds.values() if each.until < now]:
            self.settle(lost)  # its worker is gone, and the call may have been billed in full
        others = [each for each in books.holds.values() if each.id != wanted.id]
        cost = books.cost + sum(each.cost for each in (*others, wanted))
        tokens = books.tokens + sum(each.tokens for each in (*others, wanted))
        if cost > (cost if books.most_cost is None else books.most_cost) or tokens > (
            books.most_tokens or tokens
        ):
            return ReservationStatus.LATER if others else ReservationStatus.NEVER
        if wanted.seats and sum(each.model == wanted.model for each in others) >= wanted.seats:
            return ReservationStatus.LATER
        books.holds[wanted.id] = replace(wanted, until=now + wanted.until)
        return ReservationStatus.HELD

    @workflow.signal
    def settle(self, used: Reservation) -> None:
        if self._books.holds.pop(used.id, None):
            self._books.cost += used.cost
            self._books.tokens += used.tokens

    @workflow.update
    def turn(self, name: str, interval: float) -> float:
        """How long to wait."""
        self._requests += 1
        due = max(now := workflow.time(), self._books.turns.get(name, 0))
        self._books.turns[name] = due + interval
        return due - now


async def _asked(ledger: WorkflowHandle[Any, Any], name: str, *arguments: object) -> Any:
    """It waits out a server that restarts, and a ledger that begins a new history."""
    misses = 0
    while True:
        try:
            return await ledger.execute_update(name, args=arguments)
        except (RPCError, WorkflowUpdateFailedError) as error:
            misses += not isinstance(error, RPCError) or error.status is RPCStatusCode.NOT_FOUND
            if misses > 10:
                raise ModelError(
                    ModelErrorKind.BUDGET,
                    f"the run's caps cannot be kept: {error}",
                    "Run it again with --resume.",
                ) from None
            await asyncio.sleep(_POLL)


class SharedRateLimit:
    def __init__(self, ledger: WorkflowHandle[Any, Any], name: str, interval: float) -> None:
        self._ledger, self._name, self._interval = ledger, name, interval

    async def wait(self) -> None:
        await asyncio.sleep(await _asked(self._ledger, "turn", self._name, self._interval))


class SharedBudget(Budget):
    def __init__(self, ledger: WorkflowHandle[Any, Any], cost: float | None, tokens: int | None) -> None:
        super().__init__(cost, tokens)
        self._ledger, self._ids = ledger, dict[int, str]()
        self._settling: set[asyncio.Task[None]] = set()

    def is_needed_for(self, access: ModelAccess) -> bool:
        return super().is_needed_for(access) or bool(access.concurrency)

    async def try_reserve(self, worst: Usage, access: ModelAccess) -> ReservationStatus:
        name = self._ids.setdefault(id(worst), uuid.uuid4().hex)
        wanted = Reservation(
            name,
            worst.cost or 0,
            worst.total_tokens,
            access.label,
            access.concurrency,
            access.timeout + _GRACE,
        )
        try:
            return ReservationStatus(await _asked(self._ledger, "hold", wanted))
        except asyncio.CancelledError:
            self.settle(worst, None)
            raise

    async def until_freed(self) -> None:
        await asyncio.sleep(_POLL)

    def settle(self, held: Usage | None, used: Usage | None) -> None:
        if name := self._ids.pop(id(held), None):
            spent = Reservation(name, used.cost or 0, used.total_tokens) if used else Reservation(name, 0, 0)
            self._settling.add(task := asyncio.create_task(self._tell(spent)))
            task.add_done_callback(self._settling.discard)

    async def _tell(self, spent: Reservation) -> None:
        with suppress(RPCError):  # the hold then runs out, and counts in full
            await self._ledger.signal("settle", spent)
