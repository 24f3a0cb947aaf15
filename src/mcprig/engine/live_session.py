"""A session with no plan: a program or a person decides on each operation, and may start several at once."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext, suppress
from typing import Any, Generic, TypeVar

from mcprig.core.evidence import Exchange, Frame, NoResponseReason, stderr_in
from mcprig.core.finding import Finding
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.limits import STDERR_BYTES
from mcprig.core.plan import DEFAULT_SERVER, Plan, SessionPlan
from mcprig.core.record import EvidenceRecord
from mcprig.core.secrets import Redactor, redactor_for
from mcprig.core.settings import RunSettings
from mcprig.core.steps import Step
from mcprig.core.target import Server
from mcprig.core.upstream_evidence import UpstreamRequest
from mcprig.engine.context import RunContext
from mcprig.engine.failures import StepFailure
from mcprig.engine.findings import finalize
from mcprig.engine.requests import own_notifications, own_requests, prepare_request, send_request
from mcprig.engine.scheduling import Slot
from mcprig.engine.server_session import ServerSession
from mcprig.engine.verdicts import PASSED, decide, worst
from mcprig.matchers import Observed
from mcprig.matchers.activity import full_method
from mcprig.wire.answers import ClientAnswers
from mcprig.wire.connection import call_collector
from mcprig.wire.errors import CannotOpen, NoAnswer, WireError
from mcprig.wire.subscription import Subscription

T = TypeVar("T")


class Operation(Generic[T]):
    """One thing that was asked of a live session, and what came of it."""

    value: T  # unless there is an error
    error: Exception | None = None
    decision = PASSED
    has_overlapped = False  # with another operation

    def __init__(self, sessions: Sequence["LiveSession"], redactor: Redactor) -> None:
        self.redactor = redactor  # for the secrets of all its servers
        self.calls: set[int] = set()
        self.records: dict[LiveSession, list[EvidenceRecord]] = {session: [] for session in sessions}
        self.findings: dict[LiveSession, list[Finding]] = {session: [] for session in sessions}
        self.shared_findings: list[Finding] = []  # that came while it ran, and fit other operations too

    def decide(self) -> None:
        """Each server's findings count under that server's settings."""
        outcome = None if isinstance(self.error, StepFailure) else self.error
        decisions = [decide(found, session.settings, outcome) for session, found in self.findings.items()]
        self.decision = worst(sorted(decisions, key=lambda decision: not decision.findings))


class LiveSession:
    """A finding goes to the operation whose call showed it.

    Where operations overlap, some findings fit none of them. Those wait for `verify`, so that they are
    neither lost nor blamed on a sound call.
    """

    def __init__(
        self, server: Server, settings: RunSettings, answers: ClientAnswers, command: str = "check"
    ) -> None:
        plan = SessionPlan(id="live", cases=(), revision=settings.protocol)
        self._run = RunContext(
            Plan(command=command, sessions=(plan,), settings=settings), {DEFAULT_SERVER: server}
        )
        self._server, self.settings, self.redactor = server, settings, self._run.redactor
        self.session = ServerSession(self._run, plan, DEFAULT_SERVER, Slot())
        self.session.answers = answers
        self.session.listeners.append(self._on_notification)
        self.on_evidence: Callable[[list[EvidenceRecord], list[Finding]], None] = lambda records, findings: (
            None
        )
        self.subscriptions: list[Subscription] = []
        self._operations: list[Operation[Any]] = []
        self._unattributed: list[Finding] = []
        self._notified = asyncio.Event()
        self.findings: list[Finding] = []
        self.clear()

    def clear(self) -> None:
        self.notifications: list[Frame] = []
        self._awaited: set[int] = set()  # the indexes of the notifications that a wait has returned
        self.stderr = ""
        self.requests: list[UpstreamRequest] = []

    async def perform(
        self, work: Callable[[], Awaitable[T]], others: Sequence["LiveSession"] = ()
    ) -> Operation[T]:
        """Runs `work`, which may use the `others` too. What it raises becomes the operation's `error`."""
        lives = (self, *others)
        operation: Operation[T] = Operation(
            lives, redactor_for(each._server for each in lives) if others else self.redactor
        )
        for live in lives:
            live._begin(operation)
        token = call_collector.set(operation.calls)
        try:
            try:
                operation.value = await work()
            except Exception as error:
                operation.error = error
            for live in lives:
                await live._end(operation)
        except BaseException:
            for live in lives:
                live._unattributed += operation.findings[live]
            raise
        finally:
            call_collector.reset(token)
            for live in lives:
                live._operations.remove(operation)
        if isinstance(operation.error, StepFailure):
            self.report(operation.error.findings, operation)
        operation.decide()
        return operation

    def report(self, findings: list[Finding], operation: Operation[Any]) -> None:
        """Adds findings that do not come from the evidence, such as those about an agent."""
        findings = finalize(findings, operation.redactor, self.settings)
        operation.findings[self] += findings
        self.findings += findings
        self.on_evidence([], findings)

    def replace_findings(self, findings: list[Finding], operation: Operation[Any]) -> None:
        """With their cause, which the session could not see."""
        self.findings = [each for each in self.findings if each not in operation.findings[self]]
        operation.findings[self] = []
        self.report(findings, operation)
        operation.decide()

    async def request(self, step: Step, timeout: float | None = None) -> tuple[Exchange, Observed]:
        """For use within `perform`. What is observed has the notifications that came for this request."""
        client = await prepare_request(step, self.session)
        watching = own_requests([self.session]) if self.session.stand_in else nullcontext()
        with own_notifications(client) as received, watching as made:
            exchange, observed = await send_request(step, client, timeout, asks_progress=True)
        observed.notifications, observed.requests = received, made
        return exchange, observed

    def tool_calls_of(self, operation: Operation[Any]) -> list[Exchange]:
        """The last exchange of each tool call that the operation made in this session."""
        exchanges = (
            each for each in operation.records[self] if type(each) is Exchange and each.method == "tools/call"
        )
        return [each for each in exchanges if not each.goes_on]

    def stderr_so_far(self) -> str:
        """With what it has written during a request that has no answer yet."""
        return self.stderr + self.redactor.text(stderr_in(self.session.recorder.records))

    @property
    def needs_verifying(self) -> bool:
        return bool(self.session.recorder.records or self._unattributed)

    def verify(self) -> Operation[None]:
        """Gives the findings that no operation has answered for, such as those of late messages."""
        self.grade()
        operation: Operation[None] = Operation([self], self.redactor)
        operation.value, operation.findings[self], self._unattributed = None, self._unattributed, []
        operation.decide()
        return operation

    async def subscribe(self, uris: Sequence[str]) -> None:
        client = await self.session.client()
        wanted: JsonObject = {
            f"{name}ListChanged": True
            for name in ("tools", "prompts", "resources")
            if client.identity.supports(name, "listChanged")
        }
        if uris:
            wanted["resourceSubscriptions"] = list(uris)
        self.subscriptions.append(await client.subscribe(wanted))

    async def unsubscribe(self) -> None:
        while self.subscriptions:
            if (subscription := self.subscriptions.pop()).is_connected:
                await subscription.close()

    async def next_notification(self, method: str, timeout: float) -> JsonObject | None:
        """The first with this method that no earlier wait has returned. None if none comes in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while True:
                    for index, frame in enumerate(self.notifications):
                        if index not in self._awaited and frame.method in (method, full_method(method)):
                            self._awaited.add(index)
                            return dict(frame.message)
                    self._notified.clear()
                    await self._notified.wait()
        return None

    def _on_notification(self, frame: Frame) -> None:
        self.notifications.append(frame)
        self._notified.set()

    def _begin(self, operation: Operation[Any]) -> None:
        for other in self._operations:
            other.has_overlapped = operation.has_overlapped = True
        self._operations.append(operation)

    async def _end(self, operation: Operation[Any]) -> None:
        if isinstance(operation.error, NoAnswer):
            await self.session.recover(operation.error)
        if operation.has_overlapped:
            async with self.session.connecting:  # the rules need an opening whole
                pass
        self.grade()
        if operation.shared_findings and isinstance(operation.error, WireError) and _is_lost(operation.error):
            # The connection was lost, so these say why the operation failed.
            operation.findings[self] += operation.shared_findings
            self._unattributed = [
                each for each in self._unattributed if each not in operation.shared_findings
            ]

    def grade(self) -> None:
        """Grades all new evidence, and hands it to the operations in progress."""
        operations = self._operations
        if len(operations) == 1 and not operations[0].has_overlapped:
            records, findings = self.session.grade()
            findings = findings and self._run.finalize(findings, records)
            operations[0].records[self] += records
            operations[0].findings[self] += findings
        else:
            records, by_call = self.session.grade_by_call()
            findings = self._run.finalize((finding for _, finding in by_call), records)
            owners = {call: operation for operation in operations for call in operation.calls}
            for record in records:
                for operation in [owners[record.call]] if record.call in owners else operations:
                    operation.records[self].append(record)
            for (call, _), finding in zip(by_call, findings, strict=True):
                if call in owners:
                    owners[call].findings[self].append(finding)
                else:
                    self._unattributed.append(finding)
                    for operation in operations:
                        operation.shared_findings.append(finding)
        self.findings += findings
        if self.session.stand_in:
            self.requests += (record for record in records if type(record) is UpstreamRequest)
        if stderr := stderr_in(records):
            self.stderr = (self.stderr + self.redactor.text(stderr))[-STDERR_BYTES:]
        self.on_evidence(records, findings)


def _is_lost(error: WireError) -> bool:
    return isinstance(error, CannotOpen) or error.exchange.failure not in (None, NoResponseReason.TIMEOUT)
