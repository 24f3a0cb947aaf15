"""Faults that a call raised where nobody was there to see them."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from msgspec import structs

from mcprig.core.finding import Finding
from mcprig.testing.errors import ServerFault
from mcprig.testing.scope import RunningTest


@dataclass(eq=False)
class CallReceiver:
    """Whoever waits for one call."""

    test: RunningTest | None
    task: "asyncio.Task[Any] | None" = None
    has_left: bool = False  # the wait was cancelled, or the test ended first

    @property
    def missed_it(self) -> bool:
        # asyncio has no public way to ask whether a task's exception was retrieved.
        return self.has_left or getattr(self.task, "_log_traceback", False)


# Work that is handed to the portal's loop keeps the caller's context.
async_receiver: ContextVar[CallReceiver | None] = ContextVar("async_receiver", default=None)


@contextmanager
def receiving(task: "asyncio.Task[Any] | None") -> Iterator[None]:
    """Around the wait of an async caller, who may be gone by the time that a fault reaches it."""
    __tracebackhide__ = True
    receiver, outer = CallReceiver(RunningTest.current, task), async_receiver.get()
    async_receiver.set(receiver)
    try:
        yield
    except BaseException as error:
        receiver.has_left = not isinstance(error, Exception)  # asyncio's and Trio's cancellations are not
        raise
    finally:
        async_receiver.set(outer)


class UnreceivedFaults:
    """Used on the portal's loop only."""

    def __init__(self) -> None:
        self._raised: list[tuple[CallReceiver, list[Finding]]] = []

    def __bool__(self) -> bool:
        return bool(self._raised)

    def add(self, receiver: CallReceiver, fault: ServerFault) -> None:
        if fault.findings:  # copies, since a passing test's own findings are marked as accepted
            self._raised.append((receiver, [structs.replace(each) for each in fault.findings]))

    def raise_any(self, test: RunningTest | None) -> None:
        """Those of `test`, or with None those of every test."""
        due = [each for each in self._raised if test in (None, each[0].test)]
        missed = [each for each in due if each[0].missed_it]
        # A task that has not ended may yet lose its exception.
        self._raised = [
            each
            for each in self._raised
            if each not in due or (each not in missed and each[0].task and not each[0].task.done())
        ]
        if missed:
            findings = [finding for _, found in missed for finding in found]
            origin = f" of {first.nodeid}" if (first := missed[0][0].test) else ""
            message = f"Nobody waited for the answer to a call{origin}:\n{ServerFault('', findings)}"
            raise ServerFault(message, findings)
