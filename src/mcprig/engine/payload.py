"""A trial, as it travels from a worker of a fleet or of xdist. All but the pictures is redacted."""

from msgspec import Struct

from mcprig.core.app_evidence import Attachment
from mcprig.core.catalog import ListKind
from mcprig.core.events import TrialFinished
from mcprig.core.evidence import Listing, RemoteEvidence
from mcprig.core.record import EvidenceRecord
from mcprig.core.secrets import Redactor
from mcprig.engine.coverage import CoverageTracker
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
