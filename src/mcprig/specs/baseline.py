"""Reads a saved `--json` report as the set of findings to accept."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from mcprig.core.errors import UsageError
from mcprig.core.finding import Finding
from mcprig.core.jsonvalue import as_object
from mcprig.core.results import Coverage
from mcprig.core.settings import BaselineEntry
from mcprig.rules.steps import MIN_COVERAGE
from mcprig.specs.files import read_json, require_supported_format
from mcprig.system.paths import relative_path

ANY_SPEC = ""  # the server of a finding that came from no spec


def read_baseline(path: Path) -> frozenset[BaselineEntry]:
    """Its servers are as the report names them, which a run has yet to match with its own."""
    document = as_object(read_json(path))
    require_supported_format(document, path)
    if document.get("kind") != "report":
        raise UsageError("it is not a report. Save one with `mcprig check --json … > FILE`.", str(path))
    try:
        findings = msgspec.convert(document.get("findings"), list[Finding])
        coverage = msgspec.convert(document.get("coverage"), Coverage | None)
    except msgspec.ValidationError as error:
        raise UsageError(f"its findings are damaged: {error}", str(path)) from error
    return frozenset(
        (finding.fingerprint, subject, finding.level, server)
        for finding in findings
        for server in (None, *_servers_of(finding, path.parent))
        for subject in _subjects_of(finding, coverage)
    )


def _subjects_of(finding: Finding, coverage: Coverage | None) -> Iterator[str | None]:
    yield from (finding.subject, *(other.subject for other in finding.also))
    if finding.rule == MIN_COVERAGE.id and coverage:  # what was untouched then may stay so
        yield from coverage.by_server.get(finding.server or "", coverage).untouched


def _servers_of(finding: Finding, beside: Path) -> Iterator[str]:
    """A report that does not name a finding's server still names the files of its tests."""
    files = {trial.partition("::")[0] for trial in finding.trials} if finding.file else {ANY_SPEC}
    for server in [finding.server] if finding.server else files:
        file = server.partition("#")[0]
        was_made_elsewhere = file and not Path(file).exists() and (beside / file).exists()
        yield relative_path(beside / server) if was_made_elsewhere else server
