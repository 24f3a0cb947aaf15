"""Gathers the evidence of a check or a listing that is one trial of a larger run."""

from mcprig.core.app_evidence import Attachment
from mcprig.core.catalog import ListKind
from mcprig.core.events import Event, Listener, RunFinished, TrialFinished, TrialStarted
from mcprig.core.evidence import Listing, RemoteEvidence, ServerLabel
from mcprig.core.file_names import file_name
from mcprig.core.finding import Finding
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.record import PROCESS, EvidenceRecord, TraceLine
from mcprig.core.results import Verdict
from mcprig.core.secrets import Redactor
from mcprig.engine.coverage import CoverageTracker
from mcprig.report.wording import is_notable
from mcprig.store.records import stored


class InnerRun:
    """A listener. It keeps the frames of the probes that found something, one probe after another."""

    def __init__(self, session: str, name: str, server: str, redactor: Redactor, outer: Listener) -> None:
        self._session, self._name, self._label, self._outer = session, name, ServerLabel(server), outer
        self.redactor = redactor
        self.findings: list[Finding] = []
        self.failure: str | None = None  # the reason of the first probe that failed
        self.has_opened = self._has_ended = False
        self._lines: list[TraceLine] = []
        self._files: list[Attachment] = []
        self._tools: list[JsonObject] = []
        self._listed = CoverageTracker()

    def __call__(self, event: Event) -> None:
        if type(event) is TrialStarted:
            self._outer(TrialStarted(self._session, f"{self._name}: {event.name}"))
        elif type(event) is TrialFinished and not self._has_ended:
            self._add(event)
        elif type(event) is RunFinished:
            self._has_ended = True  # a listing goes on to try each revision, and may well be refused

    def _add(self, trial: TrialFinished) -> None:
        self.findings += trial.findings
        self.has_opened |= trial.result.protocol is not None
        if trial.result.verdict is Verdict.FAILED:
            self.failure = self.failure or trial.result.reason
        self._listed.add([self._label, *trial.evidence])
        for record in trial.evidence:
            if type(record) is Attachment:
                self._files.append(Attachment(f"{file_name(trial.result.id)}-{record.name}", record.data))
            elif type(record) is Listing and record.kind is ListKind.TOOLS:
                self._tools = self._tools or record.items
        has_finding = any(map(is_notable, trial.findings))
        if has_finding or trial.result.verdict not in (Verdict.PASSED, Verdict.SKIPPED):
            self._append_frames(trial)

    def _append_frames(self, trial: TrialFinished) -> None:
        """Each session has a clock of its own, and a trace is sorted by time."""
        lines = sorted(stored(trial, self.redactor).lines, key=lambda line: line[0])
        end = self._lines[-1][0] if self._lines else 0.0
        self._lines.append((end, PROCESS, f"the probe {trial.result.id}".encode()))
        self._lines += ((end + at - lines[0][0], mark, raw) for at, mark, raw in lines)

    def evidence(self) -> list[EvidenceRecord]:
        """What it called is left out of the coverage, which is about the spec's tests."""
        touches = self._listed.export(self.redactor)
        touches.used = []
        return [RemoteEvidence(list(self._lines), self.redactor.data(self._tools), touches), *self._files]
