"""A cap on cost and tokens that holds with calls in flight: each reserves the most that it can take."""

import asyncio
from enum import IntEnum

from mcprig.core.transcript import Usage
from mcprig.models.chat import ChatRequest, ModelError, ModelErrorKind
from mcprig.models.prices import cost_of, tokens_in
from mcprig.models.providers import ModelAccess

_LEAST_OUTPUT = 64
_INPUT_MARGIN = 1.5  # tokenizers differ


class ReservationStatus(IntEnum):
    HELD = 0
    LATER = 1  # when a call in flight has ended, perhaps
    NEVER = 2


class Budget:
    def __init__(self, cost: float | None = None, tokens: int | None = None) -> None:
        self._cost = cost
        self._tokens = tokens
        self._spent = Usage(cost=0)
        self._held: list[Usage] = []
        self._freed = asyncio.Event()
        self.is_spent = False

    @property
    def failure(self) -> ModelError:
        caps = [f"--max-cost {self._cost:g}"] if self._cost is not None else []
        caps += [f"--max-total-tokens {self._tokens}"] if self._tokens is not None else []
        fix = "Raise the cap. `mcprig run --resume` goes on with a run."
        return ModelError(ModelErrorKind.BUDGET, f"another call could go past {' or '.join(caps)}", fix)

    async def reserve(self, request: ChatRequest, access: ModelAccess) -> Usage:
        """Its `output_tokens` are what the call may ask for, which near the cap is less than usual."""
        if not self.is_needed_for(access):
            return Usage(output_tokens=access.max_tokens)
        worst = Usage(input_tokens=int(tokens_in(request) * _INPUT_MARGIN), output_tokens=access.max_tokens)
        while not self.is_spent:
            worst.cost = cost_of(worst, access)
            if (room := await self.hold(worst, access)) is ReservationStatus.HELD:
                return worst
            if room is ReservationStatus.LATER:
                await self.until_freed()
            elif worst.output_tokens > _LEAST_OUTPUT:
                worst.output_tokens = max(_LEAST_OUTPUT, worst.output_tokens * 3 // 4)
            else:
                self.is_spent = True
                self._freed.set()
        raise self.failure

    def is_needed_for(self, access: ModelAccess) -> bool:
        return self._cost is not None or self._tokens is not None

    async def hold(self, worst: Usage, access: ModelAccess) -> ReservationStatus:
        if self._fits(worst):
            self._held.append(worst)
            return ReservationStatus.HELD
        return ReservationStatus.LATER if self._held else ReservationStatus.NEVER

    async def until_freed(self) -> None:
        self._freed.clear()
        await self._freed.wait()

    def settle(self, held: Usage | None, used: Usage | None) -> None:
        self._held = [each for each in self._held if each is not held]
        if used:
            self._spent.input_tokens += used.total_tokens
            self._spent.cost = (self._spent.cost or 0) + (used.cost or 0)
        self._freed.set()

    def _fits(self, more: Usage) -> bool:
        parts = [self._spent, *self._held, more]
        within_cost = self._cost is None or sum(part.cost or 0 for part in parts) <= self._cost
        return within_cost and (
            self._tokens is None or sum(part.total_tokens for part in parts) <= self._tokens
        )
