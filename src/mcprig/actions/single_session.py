"""A short run whose point is the server's answer: what `inspect` and single requests share."""

import asyncio
from typing import Any

from msgspec import Struct

from mcprig.core.documents import TraceEntry
from mcprig.core.events import Event, Listener, TrialFinished
from mcprig.core.finding import Level
from mcprig.core.plan import DEFAULT_SERVER, Plan, SessionPlan
from mcprig.core.record import Record
from mcprig.core.results import Report, Verdict
from mcprig.core.secrets import Redactor
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server
from mcprig.core.trace import trace_of
from mcprig.engine import RunContext, execute


class SessionOutcome(Struct):
    report: Report
    records: list[Record]
    redactor: Redactor
    trace: list[TraceEntry] | None

    def outcome(self) -> dict[str, Any]:
        """The fields that every such document has."""
        report = self.report
        undecided = (
            result.reason
            for result in report.results
            if result.verdict not in (Verdict.PASSED, Verdict.SKIPPED)
        )
        return {
            "verdict": report.verdict,
            "reason": next(undecided, None),
            "server": report.servers[0] if report.servers else None,
            "findings": [finding for finding in report.findings if finding.level is not Level.INFO],
            "interrupted": report.interrupted,
            "trace": self.trace,
        }


async def run_single_session(
    server: Server,
    session: SessionPlan,
    settings: RunSettings,
    listener: Listener,
    stop: asyncio.Event | None,
) -> SessionOutcome:
    records: list[Record] = []

    def keep(event: Event) -> None:
        if isinstance(event, TrialFinished):
            records.extend(event.evidence)
        listener(event)

    plan = Plan(sessions=(session,), settings=settings)
    report = await execute(RunContext(plan, {DEFAULT_SERVER: server}, stop), keep)
    redactor = Redactor(server.secrets)
    trace = list(trace_of(records, redactor)) if settings.trace else None
    return SessionOutcome(report, records, redactor, trace)
