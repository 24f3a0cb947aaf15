"""A test's frames and stderr: shown with its failure, and kept in the history."""

import os
import time
from collections import deque
from collections.abc import Iterable
from io import StringIO
from json import JSONDecodeError
from traceback import walk_tb

import msgspec
import pytest

from mcprig.core.events import Event, RunFinished, RunStarted, TrialFinished
from mcprig.core.evidence import Frame, stderr_in
from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.plan import Plan, SessionPlan
from mcprig.core.record import EvidenceRecord
from mcprig.core.results import TrialResult, Verdict
from mcprig.core.secrets import Redactor
from mcprig.core.text import clip, last_lines, one_line, printable
from mcprig.core.trace import trace_of
from mcprig.engine.aggregation import ReportBuilder
from mcprig.engine.context import new_run_id
from mcprig.engine.payload import TrialPayload
from mcprig.engine.verdicts import withhold_pass, xfail_excuses
from mcprig.report.console import Console
from mcprig.report.trace import show_trace_entry
from mcprig.rules.steps import EXPECT_ASSERT
from mcprig.store.history_writer import HistoryWriter
from mcprig.system import shell
from mcprig.testing.errors import ErrorWithFindings, verdict_of
from mcprig.testing.portal import portal, wait_for
from mcprig.testing.scope import TRIAL_ATTRIBUTE, RunningTest

_MAX_FRAMES = 20
_BATCH_SECONDS = 0.1
_SESSION = "pytest"
_RUN = pytest.StashKey["_PytestRun"]()
_REDACTOR = pytest.StashKey[tuple[Redactor, set[str]]]()


def end_early(test: RunningTest, error: BaseException) -> None:
    """A test that raised or skipped still answers for what its servers did. An accepted failure skips it."""
    __tracebackhide__ = True
    is_accepted = verdict_of(error) is Verdict.SKIPPED
    for verify in list(test.servers):
        try:
            verify()
        except ErrorWithFindings as fault:
            if is_accepted or isinstance(error, pytest.skip.Exception):
                raise fault from None
            error.add_note(f"\n{fault}")
            test.faults.append(fault)
    if is_accepted and isinstance(error, ErrorWithFindings):
        test.findings += [finding for finding in error.findings if finding not in test.findings]
        pytest.skip(f"accepted: {one_line(str(error), 400)}")


def limit_xfail(
    test: RunningTest, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport
) -> None:
    """As in a spec, xfail excuses only the test's own failure, unless its `raises` names the error."""
    if not (hasattr(report, "wasxfail") and call.excinfo):
        return
    is_named = call.when != "teardown" and any(
        each.kwargs.get("raises") for each in item.iter_markers("xfail")
    )
    errors = [*test.faults, *([] if is_named else [call.excinfo.value])]
    if any(isinstance(each, ErrorWithFindings) and not _is_excused(each, call.when) for each in errors):
        report.outcome = "failed"
        del report.wasxfail


def _is_excused(error: ErrorWithFindings, phase: str) -> bool:
    is_failure = phase == "call" and error.verdict is Verdict.FAILED
    return is_failure and all(map(xfail_excuses, error.findings))


def attach(
    test: RunningTest, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport
) -> None:
    redactor = _redactor_of(item.config, test.servers.values())
    if report.failed:
        report.sections += sections(test.records, redactor)
    if call.when == "call" and not test.has_ended:  # a subtest, which is kept as a part of its test
        if report.failed and not test.failed_subtest:
            test.failed_subtest = call, report
    elif call.when != "teardown" or report.failed:
        deciding = (not report.failed and test.failed_subtest) or (call, report)
        trial = _trial_of(test, item, *deciding, redactor)
        trial.result.duration_ms = round(report.duration * 1000, 3)
        if hasattr(item.config, "workerinput"):  # xdist takes the report's attributes to its controller
            vars(report)[TRIAL_ATTRIBUTE] = msgspec.msgpack.encode(TrialPayload.of(trial, redactor))
        else:
            _run_of(item.session).emit(trial)
        test.records, test.findings, test.failed_subtest = [], [], None


def store_from_worker(session: pytest.Session, payload: bytes) -> None:
    _run_of(session).emit(msgspec.msgpack.decode(payload, type=TrialPayload).event())


def _run_of(session: pytest.Session) -> "_PytestRun":
    if _RUN not in session.config.stash:
        session.config.stash[_RUN] = _PytestRun(session)
    return session.config.stash[_RUN]


def _redactor_of(config: pytest.Config, secrets: Iterable[dict[str, str]] = ()) -> Redactor:
    """It knows these secrets, and those of every earlier test."""
    if _REDACTOR not in config.stash:
        config.stash[_REDACTOR] = Redactor({}), set()
    redactor, known = config.stash[_REDACTOR]
    for each in secrets:
        if not each.keys() <= known:
            known.update(each)
            redactor.add(each)
    return redactor


def sections(records: Iterable[EvidenceRecord], redactor: Redactor) -> list[tuple[str, str]]:
    records, redactor = list(records), redactor.for_reports
    frames = [record for record in records if type(record) is Frame]
    text = StringIO()
    for entry in trace_of(frames[-_MAX_FRAMES:], redactor, brief=True):
        show_trace_entry(Console(text), entry, max_length=600)
    stderr = redactor.text(stderr_in(records))
    earlier = f" (the last {_MAX_FRAMES} of {len(frames):,})" if len(frames) > _MAX_FRAMES else ""
    shown = {
        f"MCP frames{earlier}": text.getvalue(),
        "MCP server's stderr": printable(last_lines(stderr, 40) or ""),
    }
    return [(title, content) for title, content in shown.items() if content]


class _PytestRun:
    """One run in the history for each pytest run, however many xdist workers it has."""

    def __init__(self, session: pytest.Session) -> None:
        self._session, config = session, session.config
        self._redactor = _redactor_of(config)
        self._run, self._began = new_run_id(), time.monotonic()
        plan = Plan(command="pytest", sessions=(SessionPlan(id=_SESSION, cases=()),))
        self._builder = ReportBuilder(plan, self._redactor)
        folder = config.invocation_params.dir
        self._writer = HistoryWriter(plan.command, clip(" ".join(config.args)), self._redactor, folder)
        self._unstored: deque[Event] = deque()
        self._is_due = False
        self.emit(RunStarted(self._run, plan))
        config.add_cleanup(lambda: wait_for(self._finish()))

    def emit(self, event: Event) -> None:
        if type(event) is TrialFinished:
            self._builder.add(event)
        self._unstored.append(event)
        if not self._is_due:  # waking the other thread for each test would slow a quick one
            self._is_due, loop = True, portal().loop
            loop.call_soon_threadsafe(
                loop.call_later, 0 if type(event) is RunStarted else _BATCH_SECONDS, self._store
            )

    def _store(self) -> None:
        self._is_due = False  # first, so that an event which comes meanwhile is not left waiting
        while self._unstored:
            self._writer(self._unstored.popleft())
        self._writer.commit()

    async def _finish(self) -> None:
        self._store()
        report = self._builder.report(self._run, time.monotonic() - self._began, RunningTest.was_interrupted)
        if self._session.testsfailed:
            withhold_pass(report, "pytest failed in a test that this run does not hold")
        self._writer(RunFinished(report))


def _trial_of(
    test: RunningTest,
    item: pytest.Item,
    call: pytest.CallInfo[None],
    report: pytest.TestReport,
    redactor: Redactor,
) -> TrialFinished:
    error = call.excinfo.value if call.excinfo else None
    while isinstance(error, BaseExceptionGroup):  # as from a TaskGroup
        error = error.exceptions[0]
    name, (file, line, _) = redactor.text(item.nodeid), item.location
    trial = f"{name} [teardown]" if call.when == "teardown" else name
    verdict = verdict_of(error) if error and report.failed else Verdict(report.outcome)
    reason = one_line(redactor.for_reports.text(_message_of(error)), 400) if error else None
    findings = test.findings
    if isinstance(error, ErrorWithFindings) and (error.findings or verdict is not Verdict.FAILED):
        findings = [*findings, *(finding for finding in error.findings if finding not in findings)]
    elif report.failed:
        is_assert = isinstance(error, AssertionError) or (call.when == "call" and _is_about_an_answer(error))
        findings = [*findings, _assertion(name, reason or "it failed", is_assert)]
    for finding in findings:
        finding.trials, finding.file, finding.line = [trial], file, (line or 0) + 1
        finding.suppressed |= not report.failed and finding.level is Level.ERROR  # the test expected it
    result = TrialResult(
        id=trial,
        case=name,
        name=trial.partition("::")[2],
        file=file,
        line=(line or 0) + 1,
        verdict=verdict,
        reason=reason,
    )
    return TrialFinished(_SESSION, result, findings, test.records)


def _message_of(error: BaseException) -> str:
    """A KeyError's own words are only the key."""
    return f"{type(error).__name__}: {error}" if isinstance(error, LookupError) else str(error)


def _is_about_an_answer(error: BaseException | None) -> bool:
    """A test that reads a field which is gone fails as surely as one that asserts it."""
    if isinstance(error, pytest.fail.Exception):
        return error.pytrace  # the plugin's own complaints about a test have none
    if not isinstance(error, LookupError | StopIteration | JSONDecodeError):
        return type(error).__name__ == "ValidationError"  # of pydantic, msgspec or jsonschema
    return all(frame.f_globals is not vars(os) for frame, _ in walk_tb(error.__traceback__))  # os.environ


def _assertion(name: str, message: str, is_assert: bool) -> Finding:
    blame, fix = (None, None) if is_assert else (Blame.TEST, "Correct the test.")
    reproduce = f"pytest {shell.quote(name)}"
    return EXPECT_ASSERT.finding(message, cause=name, blame=blame, fix=fix, reproduce=reproduce)
