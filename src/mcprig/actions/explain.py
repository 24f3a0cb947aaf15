"""Why did a run fail? Groups the findings that decided it, and never blames anyone else than they do."""

from collections.abc import Callable
from functools import cache

from mcprig.actions.causes import ADVICE, SUMMARIES, cause_of
from mcprig.actions.history import find_run, report_of
from mcprig.changes.runs import comparable, exchanges_of, params_of
from mcprig.core.documents import Explanation, FailureCause
from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.jsonvalue import as_object, same
from mcprig.core.results import Report, TrialResult, Verdict
from mcprig.core.transcript import HAD_FAILED
from mcprig.engine.arguments import BAD_ARGUMENTS
from mcprig.report.wording import is_notable
from mcprig.rules.error_texts import AUTH_ERROR, BACKEND_ERROR
from mcprig.store.history import reading_history
from mcprig.store.records import StoredRun, StoredTrial

_MAX_EARLIER_RUNS = 10
_MAX_EXAMPLES = _MAX_FIXES = 3
_GIVE_CREDENTIALS = "Give the server a valid token or key for the service behind it."

LastPass = Callable[[str], tuple[StoredRun, StoredTrial] | None]


def explain(name: str | None) -> Explanation:
    with reading_history() as history:
        header = find_run(history, name)
        run, headers = history.load(header), history.headers()
        earlier = [
            other
            for other in headers[headers.index(header) + 1 :]
            if (other.folder, other.command) == (header.folder, header.command) and not other.is_experiment
        ]

        @cache
        def passes_in(index: int) -> dict[str, tuple[StoredRun, StoredTrial]]:
            old = history.load(earlier[index])
            return {
                trial.result.case: (old, trial)
                for trial in old.trials
                if trial.result.verdict is Verdict.PASSED
            }

        def last_pass(case: str) -> tuple[StoredRun, StoredTrial] | None:
            passes = map(passes_in, range(min(len(earlier), _MAX_EARLIER_RUNS)))
            return next((passed[case] for passed in passes if case in passed), None)

        return explanation_of(run, last_pass)


def explanation_of(run: StoredRun, last_pass: LastPass = lambda case: None) -> Explanation:
    causes, report = _Causes(), report_of(run)
    latest: dict[
        str, FailureCause
    ] = {}  # by session, since a trial that was not run shares the cause before it
    for trial in run.trials:
        result = trial.result
        if result.verdict in (Verdict.PASSED, Verdict.SKIPPED):
            continue
        name = result.id if report.by_server else result.name
        if (result.reason or "").startswith("not run") and trial.session in latest:
            cause = latest[trial.session]
        elif finding := deciding_finding(result, trial.findings):
            key, detail = _cause_of(finding, trial, run, last_pass)
            fix = _GIVE_CREDENTIALS if key == "auth" and finding.rule.startswith("expect-") else finding.fix
            cause = causes.add(key, finding.blame, fix, f"{name}: {detail}")
        else:
            cause = causes.add_undecided(f"{name}: {result.reason}")
        cause.trials.append(result.id)
        latest[trial.session] = cause
    for finding in run.header.report.findings if run.header.report else ():
        if finding.level is Level.ERROR and not finding.suppressed:
            causes.add(cause_of(finding.rule, finding.blame), finding.blame, finding.fix, finding.message)
    if report.verdict is not Verdict.PASSED and not causes.by_key:
        causes.add_undecided(why_no_verdict(report))
    commonest_first = sorted(causes.by_key.values(), key=lambda cause: -len(cause.trials))
    return Explanation(run=run.header.id, verdict=report.verdict, causes=commonest_first)


def deciding_finding(result: TrialResult, findings: list[Finding]) -> Finding | None:
    """A trial's reason is the message of the finding that decided it. A warning beside it is no cause."""
    counted = list(filter(is_notable, findings))
    named = (each for each in counted if each.message == result.reason)
    has_failed = result.verdict is Verdict.FAILED
    fitting = (
        each
        for each in sorted(counted, key=lambda each: each.level.rank)
        if (each.blame not in (Blame.ENVIRONMENT, Blame.EVIDENCE)) == has_failed
        and (has_failed or each.level is Level.ERROR)
    )
    accepted = (each for each in findings if f"accepted: {each.message}" == result.reason)
    return next(named, None) or next(accepted, None) or next(fitting, None)


def why_no_verdict(report: Report) -> str:
    """For a run in which no trial failed."""
    skipped = next((f"{each.name}: {each.reason}" for each in report.results if each.reason), None)
    if report.notes:
        return "; ".join(report.notes)
    if report.interrupted:
        return "the run was interrupted"
    return f"no test ran, which is not a pass. {skipped or ''}".strip()


class _Causes:
    def __init__(self) -> None:
        self.by_key: dict[tuple[str, Blame], FailureCause] = {}
        self._fixes: dict[tuple[str, Blame], dict[str, None]] = {}

    def add(self, key: str, blame: Blame, fix: str, example: str) -> FailureCause:
        cause = self.by_key.setdefault(
            (key, blame),
            FailureCause(cause=key, blame=blame, summary=SUMMARIES[key], advice="", trials=[], examples=[]),
        )
        fixes = self._fixes.setdefault((key, blame), {})
        fixes[ADVICE.get(key, fix)] = None
        cause.advice = " ".join(list(fixes)[:_MAX_FIXES])
        cause.examples = [*cause.examples, example][:_MAX_EXAMPLES]
        return cause

    def add_undecided(self, example: str) -> FailureCause:
        return self.add("undecided", Blame.EVIDENCE, "Mend what the reason names, and run it again.", example)


def _cause_of(finding: Finding, trial: StoredTrial, run: StoredRun, last_pass: LastPass) -> tuple[str, str]:
    key, message, case = cause_of(finding.rule, finding.blame), finding.message, trial.result.case
    if key == "agent-choice" and _fails_with_every_model(case, run):
        return "misleading-tools", message
    if key == "unknown-name" and finding.rule == "tool-listed" and last_pass(case):
        return "changed-schema", message
    if not finding.rule.startswith("expect-"):
        return key, f"{finding.rule}: {message}" if key in ("protocol", "not-ready") else message
    if message.startswith(("in setup", "in teardown")):
        return "setup", message
    if "the baseline" in message and finding.blame is not Blame.SERVER:
        return "missing-snapshot", message
    if BAD_ARGUMENTS in message and finding.blame is Blame.TEST:
        key = "bad-arguments"
    if key not in ("bad-arguments", "wrong-expectation"):
        return key, message
    before = last_pass(case)
    since = f" (it passed in run {before[0].header.id})" if before else ""
    if before and _has_other_schema(finding.subject or "", run, before[0]):
        return "changed-schema", message + since
    return (key, message) if key == "bad-arguments" else _cause_of_mismatch(finding, trial, before, since)


def _has_other_schema(name: str, run: StoredRun, earlier: StoredRun) -> bool:
    tool, old = run.tools.get(name), earlier.tools.get(name)
    return bool(
        tool and old and not all(same(tool.get(key), old.get(key)) for key in ("inputSchema", "outputSchema"))
    )


def _fails_with_every_model(case: str, run: StoredRun) -> bool:
    results = [trial.result for trial in run.trials if trial.result.case == case]
    failing = {result.model for result in results if result.verdict is Verdict.FAILED}
    return len(failing) > 1 and not any(result.verdict is Verdict.PASSED for result in results)


def _cause_of_mismatch(
    finding: Finding, trial: StoredTrial, before: tuple[StoredRun, StoredTrial] | None, since: str
) -> tuple[str, str]:
    message = finding.message
    responses = [
        response
        for request, response in exchanges_of(trial)
        if finding.subject in (None, *params_of(request).values())
    ]
    answer = as_object(comparable(responses[-1] if responses else None))
    is_error = "error" in answer or answer.get("isError") is True or HAD_FAILED in message
    if is_error and not message.startswith(("expected", "the error")):
        if AUTH_ERROR.search(str(answer)):
            return "auth", message + since
        return "backend-down" if BACKEND_ERROR.search(str(answer)) else "tool-error", message + since
    if before is None:
        return "changed-result" if "snapshot differs" in message else "wrong-expectation", message
    now, then = (
        [(params_of(request), comparable(response)) for request, response in exchanges_of(each)]
        for each in (trial, before[1])
    )
    is_same_request = all(ours[0] == theirs[0] for ours, theirs in zip(now[:1], then[:1], strict=False))
    if is_same_request and (not now or now != then[: len(now)]):
        return "changed-result", message + since
    return (
        "wrong-expectation",
        f"{message} (the test has changed since it passed in run {before[0].header.id})",
    )
