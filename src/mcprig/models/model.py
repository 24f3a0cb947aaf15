"""A model that is ready for use, with rate limits, retries, prices and the budget applied."""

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
from mcprig.models.http_log import unlogged
from mcprig.models.prices import cost_of, estimate_input_tokens
from mcprig.models.provider_client import ProviderClient
from mcprig.models.providers import ModelAccess
from mcprig.schemas.tokens import estimate_tokens

Send = Callable[[ProviderClient, int], Awaitable[Completion]]  # the int is the limit on output tokens
_FIRST_BACKOFF = 0.5
_MAX_BACKOFF = 30.0
_MAX_RETRY_AFTER = 120.0  # the longest wait that a provider may ask for


class Model:
    def __init__(self, access: ModelAccess, budget: Budget) -> None:
        self.access = access
        self.label = access.label
        self._budget = budget
        self._client: ProviderClient | None = None
        self._resources = AsyncExitStack()
        self._open_lock = asyncio.Lock()
        self._concurrency_limit: AbstractAsyncContextManager[object] = (
            asyncio.Semaphore(access.concurrency) if access.concurrency else nullcontext()
        )
        self._next_request_at = self._paused_until = 0.0
        # Waits for a fleet's shared rate limit.
        self.wait_for_fleet: Callable[[], Awaitable[None]] | None = None
        fix = "Set a provider's key, or name a model with --models or --judge. "
        fix += "--no-evals skips the tests that need one."
        self._setup_error = (
            ModelError(ModelErrorKind.SETUP, access.setup_problem, fix) if access.setup_problem else None
        )

    @property
    def blocking_error(self) -> ModelError | None:
        """The error that every further request would fail with, if there is one."""
        return self._setup_error or (self._budget.failure if self._budget.is_spent else None)

    async def close(self) -> None:
        with unlogged():
            await self._resources.aclose()
        self._client = None

    async def complete(self, request: ChatRequest) -> Completion:
        return await self.send_with_retries(
            request, lambda client, max_tokens: client.send(request, max_tokens)
        )

    async def send_with_retries(self, request: ChatRequest, send: Send) -> Completion:
        attempts = 0
        while True:
            if obstacle := self.blocking_error:
                raise obstacle.with_traceback(None)
            try:
                async with self._concurrency_limit:
                    return await self._attempt(request, send)
            except ModelError as failure:
                attempts += 1
                await self._wait_or_raise(failure, attempts)

    async def _wait_or_raise(self, failure: ModelError, attempts: int) -> None:
        if failure.kind is ModelErrorKind.SETUP:
            self._setup_error = failure
        if failure.kind is not ModelErrorKind.BUSY:
            raise failure
        if (wait := failure.retry_after) and wait > _MAX_RETRY_AFTER:
            raise ModelError(
                ModelErrorKind.BUSY, f"{failure} (it asks for a wait of {seconds(wait)})", failure.fix
            )
        if attempts > self.access.retries:
            raise ModelError(
                ModelErrorKind.BUSY, f"{failure} (after {count(attempts, 'attempt')})", failure.fix
            )
        if wait is None:
            backoff = min(_MAX_BACKOFF, _FIRST_BACKOFF * 2 ** (attempts - 1))
            await asyncio.sleep(backoff * random.uniform(0.75, 1))
        else:  # the wait applies to every request to this model
            self._paused_until = max(self._paused_until, monotonic() + wait)

    async def _attempt(self, request: ChatRequest, send: Send) -> Completion:
        client = self._client or await self._open()
        await self._wait_for_rate_limit()
        reserved, used = await self._budget.reserve(request, self.access), None
        try:
            started = monotonic()
            with unlogged():
                completion = await send(client, reserved.output_tokens)
            completion.seconds = monotonic() - started
            used = completion.usage = completion.usage or _estimate(request, completion)
            used.cost = cost_of(used, self.access)
        except ModelError as failure:
            used = reserved if failure.may_be_billed else None
            raise
        finally:
            self._budget.settle(reserved, used)
        is_limited_by_budget = reserved.output_tokens < self.access.max_tokens
        if is_limited_by_budget and completion.cutoff and completion.cutoff.is_output_limit:
            raise self._budget.failure
        return completion

    async def _wait_for_rate_limit(self) -> None:
        while (remaining := max(self._next_request_at, self._paused_until) - monotonic()) > 0:
            await asyncio.sleep(remaining)
        if rate := self.access.requests_per_minute:
            self._next_request_at = monotonic() + 60 / rate
        if self.wait_for_fleet:
            await self.wait_for_fleet()

    async def _open(self) -> ProviderClient:
        async with self._open_lock:
            if self._client is None:
                base_url = self.access.base_url
                if self.access.script:
                    from mcprig.models.scripted import ScriptedServer

                    server = ScriptedServer(self.access.script)
                    base_url = (await self._resources.enter_async_context(server)).url
                self._client = ProviderClient(self.access, base_url)
                self._resources.push_async_callback(self._client.close)
            return self._client


def _estimate(request: ChatRequest, completion: Completion) -> Usage:
    output_tokens = estimate_tokens(completion.message.text + compact(completion.message.tool_calls))
    return Usage(input_tokens=estimate_input_tokens(request), output_tokens=output_tokens, estimated=True)


class ModelPool:
    """The models of a run, by label, with one budget between them."""

    def __init__(self, accesses: dict[str, ModelAccess], budget: Budget | None = None) -> None:
        self.budget = budget or Budget()
        self.models = {label: Model(access, self.budget) for label, access in accesses.items()}

    async def close(self) -> None:
        for model in self.models.values():
            await model.close()
