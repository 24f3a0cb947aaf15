"""Prepares findings for a report: redacts them, marks the accepted ones, and merges those of one cause."""

from collections.abc import Iterable, Sequence

from msgspec import structs

from mcprig.core.evidence import stderr_in
from mcprig.core.finding import Finding, Level, Occurrence
from mcprig.core.record import EvidenceRecord
from mcprig.core.secrets import Redactor, redacted_finding
from mcprig.core.settings import RunSettings
from mcprig.core.text import last_lines

_MAX_MESSAGES = 5  # for one subject of one finding


def finalize(
    findings: Iterable[Finding],
    redactor: Redactor,
    settings: RunSettings,
    records: Sequence[EvidenceRecord] = (),
) -> list[Finding]:
    """Every finding passes through here before it is shown. An error gets the stderr in `records`."""
    stderr, final = last_lines(stderr_in(records)), []
    for finding in findings:
        if finding.level is Level.ERROR and not finding.stderr:
            finding = structs.replace(finding, stderr=stderr)
        final.append(finding := redacted_finding(finding, redactor))
        finding.suppressed = settings.accepts(finding)
    return final


def merge(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each cause in each server, worst first. The rest of each goes under `also`.

    A subject is never listed under a level that it did not reach itself.
    """
    causes: dict[tuple[object, Level], list[Finding]] = {}
    worst: dict[tuple[object, str | None], Level] = {}
    for finding in sorted(findings, key=lambda finding: finding.level.rank):
        cause = (finding.fingerprint, finding.server, finding.suppressed)
        level = worst.setdefault((cause, finding.subject), finding.level)
        causes.setdefault((cause, level), []).append(finding)
    return [_merged(group) for group in causes.values()]


def _merged(group: list[Finding]) -> Finding:
    messages: dict[str | None, dict[str, None]] = {}
    for finding in group:
        for occurrence in (Occurrence(finding.subject, finding.message), *finding.also):
            if len(known := messages.setdefault(occurrence.subject, {})) < _MAX_MESSAGES:
                known[occurrence.message] = None
    _, *also = (Occurrence(subject, message) for subject, known in messages.items() for message in known)
    trials = list(dict.fromkeys(trial for finding in group for trial in finding.trials))
    return structs.replace(group[0], also=also, trials=trials)
