"""A fleet's shared budget: one workflow tracks the spending, and each worker asks it before a call."""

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

_MAX_REQUESTS = 1000  # in one history. Temporal allows 2,000 updates
_IDLE_TIMEOUT = timedelta(days=7)
_GRACE_SECONDS = 30.0
_POLL_SECONDS = 0.3


@dataclass
class Reservation:
    id: str
    cost: float
    tokens: int
    model: str = ""
    concurrency: int | None = None  # the most calls of that model at once
    until: float = 0.0  # a duration in a request, and a deadline once it is granted


@dataclass
class BudgetState:
    max_cost: float | None
    max_tokens: int | None
    cost: float = 0.0
    tokens: int = 0
    reservations: dict[str, Reservation] = field(default_factory=dict)
    next_slots: dict[str, float] = field(default_factory=dict)  # when each rate limit allows its next call


@workflow.defn(name="mcprig-budget")
class BudgetWorkflow:
    @workflow.init
    def __init__(self, state: BudgetState) -> None:
        self._state, self._requests, self._is_closed = state, 0, False

    @workflow.run
    async def run(self, state: BudgetState) -> None:
        with suppress(TimeoutError):
            await workflow.wait_condition(
                lambda: self._is_closed or self._requests > _MAX_REQUESTS, timeout=_IDLE_TIMEOUT
            )
            if not self._is_closed:
                workflow.continue_as_new(self._state)

    @workflow.signal
    def close(self) -> None:
        self._is_closed = True

    @workflow.update
    def reserve(self, wanted: Reservation) -> int:
        state, now = self._state, workflow.time()
        self._requests += 1
        for lost in [each for each in state.reservations.values() if each.until < now]:
            self.settle(lost)  # its worker is gone, and the call may have been billed in full
        others = [each for each in state.reservations.values() if each.id != wanted.id]
        cost = state.cost + sum(each.cost for each in (*others, wanted))
        tokens = state.tokens + sum(each.tokens for each in (*others, wanted))
        is_over_cost = state.max_cost is not None and cost > state.max_cost
        if is_over_cost or (state.max_tokens and tokens > state.max_tokens):
            return ReservationStatus.LATER if others else ReservationStatus.NEVER
        if wanted.concurrency and sum(each.model == wanted.model for each in others) >= wanted.concurrency:
            return ReservationStatus.LATER
        state.reservations[wanted.id] = replace(wanted, until=now + wanted.until)
        return ReservationStatus.HELD

    @workflow.signal
    def settle(self, used: Reservation) -> None:
        if self._state.reservations.pop(used.id, None):
            self._state.cost += used.cost
            self._state.tokens += used.tokens

    @workflow.update
    def take_slot(self, name: str, interval: float) -> float:
        """Returns how many seconds the caller must wait."""
        self._requests += 1
        due = max(now := workflow.time(), self._state.next_slots.get(name, 0))
        self._state.next_slots[name] = due + interval
        return due - now


async def _execute_update(handle: WorkflowHandle[Any, Any], name: str, *arguments: object) -> Any:
    """Retries while Temporal restarts, or while the workflow continues as new."""
    failures = 0
    while True:
        try:
            return await handle.execute_update(name, args=arguments)
        except (RPCError, WorkflowUpdateFailedError) as error:
            failures += not isinstance(error, RPCError) or error.status is RPCStatusCode.NOT_FOUND
            if failures > 10:
                message = f"the run's caps cannot be kept: {error}"
                raise ModelError(ModelErrorKind.BUDGET, message, "Run it again with --resume.") from None
            await asyncio.sleep(_POLL_SECONDS)


class SharedRateLimit:
    def __init__(self, handle: WorkflowHandle[Any, Any], name: str, interval: float) -> None:
        self._handle, self._name, self._interval = handle, name, interval

    async def wait(self) -> None:
        await asyncio.sleep(await _execute_update(self._handle, "take_slot", self._name, self._interval))


class SharedBudget(Budget):
    def __init__(self, handle: WorkflowHandle[Any, Any], cost: float | None, tokens: int | None) -> None:
        super().__init__(cost, tokens)
        self._handle, self._ids = handle, dict[int, str]()
        self._settling: set[asyncio.Task[None]] = set()

    def is_needed_for(self, access: ModelAccess) -> bool:
        return super().is_needed_for(access) or bool(access.concurrency)

    async def try_reserve(self, worst: Usage, access: ModelAccess) -> ReservationStatus:
        name = self._ids.setdefault(id(worst), uuid.uuid4().hex)
        duration = access.timeout + _GRACE_SECONDS
        wanted = Reservation(
            name, worst.cost or 0, worst.total_tokens, access.label, access.concurrency, duration
        )
        try:
            return ReservationStatus(await _execute_update(self._handle, "reserve", wanted))
        except asyncio.CancelledError:
            self.settle(worst, None)
            raise

    async def until_freed(self) -> None:
        await asyncio.sleep(_POLL_SECONDS)

    def settle(self, held: Usage | None, used: Usage | None) -> None:
        if name := self._ids.pop(id(held), None):
            spent = Reservation(name, used.cost or 0, used.total_tokens) if used else Reservation(name, 0, 0)
            self._settling.add(task := asyncio.create_task(self._signal_settled(spent)))
            task.add_done_callback(self._settling.discard)

    async def _signal_settled(self, spent: Reservation) -> None:
        with suppress(RPCError):  # the reservation then expires, and counts in full
            await self._handle.signal("settle", spent)
