"""What Temporal runs. Only numbers and names pass through here: the rest is in the store."""

import asyncio
import zlib
from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from enum import IntEnum

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, FailureError

from mcprig.core.version import VERSION

SHARED_QUEUE = "mcprig"  # a queue that the workers of every version poll, so that they can be listed
PLAIN = "plain"
SEGMENT = 1000  # sessions in one history. Temporal allows 51,200 events, and each session takes up to 15
MAX_ATTEMPTS = 5
_HEARTBEAT_TIMEOUT = timedelta(seconds=8)  # after which a worker counts as lost


def queue_for(need: str) -> str:
    return f"mcprig-{VERSION}-{need}"


class Phase(IntEnum):
    """The phases run one after the other, as in a local run."""

    SCRIPTED = 0
    PARALLEL = 1
    ALONE = 2


class SessionStatus(IntEnum):
    OK = 0
    FAILED = 1
    AWAITS_JUDGE = 2


@dataclass
class JobSessionRef:
    job: str
    store: str
    position: int = 0


@dataclass
class RunInput:
    job: str
    store: str
    needs: list[str]
    kinds: str  # each session's phase and need, packed
    concurrency: list[int]  # by phase
    bails: bool
    has_budget: bool
    start: int = 0
    cancelled: list[int] = field(default_factory=list)


def packed(kinds: list[tuple[Phase, int]]) -> str:
    """A plan repeats itself, so a million sessions take a few kilobytes."""
    return b64encode(zlib.compress(bytes(phase * 64 + need for phase, need in kinds))).decode()


@workflow.defn(name="mcprig-run")
class RunWorkflow:
    @workflow.init
    def __init__(self, run_input: RunInput) -> None:
        self._input, self._cancelled = run_input, set(run_input.cancelled)
        self._running: dict[int, asyncio.Task[None]] = {}
        self._has_bailed = False
        self._fatal_error: ApplicationError | None = None

    @workflow.signal
    def cancel_sessions(self, positions: list[int]) -> None:
        self._cancelled.update(positions)
        for position in positions:
            if position in self._running:
                self._running[position].cancel()

    @workflow.run
    async def run(self, run_input: RunInput) -> None:
        kinds, end = zlib.decompress(b64decode(run_input.kinds)), run_input.start + SEGMENT
        try:
            await self._run_segment(kinds[run_input.start : end])
        except asyncio.CancelledError:
            for task in self._running.values():
                task.cancel()
            await workflow.wait_condition(lambda: not self._running)
            await self._close_budget()
            raise
        if end < len(kinds) and not (self._has_bailed or self._fatal_error):
            later = sorted(position for position in self._cancelled if position >= end)
            workflow.continue_as_new(replace(run_input, start=end, cancelled=later))
        await self._close_budget()
        if self._fatal_error:
            raise ApplicationError(self._fatal_error.message, non_retryable=True)

    async def _run_segment(self, kinds: bytes) -> None:
        run_input, current = self._input, None
        for position, kind in enumerate(kinds, run_input.start):
            phase, need = divmod(kind, 64)
            await self._until_fewer_than(run_input.concurrency[phase] if phase == current else 1)
            if self._has_bailed or self._fatal_error:
                break
            if position not in self._cancelled:
                current, ref = phase, JobSessionRef(run_input.job, run_input.store, position)
                self._running[position] = task = asyncio.create_task(
                    self._run_session(ref, run_input.needs[need])
                )
                task.add_done_callback(lambda _, position=position: self._running.pop(position))  # type: ignore[misc]
        await self._until_fewer_than(1)

    async def _until_fewer_than(self, limit: int) -> None:
        await workflow.wait_condition(lambda: len(self._running) < limit)

    async def _run_session(self, ref: JobSessionRef, need: str) -> None:
        """A test that fails is an activity that succeeds, so Temporal never runs it again."""
        try:
            if (status := await _activity("run_session", ref, need)) == SessionStatus.AWAITS_JUDGE:
                status = await _activity("judge", ref, PLAIN)
            self._has_bailed |= self._input.bails and status == SessionStatus.FAILED
        except ActivityError as error:  # the caller finds no result, and says so
            if isinstance(error.cause, ApplicationError) and error.cause.non_retryable:
                self._fatal_error = error.cause

    async def _close_budget(self) -> None:
        if self._input.has_budget:
            budget = workflow.get_external_workflow_handle(budget_workflow_id(self._input.job))
            with suppress(FailureError):
                await budget.signal("close")


def budget_workflow_id(job: str) -> str:
    return f"mcprig-{job}-budget"


async def _activity(name: str, ref: JobSessionRef, need: str) -> int:
    status: int = await workflow.execute_activity(
        name,
        ref,
        task_queue=queue_for(need),
        start_to_close_timeout=timedelta(days=1),
        heartbeat_timeout=_HEARTBEAT_TIMEOUT,
        retry_policy=RetryPolicy(maximum_attempts=MAX_ATTEMPTS),
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    )
    return status


@workflow.defn(name="mcprig-worker-check")
class WorkerCheckWorkflow:
    """A worker answers this however busy it is. With `ref`, it also shows that it can prepare that job."""

    @workflow.run
    async def run(self, ref: JobSessionRef | None) -> None:
        if ref:
            once = RetryPolicy(maximum_attempts=1)
            await workflow.execute_local_activity(
                "prepare", ref, start_to_close_timeout=timedelta(minutes=2), retry_policy=once
            )
