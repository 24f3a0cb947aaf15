"""A session's trials, as they travel from a worker to the caller. All but the pictures is redacted."""

from msgspec import Struct

from mcprig.core.app_evidence import Attached
from mcprig.core.catalog import ListKind
from mcprig.core.events import TrialFinished
from mcprig.core.evidence import Listing, Record, Relayed
from mcprig.core.results import Verdict
from mcprig.core.secrets import Redactor
from mcprig.engine.coverage import Reached
from mcprig.fleet.workflows import Outcome
from mcprig.store.records import StoredTrial, stored


class Parcel(Struct):
    trial: StoredTrial
    relayed: Relayed
    files: list[Attached]

    @classmethod
    def of(cls, event: TrialFinished, redactor: Redactor) -> "Parcel":
        (reached := Reached()).add(event.evidence)
        listings = (each for each in event.evidence if type(each) is Listing and each.kind is ListKind.TOOLS)
        tools = [tool for each in listings for tool in each.items] if event.result.repeat == 1 else []
        relayed = Relayed([], redactor.data(tools), reached.touches(redactor))
        return cls(
            stored(event, redactor), relayed, [each for each in event.evidence if type(each) is Attached]
        )

    def event(self) -> TrialFinished:
        trial = self.trial
        evidence: list[Record] = [Relayed(trial.lines, self.relayed.tools, self.relayed.touches), *self.files]
        return TrialFinished(trial.session, trial.result, trial.findings, evidence, None, trial.evaluation)


def outcome_of(parcels: list[Parcel]) -> Outcome:
    if any(each.trial.evaluation and each.trial.evaluation.awaits_the_judge for each in parcels):
        return Outcome.AWAITS_THE_JUDGE
    has_failed = any(each.trial.result.verdict in (Verdict.FAILED, Verdict.ERROR) for each in parcels)
    return Outcome.FAILED if has_failed else Outcome.FINE
