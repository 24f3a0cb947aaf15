"""A session's trials, as they travel from a worker to the caller. All but the pictures is redacted."""

from msgspec import Struct

from mcprig.core.app_evidence import Attachment
from mcprig.core.catalog import ListKind
from mcprig.core.events import TrialFinished
from mcprig.core.evidence import Listing, RemoteEvidence
from mcprig.core.record import EvidenceRecord
from mcprig.core.results import Verdict
from mcprig.core.secrets import Redactor
from mcprig.engine.coverage import CoverageTracker
from mcprig.fleet.workflows import SessionStatus
from mcprig.store.records import StoredTrial, stored


class TrialPayload(Struct):
    trial: StoredTrial
    relayed: RemoteEvidence
    files: list[Attachment]

    @classmethod
    def of(cls, event: TrialFinished, redactor: Redactor) -> "TrialPayload":
        coverage = CoverageTracker()
        coverage.add(event.evidence)
        listings = (each for each in event.evidence if type(each) is Listing and each.kind is ListKind.TOOLS)
        tools = [tool for each in listings for tool in each.items] if event.result.repeat == 1 else []
        relayed = RemoteEvidence([], redactor.data(tools), coverage.export(redactor))
        files = [record for record in event.evidence if type(record) is Attachment]
        return cls(stored(event, redactor), relayed, files)

    def event(self) -> TrialFinished:
        trial = self.trial
        remote = RemoteEvidence(trial.lines, self.relayed.tools, self.relayed.touches)
        evidence: list[EvidenceRecord] = [remote, *self.files]
        return TrialFinished(trial.session, trial.result, trial.findings, evidence, None, trial.evaluation)


def status_of(payloads: list[TrialPayload]) -> SessionStatus:
    if any(each.trial.evaluation and each.trial.evaluation.awaits_the_judge for each in payloads):
        return SessionStatus.AWAITS_JUDGE
    has_failed = any(each.trial.result.verdict in (Verdict.FAILED, Verdict.ERROR) for each in payloads)
    return SessionStatus.FAILED if has_failed else SessionStatus.OK
