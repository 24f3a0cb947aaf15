"""A model that is ready for use: paced, retried, priced and held to the budget."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext
from time import monotonic

from mcprig.core.jsonvalue import compact
from mcprig.core.text import count, seconds
from mcprig.core.transcript import Usage
from mcprig.models.budget import Budget
from mcprig.models.chat import ChatRequest, Completion, ModelError, ModelErrorKind
from mcprig.models.prices import cost_of, tokens_in
from mcprig.models.provider_client import ProviderClient
from mcprig.models.providers import ModelAccess
from mcprig.schemas.tokens import estimate_tokens

Send = Callable[[ProviderClient, int], Awaitable[Completion]]  # which is given the most output tokens
_FIRST_BACKOFF = 0.5
_LONGEST_BACKOFF = 30.0
_LONGEST_WAIT = 120.0  # that a provider may ask for


class Model:
    def __init__(self, access: ModelAccess, budget: Budget) -> None:
        self.access = access
        self.label = access.label
        self._budget = budget
        self._line: ProviderClient | None = None
        self._resources = AsyncExitStack()
        self._opening = asyncio.Lock()
        self._seats: AbstractAsyncContextManager[object] = (
            asyncio.Semaphore(access.concurrency) if access.concurrency else nullcontext()
        )
        self._next_turn = self._paused_until = 0.0
        self.among_others: Callable[[], Awaitable[None]] | None = None  # waits for its turn in a fleet
        fix = "Set a provider's key, or name a model with --models. --no-evals skips the tests that need one."
        self._refusal = ModelError(ModelErrorKind.SETUP, access.lack, fix) if access.lack else None

    @property
    def obstacle(self) -> ModelError | None:
        """Why no request is worth making."""
        return self._refusal or (self._budget.failure if self._budget.is_spent else None)

    async def close(self) -> None:
        await self._resources.aclose()
        self._line = None

    async def complete(self, request: ChatRequest) -> Completion:
        return await self.through(request, lambda line, max_tokens: line.send(request, max_tokens))

    async def through(self, request: ChatRequest, send: Send) -> Completion:
        tries = 0
        while True:
            if obstacle := self.obstacle:
                raise obstacle.with_traceback(None)
            try:
                async with self._seats:
                    return await self._once(request, send)
            except ModelError as failure:
                tries += 1
                await self._before_another_try(failure, tries)

    async def _before_another_try(self, failure: ModelError, tries: int) -> None:
        if failure.trouble is ModelErrorKind.SETUP:
            self._refusal = failure
        if failure.trouble is not ModelErrorKind.BUSY:
            raise failure
        if (wait := failure.wait) and wait > _LONGEST_WAIT:
            raise ModelError(
                ModelErrorKind.BUSY, f"{failure} (it asks for a wait of {seconds(wait)})", failure.fix
            )
        if tries > self.access.retries:
            raise ModelError(ModelErrorKind.BUSY, f"{failure} (after {count(tries, 'attempt')})", failure.fix)
        if wait is None:
            await asyncio.sleep(
                min(_LONGEST_BACKOFF, _FIRST_BACKOFF * 2 ** (tries - 1)) * random.uniform(0.75, 1)
            )
        else:  # it holds for every request to this model
            self._paused_until = max(self._paused_until, monotonic() + wait)

    async def _once(self, request: ChatRequest, send: Send) -> Completion:
        line = self._line or await self._open()
        await self._wait_for_turn()
        held, used = await self._budget.reserve(request, self.access), None
        try:
            completion = await send(line, held.output_tokens)
            used = completion.usage = completion.usage or _estimate(request, completion)
            used.cost = cost_of(used, self.access)
        except ModelError as failure:
            used = held if failure.may_be_billed else None
            raise
        finally:
            self._budget.settle(held, used)
        if completion.is_cut and held.output_tokens < self.access.max_tokens:
            raise self._budget.failure
        return completion

    async def _wait_for_turn(self) -> None:
        while (left := max(self._next_turn, self._paused_until) - monotonic()) > 0:
            await asyncio.sleep(left)
        if rate := self.access.requests_per_minute:
            self._next_turn = monotonic() + 60 / rate
        if self.among_others:
            await self.among_others()

    async def _open(self) -> ProviderClient:
        async with self._opening:
            if self._line is None:
                base_url = self.access.base_url
                if self.access.script:
                    from mcprig.models.scripted import ScriptedServer

                    server = ScriptedServer(self.access.script)
                    base_url = (await self._resources.enter_async_context(server)).url
                self._line = ProviderClient(self.access, base_url)
                self._resources.push_async_callback(self._line.close)
            return self._line


def _estimate(request: ChatRequest, completion: Completion) -> Usage:
    made = estimate_tokens(completion.said.text + compact(completion.said.wishes))
    return Usage(input_tokens=tokens_in(request), output_tokens=made, estimated=True)


class ModelPool:
    """The models of a run, by label, with one budget between them."""

    def __init__(self, accesses: dict[str, ModelAccess], budget: Budget | None = None) -> None:
        self.budget = budget or Budget()
        self.models = {label: Model(access, self.budget) for label, access in accesses.items()}

    async def close(self) -> None:
        for model in self.models.values():
            await model.close()
