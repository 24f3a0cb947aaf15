"""Caps cost and tokens. Each call first reserves its worst case, so concurrent calls cannot overrun it."""

import asyncio
from enum import IntEnum

from mcprig.core.transcript import Usage
from mcprig.models.chat import ChatRequest, ModelError, ModelErrorKind
from mcprig.models.prices import cost_of, estimate_input_tokens
from mcprig.models.providers import ModelAccess

_MIN_OUTPUT_TOKENS = 64
_INPUT_MARGIN = 1.5  # tokenizers differ


class ReservationStatus(IntEnum):
    HELD = 0
    LATER = 1  # there may be room once a call in flight has ended
    NEVER = 2


class Budget:
    def __init__(self, cost: float | None = None, tokens: int | None = None) -> None:
        self._max_cost = cost
        self._max_tokens = tokens
        self._spent = Usage(cost=0)
        self._reservations: list[Usage] = []
        self._freed = asyncio.Event()
        self.is_spent = False

    @property
    def failure(self) -> ModelError:
        caps = [] if self._max_cost is None else [f"--max-cost {self._max_cost:g}"]
        if self._max_tokens is not None:
            caps.append(f"--max-total-tokens {self._max_tokens}")
        fix = "Raise the cap. `mcprig run --resume` goes on with a run."
        return ModelError(ModelErrorKind.BUDGET, f"another call could go past {' or '.join(caps)}", fix)

    async def reserve(self, request: ChatRequest, access: ModelAccess) -> Usage:
        """Reserves one call. Near the cap, the reservation allows fewer `output_tokens` than usual."""
        if not self.is_needed_for(access):
            return Usage(output_tokens=access.max_tokens)
        worst_case = Usage(
            input_tokens=int(estimate_input_tokens(request) * _INPUT_MARGIN), output_tokens=access.max_tokens
        )
        while not self.is_spent:
            worst_case.cost = cost_of(worst_case, access)
            if (status := await self.try_reserve(worst_case, access)) is ReservationStatus.HELD:
                return worst_case
            if status is ReservationStatus.LATER:
                await self.until_freed()
            elif worst_case.output_tokens > _MIN_OUTPUT_TOKENS:
                worst_case.output_tokens = max(_MIN_OUTPUT_TOKENS, worst_case.output_tokens * 3 // 4)
            else:
                self.is_spent = True
                self._freed.set()
        raise self.failure

    def is_needed_for(self, access: ModelAccess) -> bool:
        return self._max_cost is not None or self._max_tokens is not None

    async def try_reserve(self, worst_case: Usage, access: ModelAccess) -> ReservationStatus:
        if self._fits(worst_case):
            self._reservations.append(worst_case)
            return ReservationStatus.HELD
        return ReservationStatus.LATER if self._reservations else ReservationStatus.NEVER

    async def until_freed(self) -> None:
        self._freed.clear()
        await self._freed.wait()

    def settle(self, reserved: Usage | None, used: Usage | None) -> None:
        self._reservations = [each for each in self._reservations if each is not reserved]
        if used:
            self._spent.input_tokens += used.total_tokens
            self._spent.cost = (self._spent.cost or 0) + (used.cost or 0)
        self._freed.set()

    def _fits(self, reservation: Usage) -> bool:
        parts = [self._spent, *self._reservations, reservation]
        within_cost = self._max_cost is None or sum(part.cost or 0 for part in parts) <= self._max_cost
        within_tokens = (
            self._max_tokens is None or sum(part.total_tokens for part in parts) <= self._max_tokens
        )
        return within_cost and within_tokens
