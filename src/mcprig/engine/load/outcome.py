"""Turns a load that has ended into trials: one for each test, and one for the load as a whole."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from msgspec import structs

from mcprig.core.events import TrialFinished
from mcprig.core.evidence import Opened, Stderr, stderr_in
from mcprig.core.finding import Finding
from mcprig.core.load import LoadPart, ResourceUse
from mcprig.core.plan import WHOLE_LOAD, SessionPlan, TestCase
from mcprig.core.record import EvidenceRecord
from mcprig.core.resource_evidence import ResourceSeries, growth_in
from mcprig.core.results import Verdict
from mcprig.core.text import count, last_lines
from mcprig.engine.context import RunContext
from mcprig.engine.load.advice import advise
from mcprig.engine.load.repeated_test import RepeatedTest, has_failed
from mcprig.engine.load.state import LoadState
from mcprig.engine.server_session import ServerSession
from mcprig.engine.spec.results import TestAttempt, TrialResultBuilder
from mcprig.engine.verdicts import Decision, max_errors_excuses
from mcprig.rules.liveness import SERVER_STAYS_UP
from mcprig.rules.stand_ins import unmatched_outside_calls

_LATE_RECORDS = 200


class LoadOutcome:
    def __init__(
        self, run: RunContext, plan: SessionPlan, state: LoadState, own: Sequence[ServerSession]
    ) -> None:
        """`own` are the sessions that run the file's setup."""
        self._run, self._plan, self._state, self._own = run, plan, state, own
        self._results = TrialResultBuilder(run, plan, own)
        self.attempt = TestAttempt(WHOLE_LOAD)
        self._findings: dict[tuple[str, str | None], Finding] = {}
        self._latest: deque[EvidenceRecord] = deque(maxlen=_LATE_RECORDS)
        self._resources: list[ResourceUse] = []
        self._unanswered: Finding | None = None
        self._setup_has_failed = False

    def end_setup(self) -> bool:
        """Returns whether the load can begin."""
        self.collect()
        for record in self.attempt.records:  # the first client goes on with these processes
            if type(record) is Opened and not record.identity.transport.is_over_http:
                self._state.figures.openings.add(record.waited)
        self._setup_has_failed = bool(self.attempt.errors)
        return not self._setup_has_failed and bool(self._state.tests)

    def collect(self, sessions: Sequence[ServerSession] | None = None) -> None:
        """Takes the evidence that belongs to no test. From during the load, only the last is kept."""
        if sessions is None:
            self._results.collect(self.attempt)
            self._results.grade(self.attempt)
        for session in sessions or ():
            records, findings = session.grade()
            self.add_findings(session, findings)
            self._state.figures.add_calls(records, (), 0)  # a session may have opened, and had no turn
            if session in self._own:
                self._latest += records
            if session.stand_in and session in self._state.shared and not self._unanswered:
                self._unanswered = unmatched_outside_calls(records, self._run.redactor)
        if self._unanswered:
            self._state.stop(self._unanswered.message)

    def add_findings(self, session: ServerSession, findings: Iterable[Finding]) -> None:
        for finding in findings:
            finding.server = session.name
            self._findings.setdefault((finding.fingerprint, finding.subject), finding)

    def add_resources(self, session: ServerSession, series: ResourceSeries) -> None:
        self.add_findings(session, session.grade([series])[1])
        server = self._state.figures.names.get(session.name)
        self._resources += (
            ResourceUse(
                resource=resource,
                server=server,
                first=its.first,
                last=its.last,
                peak=its.peak,
                trend=its.trend,
            )
            for resource, its in growth_in(series).items()
        )

    def trials(self) -> Iterator[TrialFinished]:
        state, tests = self._state, {test.case.id: test for test in self._state.tests}
        if gone := self._finding_for_a_server_that_went():
            for test in state.tests:
                alike = (each for each in state.tests if set(test.servers) <= set(each.servers))
                test.replace_findings(max(each.server_was_up for each in alike), gone, self._run.settings)
        trials = [self._trial_of(case, tests.get(case.id)) for case in state.cases]
        yield from trials
        yield self._whole_load(trials, gone)

    def _finding_for_a_server_that_went(self) -> Finding | None:
        state, figures = self._state, self._state.figures
        if not state.went:
            return None
        work = (
            f"{count(figures.calls - figures.errors, 'call')} from {count(state.share.sessions, 'session')}"
        )
        fix = "Read its last output. Look for an error that nothing catches, or for a limit that it reached."
        records = [each for each in (*self._latest, *self.attempt.records) if type(each) is Stderr]
        stderr = last_lines(stderr_in(sorted(records, key=lambda each: each.at)))
        finding = SERVER_STAYS_UP.finding(f"after {work}, {state.went}", cause="load", fix=fix, stderr=stderr)
        return self._results.finalize(WHOLE_LOAD, [finding])[0]

    def _trial_of(self, case: TestCase, test: RepeatedTest | None) -> TrialFinished:
        if test and test.refusal:
            reason = f'it refused the arguments that mcprig made up: "{test.refusal}". Give some with --args'
            return self._results.not_run(case, Verdict.SKIPPED, reason)
        if test and test.failures:
            advise(test, self._state)
        lacks_a_stub = self._unanswered if test and test.failures else None
        instead = Decision(Verdict.ERROR, lacks_a_stub.message) if lacks_a_stub else None
        if finished := test and test.folded(instead):
            return finished
        if self._setup_has_failed:
            why = "the file's setup failed" if self.attempt.errors[0][1] else "the server could not be used"
            return self._results.not_run(case, Verdict.ERROR, f"not run, because {why}")
        return self._results.not_run(case, Verdict.SKIPPED, "the load ended before its turn")

    def _whole_load(self, tests: list[TrialFinished], gone: Finding | None) -> TrialFinished:
        state, attempt = self._state, self.attempt
        attempt.duration = state.seconds
        attempt.records += self._latest
        attempt.findings += (*self._findings.values(), *filter(None, [self._unanswered]))
        if gone:  # a teardown cannot have gone well either
            others = (each for each in attempt.findings if each.rule != SERVER_STAYS_UP.id)
            attempt.errors, attempt.findings = [], [*others, gone]
        finished = self._results.build(attempt)
        result = finished.result
        if result.verdict is Verdict.PASSED and (why := self._why_it_is_no_pass(tests)):
            result.verdict, result.reason = Verdict.INCONCLUSIVE, self._run.redactor.text(why)
        if state.has_begun or state.figures.calls:
            result.load = self._part(tests)
        return finished

    def _why_it_is_no_pass(self, tests: list[TrialFinished]) -> str | None:
        state, share = self._state, self._state.share
        if state.stopped or state.was_interrupted:
            return f"it was stopped: {state.stopped}" if state.stopped else "it was interrupted"
        if any(each.result.verdict is not Verdict.SKIPPED for each in tests):
            return None
        if share.has_spec or any(test.refusal for test in state.tests):
            return "no test could be repeated" if share.has_spec else "no call of a tool succeeded"
        if tests:
            return "no tool may run. Allow one with --allow-tool NAME, or give arguments with --args"
        return "the server lists no tool" + " that --tool names" * bool(share.tool_globs)

    def _part(self, tests: list[TrialFinished]) -> LoadPart:
        state, share, figures = self._state, self._state.share, self._state.figures
        redact = self._run.redactor.for_reports.text
        has_tenants = sum(each.identity is not None for each in state.shared) > 1
        dropped = {self._plan.case_id(test.case.id) for test in state.tests if test.is_dropped}
        ran_throughout = (each for each in tests if not state.stopped and each.result.case not in dropped)
        failed = filter(has_failed, ran_throughout)
        return LoadPart(
            spec=state.spec,
            sessions=share.sessions,
            began=state.began,
            seconds=state.seconds,
            unserved_sessions=state.unserved_clients,
            counts=[structs.replace(each, name=redact(each.name)) for each in figures.counts],
            errors_by_kind=dict(+figures.errors_by_kind),
            openings=figures.openings,
            unsent=state.unsent,
            cpu=round(state.cpu, 2),
            lag_ms=round(1000 * state.lag, 2),
            resources=self._resources,
            stopped=redact(state.went or state.stopped or "") or None,
            failed_trials=[
                each.result.id for each in failed if max_errors_excuses(each.findings, has_tenants)
            ],
            arrival_rate=share.arrival_rate,
            max_p95=share.max_p95,
            max_errors=share.max_errors,
            timeline=figures.timeline,
        )
