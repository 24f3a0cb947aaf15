"""A short run whose point is the server's answer: what `inspect` and single requests share."""

import asyncio
from typing import Any

from msgspec import Struct

from mcprig.core.documents import TraceEntry, trace_entry
from mcprig.core.events import Event, Listener, TrialFinished
from mcprig.core.evidence import Record
from mcprig.core.finding import Level
from mcprig.core.limits import Limits
from mcprig.core.plan import DEFAULT_SERVER, Plan, SessionPlan
from mcprig.core.results import Report, Verdict
from mcprig.core.secrets import Redactor
from mcprig.core.target import Server
from mcprig.engine import execute


class VisitOptions(Struct, frozen=True, kw_only=True):
    protocol: str | None = None
    limits: Limits = Limits()
    trace: bool = False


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
    options: VisitOptions,
    listener: Listener,
    stop: asyncio.Event | None,
) -> SessionOutcome:
    records: list[Record] = []

    def keep(event: Event) -> None:
        if isinstance(event, TrialFinished):
            records.extend(event.evidence)
        listener(event)

    plan = Plan(sessions=(session,), limits=options.limits, trace=options.trace)
    report = await execute(plan, {DEFAULT_SERVER: server}, keep, stop)
    redactor = Redactor(server.secrets)
    trace = (
        [entry for record in records if (entry := trace_entry(record, redactor))] if options.trace else None
    )
    return SessionOutcome(report, records, redactor, trace)
