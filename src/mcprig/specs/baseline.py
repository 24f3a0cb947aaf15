"""Reads a saved `--json` report as the set of findings to accept."""

from pathlib import Path

import msgspec

from mcprig.core.errors import UsageError
from mcprig.core.finding import Finding, Level
from mcprig.core.jsonvalue import as_object
from mcprig.specs.files import read_json, require_supported_format


def read_baseline(path: Path) -> frozenset[tuple[str, str | None, Level]]:
    document = as_object(read_json(path))
    require_supported_format(document, path)
    if document.get("kind") != "report":
        raise UsageError("it is not a report. Save one with `mcprig check --json … > FILE`.", str(path))
    try:
        findings = msgspec.convert(document.get("findings"), list[Finding])
    except msgspec.ValidationError as error:
        raise UsageError(f"its findings are damaged: {error}", str(path)) from error
    return frozenset(
        (finding.fingerprint, subject, finding.level)
        for finding in findings
        for subject in (finding.subject, *(other.subject for other in finding.also))
    )
