"""Going on with a run that was interrupted, killed or stopped by its budget."""

from collections import Counter

from mcprig.actions.history import is_running, load_run
from mcprig.core.errors import UsageError
from mcprig.core.events import TrialFinished
from mcprig.core.plan import Plan
from mcprig.core.results import Verdict
from mcprig.engine.executor import Resumed
from mcprig.store.records import StoredRun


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


def what_stands(run: StoredRun, plan: Plan, digests: dict[str, str]) -> Resumed:
    """A session stands if each of its trials was carried out.

    A file's scripted tests share state, so they go together.
    """
    for file, digest in run.header.specs.items():
        if digests.get(file, digest) != digest:
            raise UsageError(
                "it has changed since that run, so their results would not belong together", file
            )
    if [session.id for session in plan.sessions] != run.outline.sessions:
        raise UsageError("that run had other tests, models or runs. Give the same paths and flags again.")
    carried_out = Counter(trial.session for trial in run.trials if trial.result.verdict is not Verdict.ERROR)
    done = {session.id for session in plan.sessions if carried_out[session.id] == len(session.cases)}
    return Resumed(
        run.header.id,
        [
            TrialFinished(trial.session, trial.result, trial.findings, [])
            for trial in run.trials
            if trial.session in done
        ],
    )
