"""The one run of `ready`: the checks that it makes, and a trial for each requirement."""

import asyncio
from collections.abc import Callable

from msgspec import structs

from mcprig.actions.check import CheckOptions, PreparedCheck
from mcprig.actions.listeners import on_each_trial
from mcprig.actions.single_session import run_single_session
from mcprig.core.checklist import Checklist, ChecklistItem, RequirementStatus
from mcprig.core.events import Event, TrialFinished, TrialStarted
from mcprig.core.finding import Finding
from mcprig.core.plan import ProbeCase, SessionPlan
from mcprig.core.results import Report, TrialResult, Verdict
from mcprig.core.secrets import Redactor, redacted
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server
from mcprig.engine import RunContext, execute
from mcprig.engine.verdicts import decide, withhold_pass
from mcprig.probes import NotApplicable
from mcprig.requirements.checked import CheckedServer
from mcprig.requirements.grading import GradedRequirement, grade
from mcprig.requirements.profile import E, RequirementProfile

SESSION = "ready"


class ReadyRun:
    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._checklists: list[Checklist] = []
        self._checks: list[tuple[PreparedCheck, Report]] = []
        self._explained_tools: set[str] = set()
        # A check's trials are reported last, since a requirement may yet name the cause of their findings.
        self._held: list[tuple[str, TrialFinished]] = []
        self._replaced: dict[int, Finding] = {}  # by the `id()` of a check's finding
        self.amendments: list[Callable[[Report], None]] = []

    def begin(self, what: str) -> None:
        """Shows what the user is waiting for."""
        self._run.emit(TrialStarted(SESSION, what))

    async def check(
        self, name: str, server: Server, options: CheckOptions, reproduce: str = ""
    ) -> CheckedServer:
        """`name` tells its trials from those of another check. `reproduce` is for all of its findings."""
        prepared, trials = PreparedCheck(server, options, asyncio.Event()), list[TrialFinished]()
        self._run.redactor.add(server.secrets)

        def listen(event: Event) -> None:
            if type(event) is TrialStarted:
                self.begin(f"{name}: {event.name}")
            elif type(event) is TrialFinished:
                for finding in event.findings if reproduce else ():
                    finding.reproduce = self._run.redactor.text(reproduce)
                trials.append(event)
                self._held.append((name, event))

        report = await execute(prepared.run, prepared.listening(listen))
        prepared.require_whole(report)
        self._checks.append((prepared, report))
        return CheckedServer(server, report, trials)

    async def open(self, server: Server, settings: RunSettings) -> CheckedServer:
        """Only starts it. What that shows is reported by the requirements alone."""
        self.begin("starting the server")
        self._run.redactor.add(server.secrets)
        trials = list[TrialFinished]()
        session = SessionPlan(id="open", cases=(ProbeCase("open"),), revision=settings.protocol, exit_grace=0)
        outcome = await run_single_session(
            server, session, settings, on_each_trial(trials.append, lambda _: None), None
        )
        return CheckedServer(server, outcome.report, trials)

    def grade(
        self, profile: RequirementProfile[E], evidence: E, subject: str, reproduce: str = ""
    ) -> Checklist:
        """`subject` says what the evidence is of, as in "weather-mcp 1.2.0"."""
        items = [
            self._report(
                profile.target, grade(rule, judge, evidence, profile.source_of(rule, evidence)), reproduce
            )
            for rule, judge in profile.requirements
        ]
        checklist = Checklist(
            target=profile.target, title=profile.title, dated=profile.dated, subject=subject, items=items
        )
        self._checklists.append(redacted(checklist, self.redactor))
        return checklist

    def has_replaced(self, finding: Finding) -> bool:
        return id(finding) in self._replaced

    @property
    def redactor(self) -> Redactor:
        return self._run.redactor.for_reports

    def _report(self, target: str, graded: GradedRequirement, reproduce: str) -> ChecklistItem:
        run, name = self._run, graded.rule.id
        findings = run.finalize(
            structs.replace(each, trials=[name], reproduce=reproduce) for each in graded.findings()
        )
        for unmet, finding in zip(graded.unmet, findings, strict=True):
            if not finding.suppressed:
                self._replaced |= dict.fromkeys(map(id, unmet.replaces), finding)
                self._explained_tools.update(filter(None, [unmet.failing_tool]))
        item = graded.item(findings)
        is_left_out = item.status in (RequirementStatus.NOT_CHECKED, RequirementStatus.FOR_A_PERSON)
        skip = NotApplicable(f"{item.status.replace('_', ' ')}: {item.reason}") if is_left_out else None
        verdict, reason, _ = decide(findings, run.settings, skip)
        reason = reason and run.redactor.for_reports.text(reason)
        result = TrialResult(id=name, case=f"{target}::{name}", name=name, verdict=verdict, reason=reason)
        run.emit(TrialFinished(SESSION, result, findings, []))
        return item

    def report_checks(self) -> None:
        for name, trial in self._held:
            result = trial.result
            result = structs.replace(result, id=f"{name}/{result.id}", case=f"{name}/{result.case}")
            findings = [
                structs.replace(self._replaced.get(id(each), each), trials=[result.id])
                for each in trial.findings
            ]
            if result.verdict is Verdict.FAILED and not self._replaced.keys().isdisjoint(
                map(id, trial.findings)
            ):
                # The cause may be the environment's.
                result.verdict, result.reason, _ = decide(findings, self._run.settings)
            self._run.emit(TrialFinished(SESSION, result, findings, trial.evidence, trial.probe))

    def amend(self, report: Report) -> None:
        report.checklists = self._checklists
        for prepared, own in self._checks:
            notes = (*prepared.warnings(own, self._explained_tools), *own.notes)
            report.notes += [note for note in notes if note not in report.notes]
            if own.verdict is not Verdict.PASSED:
                withhold_pass(report)
            report.servers, report.coverage, report.upstream = own.servers, own.coverage, own.upstream
        for amend in self.amendments:
            amend(report)
