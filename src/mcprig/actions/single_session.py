"""Runs one session for the sake of the server's answer, as `inspect` and single requests do."""

import asyncio
from typing import Any

from msgspec import Struct

from mcprig.actions.listeners import on_each_trial
from mcprig.core.documents import TraceEntry
from mcprig.core.events import Listener
from mcprig.core.finding import Level
from mcprig.core.plan import DEFAULT_SERVER, Plan, SessionPlan
from mcprig.core.record import EvidenceRecord
from mcprig.core.results import Report, Verdict
from mcprig.core.secrets import Redactor
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server
from mcprig.core.trace import trace_of
from mcprig.engine import RunContext, execute


class SessionOutcome(Struct):
    report: Report
    records: list[EvidenceRecord]
    redactor: Redactor
    trace: list[TraceEntry] | None

    def common_fields(self) -> dict[str, Any]:
        """Returns the fields of a `SessionDocument`."""
        report = self.report
        unpassed = (each for each in report.results if each.verdict not in (Verdict.PASSED, Verdict.SKIPPED))
        return {
            "verdict": report.verdict,
            "reason": next((result.reason for result in unpassed), None),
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
    records: list[EvidenceRecord] = []
    collect = on_each_trial(lambda trial: records.extend(trial.evidence), listener)
    plan = Plan(sessions=(session,), settings=settings)
    report = await execute(RunContext(plan, {DEFAULT_SERVER: server}, stop), collect)
    redactor = Redactor(server.secrets)
    trace = list(trace_of(records, redactor)) if settings.trace else None
    return SessionOutcome(report, records, redactor, trace)
