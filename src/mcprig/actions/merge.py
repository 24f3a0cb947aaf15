"""One report from those of a run's shards."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import as_object
from mcprig.core.results import Report, Shard
from mcprig.core.secrets import Redactor
from mcprig.core.settings import RunSettings
from mcprig.core.text import some_of
from mcprig.engine.aggregation import complete_report, coverage_findings
from mcprig.engine.context import new_run_id
from mcprig.engine.coverage import CoverageTracker
from mcprig.specs.files import read_json, require_supported_format


def merge(paths: Sequence[Path]) -> Report:
    parts = sorted(map(_read, paths), key=lambda part: part[1].index)
    first = parts[0][1]
    for path, shard, _ in parts:
        if (shard.plan, shard.count) != (first.plan, first.count):
            raise UsageError(
                f"it is of other specs, flags or a number of shards than {parts[0][0]}", str(path)
            )
    seen = Counter(shard.index for _, shard, _ in parts)
    repeated = [index for index, times in seen.items() if times > 1]
    missing = [index for index in range(1, first.count + 1) if index not in seen]
    if repeated or missing:
        named = some_of([f"{index}/{first.count}" for index in repeated or missing], 10)
        raise UsageError(f"these shards are {'repeated' if repeated else 'missing'}: {named}")
    known: dict[str, str] = {}
    for path, shard, _ in parts:
        for server, identity in shard.touches.servers:
            if known.setdefault(server, its := f"{identity.name} {identity.version}") != its:
                raise UsageError(
                    f"it ran against {its}, and another shard against {known[server]}", str(path)
                )
    tracker, reports = CoverageTracker(), [report for _, _, report in parts]
    for _, shard, _ in parts:
        tracker.merge(shard.touches)
    placed = [
        pair for _, shard, report in parts for pair in zip(shard.positions, report.results, strict=True)
    ]
    merged = Report(
        run=new_run_id(),
        command="run",
        servers=tracker.servers(Redactor({})),
        coverage=tracker.coverage(Redactor({})),
        duration_ms=max(report.duration_ms for report in reports),
        interrupted=any(report.interrupted for report in reports),
        min_pass=reports[0].min_pass,
    )
    findings = [finding for report in reports for finding in report.findings]
    if not merged.interrupted:
        findings[:0] = coverage_findings(merged.coverage, RunSettings(min_coverage=first.min_coverage))
    complete_report(merged, [result for _, result in sorted(placed, key=lambda pair: pair[0])], findings)
    merged.notes = list(dict.fromkeys(note for report in reports for note in report.notes))
    return merged


def _read(path: Path) -> tuple[Path, Shard, Report]:
    require_supported_format(document := as_object(read_json(path)), path)
    try:
        report = msgspec.convert(document, Report)
    except msgspec.ValidationError as error:
        raise UsageError(f"it is not a report from `mcprig run --json`: {error}", str(path)) from None
    if report.shard is None or len(report.shard.positions) != len(report.results):
        raise UsageError("it is not the whole report of a run with --shard", str(path))
    return path, report.shard, report
