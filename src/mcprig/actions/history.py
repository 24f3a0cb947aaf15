"""Looking at stored runs, and pruning them."""

import time
from datetime import UTC, datetime

from msgspec import structs

from mcprig.actions.evals.trial_report import report_on
from mcprig.core.documents import RunEntry, RunList, TrialDetail
from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.results import Coverage, KindCoverage, Report
from mcprig.core.text import some_of
from mcprig.core.trace import entry_of
from mcprig.engine.aggregation import complete_report
from mcprig.engine.findings import merge
from mcprig.store.attachments import delete_files
from mcprig.store.history import History, home, reading_history
from mcprig.store.records import RunHeader, StoredRun, StoredTrial

_WORKERS_MAY_BE_RUNNING = 24 * 3600


def _entry(header: RunHeader) -> RunEntry:
    started = datetime.fromtimestamp(header.started, UTC).isoformat(timespec="seconds")
    report = header.report
    return RunEntry(
        id=header.id,
        started=started,
        command=header.command,
        label=header.label,
        verdict=report.verdict if report else None,
        summary=report.summary if report else None,
    )


def list_runs(most: int) -> RunList:
    if not (home() / "history.db").exists():
        return RunList(runs=[])
    with reading_history() as history:
        return RunList(runs=list(map(_entry, history.headers()[:most])))


def prune(keep: int, older_than_days: float | None) -> RunList:
    """Deletes the runs beyond the newest `keep`, if they are old enough. Returns those."""
    if not (home() / "history.db").exists():
        return RunList(kind="pruned", runs=[])

    def can_go(header: RunHeader) -> bool:
        age = time.time() - header.started
        has_workers = header.job and header.report is None and age <= _WORKERS_MAY_BE_RUNNING
        return age >= (older_than_days or 0) * 86_400 and not has_workers and not _is_being_written(header)

    with reading_history() as history:
        doomed = history.delete(lambda headers: list(filter(can_go, headers[keep:])))
        if not any(map(_is_being_written, history.headers())):  # such a run would give up on a long wait
            history.vacuum()
    for header in doomed:
        delete_files(header.id)
    return RunList(kind="pruned", runs=list(map(_entry, doomed)))


def _is_being_written(header: RunHeader) -> bool:
    return header.report is None and is_running(header)


def is_running(header: RunHeader) -> bool:
    import psutil

    try:
        process = psutil.Process(header.pid)
        return process.create_time() < header.started + 1 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def find_run(history: History, name: str | None) -> RunHeader:
    """By `last`, by `previous`, or by its id or a part of it."""
    headers = history.headers()
    if name in (None, "last", "previous"):
        found = headers[name == "previous" :][:1]
    else:
        found = [header for header in headers if name and name in header.id]
    if len(found) != 1:
        problem = (
            f"several runs fit {name!r}: {some_of([header.id for header in found])}"
            if found
            else f"there is no run {name or 'last'!r} in {home()}"
        )
        raise UsageError(f"{problem}. `mcprig runs` lists them.")
    return found[0]


def header_named(name: str | None) -> RunHeader:
    with reading_history() as history:
        return find_run(history, name)


def load_run(name: str | None) -> StoredRun:
    with reading_history() as history:
        return history.load(find_run(history, name))


def unfinished_run(name: str) -> StoredRun:
    run = load_run(name)
    if run.header.command != "run":
        raise UsageError(
            f"{run.header.id} is a run of `{run.header.command}`. Only one of `run` can be resumed."
        )
    if run.header.job and run.header.report is None:
        raise UsageError(
            f"workers may still be on it. First see it to its end: mcprig attach {run.header.id}"
        )
    if run.header.report is None and is_running(run.header):
        raise UsageError(f"the run {run.header.id} is still going on, as process {run.header.pid}")
    return run


def report_of(run: StoredRun) -> Report:
    header, results = run.header, [trial.result for trial in run.trials]
    findings = [finding for trial in run.trials for finding in trial.findings]
    if header.report:
        return structs.replace(
            header.report, results=results, findings=header.report.findings + merge(findings)
        )
    note = "this run has not ended, or was killed"
    if header.job:
        note = f"workers have this run. Get its results with: mcprig attach {header.id}"
    coverage = Coverage(KindCoverage(), KindCoverage(), KindCoverage())
    report = Report(run=header.id, command=header.command, coverage=coverage, interrupted=True, notes=[note])
    complete_report(report, results, findings)
    return report


def trial_of(run: StoredRun, name: str) -> TrialDetail:
    """By its id, its name, or a part of either."""
    exact = [
        trial
        for trial in run.trials
        if name in (trial.result.id, trial.result.name, trial.result.id.partition("::")[2])
    ]
    found = exact or [trial for trial in run.trials if name in trial.result.id or name in trial.result.name]
    if len(found) > 1:
        raise UsageError(f"several trials fit {name!r}: {some_of([trial.result.id for trial in found])}")
    if not found:
        raise UsageError(
            f"the run has no trial {name!r}.{did_you_mean(name, (trial.result.name for trial in run.trials))}"
        )
    return detail_of(run.header.id, found[0])


def detail_of(run: str, trial: StoredTrial) -> TrialDetail:
    return TrialDetail(
        run=run,
        result=trial.result,
        findings=trial.findings,
        trace=list(map(entry_of, sorted(trial.lines, key=lambda line: line[0]))),
        report=report_on(trial),
    )
