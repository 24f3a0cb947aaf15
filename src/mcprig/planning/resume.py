"""Resumes a run that was interrupted, killed or stopped by its budget."""

from collections import Counter

from mcprig.core.errors import UsageError
from mcprig.core.plan import Plan
from mcprig.core.results import BAILED, TrialResult, Verdict
from mcprig.engine.resumed import ResumedRun
from mcprig.store.records import StoredRun


def completed_part(run: StoredRun, plan: Plan, digests: dict[str, str]) -> ResumedRun:
    """Keeps the results of each session in which every trial ran without an error.

    A file's scripted tests share state, so they go together.
    """
    for file, digest in run.header.specs.items():
        if digests.get(file, digest) != digest:
            raise UsageError(
                "it has changed since that run, so their results would not belong together", file
            )
    if [session.id for session in plan.sessions] != run.outline.sessions:
        raise UsageError("that run had other tests, models or runs. Give the same paths and flags again.")
    finished = Counter(trial.session for trial in run.trials if _has_run(trial.result))
    done = {session.id for session in plan.sessions if finished[session.id] == len(session.cases)}
    return ResumedRun(run, done, runs_the_rest_again=True)


def _has_run(result: TrialResult) -> bool:
    return result.verdict is not Verdict.ERROR and result.reason != BAILED
