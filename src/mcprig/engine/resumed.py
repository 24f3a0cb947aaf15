"""A run that goes on where it was cut short."""

from collections.abc import Container

from msgspec import structs

from mcprig.core.events import TrialFinished
from mcprig.core.evidence import RemoteEvidence
from mcprig.core.results import Verdict
from mcprig.core.secrets import Redactor
from mcprig.core.transcript import Usage
from mcprig.engine.coverage import CoverageTracker
from mcprig.store.records import StoredRun, StoredTrial


class ResumedRun:
    def __init__(self, stored: StoredRun, done: Container[str], *, runs_the_rest_again: bool = False) -> None:
        """`done` has the sessions whose trials are kept as they are."""
        self.stored = stored
        self.trials = [_as_event(each) for each in stored.trials if each.session in done]
        again = (each for each in stored.trials if runs_the_rest_again and each.session not in done)
        self._attempts = {each.result.id: each for each in again}
        report = stored.header.report  # a run that was killed has none
        self.seconds_before = report.duration_ms / 1000 if report and runs_the_rest_again else 0.0

    def not_repeated(self, results: Container[str]) -> list[TrialFinished]:
        """The earlier attempts that still count, since this run was cut short before their turn."""
        return [_as_event(each) for id, each in self._attempts.items() if id not in results]

    def after_earlier_attempt(self, event: TrialFinished) -> TrialFinished:
        """An earlier failure stands, however the trial goes this time. Both attempts have been paid for."""
        if (earlier := self._attempts.get(event.result.id)) is None:
            return event
        spent = Usage.of((earlier.result.charged, event.result.charged))
        if earlier.result.verdict is Verdict.FAILED and event.result.verdict is not Verdict.FAILED:
            event = _in_place_of(event, earlier)
        if spent != event.result.charged:
            event.result = structs.replace(event.result, spent=spent)
        return event


def _as_event(trial: StoredTrial) -> TrialFinished:
    return TrialFinished(trial.session, trial.result, trial.findings, [], touches=trial.touches)


def _in_place_of(event: TrialFinished, failure: StoredTrial) -> TrialFinished:
    """The earlier trial, with its own frames. What the later one listed and used still counts."""
    coverage = CoverageTracker()
    coverage.add(event.evidence)
    evidence = RemoteEvidence(failure.lines, [], coverage.export(Redactor({})))
    return TrialFinished(
        event.session, failure.result, failure.findings, [evidence], None, failure.evaluation
    )
