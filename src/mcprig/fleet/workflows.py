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

EVERYONE = "mcprig"  # a queue that the workers of every version poll, so that they can be listed
PLAIN = "plain"
SEGMENT = 1000  # sessions in one history. Temporal allows 51,200 events, and each session takes up to 15
MOST_ATTEMPTS = 5
_SILENCE = timedelta(seconds=8)  # after which a worker counts as lost


def queue_for(need: str) -> str:
    return f"mcprig-{VERSION}-{need}"


class Phase(IntEnum):
    """As in a local run, one after the other."""

    SCRIPTED = 0
    TOGETHER = 1
    ALONE = 2


class SessionStatus(IntEnum):
    FINE = 0
    FAILED = 1
    AWAITS_THE_JUDGE = 2


@dataclass
class SessionRef:
    job: str
    store: str
    position: int = 0


@dataclass
class RunInput:
    job: str
    store: str
    needs: list[str]
    kinds: str  # each session's phase and need, packed
    widths: list[int]  # by phase
    bails: bool
    has_ledger: bool
    start: int = 0
    halted: list[int] = field(default_factory=list)


def packed(kinds: list[tuple[Phase, int]]) -> str:
    """A plan repeats itself, so a million sessions take a few kilobytes."""
    return b64encode(zlib.compress(bytes(phase * 64 + need for phase, need in kinds))).decode()


@workflow.defn(name="mcprig-run")
class RunWorkflow:
    @workflow.init
    def __init__(self, work: RunInput) -> None:
        self._work, self._halted = work, set(work.halted)
        self._running: dict[int, asyncio.Task[None]] = {}
        self._has_bailed = False
        self._refusal: ApplicationError | None = None

    @workflow.signal
    def halt(self, positions: list[int]) -> None:
        self._halted.update(positions)
        for position in positions:
            if position in self._running:
                self._running[position].cancel()

    @workflow.run
    async def run(self, work: RunInput) -> None:
        kinds, end = zlib.decompress(b64decode(work.kinds)), work.start + SEGMENT
        try:
            await self._run_segment(kinds[work.start : end])
        except asyncio.CancelledError:
            for task in self._running.values():
                task.cancel()
            await workflow.wait_condition(lambda: not self._running)
            await self._close_the_ledger()
            raise
        if end < len(kinds) and not (self._has_bailed or self._refusal):
            workflow.continue_as_new(
                replace(work, start=end, halted=sorted(each for each in self._halted if each >= end))
            )
        await self._close_the_ledger()
        if self._refusal:
            raise ApplicationError(self._refusal.message, non_retryable=True)

    async def _run_segment(self, kinds: bytes) -> None:
        work, current = self._work, None
        for position, kind in enumerate(kinds, work.start):
            phase, need = divmod(kind, 64)
            await self._until_fewer_than(work.widths[phase] if phase == current else 1)
            if self._has_bailed or self._refusal:
                break
            if position not in self._halted:
                current, part = phase, SessionRef(work.job, work.store, position)
                self._running[position] = task = asyncio.create_task(self._carry_out(part, work.needs[need]))
                task.add_done_callback(lambda _, position=position: self._running.pop(position))  # type: ignore[misc]
        await self._until_fewer_than(1)

    async def _until_fewer_than(self, width: int) -> None:
        await workflow.wait_condition(lambda: len(self._running) < width)

    async def _carry_out(self, part: SessionRef, need: str) -> None:
        """A test that fails is an activity that succeeds, so Temporal never runs it again."""
        try:
            if (outcome := await _activity("play", part, need)) == SessionStatus.AWAITS_THE_JUDGE:
                outcome = await _activity("judge", part, PLAIN)
            self._has_bailed |= self._work.bails and outcome == SessionStatus.FAILED
        except ActivityError as error:  # the caller finds no result, and says so
            if isinstance(error.cause, ApplicationError) and error.cause.non_retryable:
                self._refusal = error.cause

    async def _close_the_ledger(self) -> None:
        if self._work.has_ledger:
            with suppress(FailureError):
                await workflow.get_external_workflow_handle(budget_workflow_id(self._work.job)).signal(
                    "close"
                )


def budget_workflow_id(job: str) -> str:
    return f"mcprig-{job}-ledger"


async def _activity(name: str, part: SessionRef, need: str) -> int:
    outcome: int = await workflow.execute_activity(
        name,
        part,
        task_queue=queue_for(need),
        start_to_close_timeout=timedelta(days=1),
        heartbeat_timeout=_SILENCE,
        retry_policy=RetryPolicy(maximum_attempts=MOST_ATTEMPTS),
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    )
    return outcome


@workflow.defn(name="mcprig-roll-call")
class WorkerCheckWorkflow:
    """A worker answers this however busy it is. With a part, it also shows that it can do that job."""

    @workflow.run
    async def run(self, part: SessionRef | None) -> None:
        if part:
            once = RetryPolicy(maximum_attempts=1)
            await workflow.execute_local_activity(
                "prepare", part, start_to_close_timeout=timedelta(minutes=2), retry_policy=once
            )
