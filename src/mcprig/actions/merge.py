"""Merges the reports of a run's shards into one."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import as_object
from mcprig.core.results import Report, RunState, Shard, TrialResult, UpstreamSummary
from mcprig.core.secrets import Redactor
from mcprig.core.settings import RunSettings
from mcprig.core.text import some_of
from mcprig.engine.aggregation import add_load, complete_report
from mcprig.engine.context import new_run_id
from mcprig.engine.coverage import CoverageTracker, coverage_findings
from mcprig.rules.thresholds import THRESHOLDS
from mcprig.specs.files import read_json, require_supported_format


def merge(paths: Sequence[Path]) -> Report:
    parts = sorted(map(_read, paths), key=lambda part: part[1].index)
    first_path, first, _ = parts[0]
    for path, shard, _ in parts:
        if (shard.plan, shard.count) != (first.plan, first.count):
            raise UsageError(
                f"it is of other specs, flags or a number of shards than {first_path}", str(path)
            )
    copies = Counter(shard.index for _, shard, _ in parts)
    repeated = [index for index, times in copies.items() if times > 1]
    missing = [index for index in range(1, first.count + 1) if index not in copies]
    if repeated or missing:
        named = some_of([f"{index}/{first.count}" for index in repeated or missing], 10)
        raise UsageError(f"these shards are {'repeated' if repeated else 'missing'}: {named}")
    known: dict[str, str] = {}
    tracker, reports = CoverageTracker(), [report for _, _, report in parts]
    positioned: list[tuple[int, TrialResult]] = []
    for path, shard, report in parts:
        for server, identity in shard.touches.servers:
            release = f"{identity.name} {identity.version}"
            if (other := known.setdefault(server, release)) != release:
                raise UsageError(f"it ran against {release}, and another shard against {other}", str(path))
        tracker.merge(shard.touches)
        positioned += zip(shard.positions, report.results, strict=True)
    merged = Report(
        run=new_run_id(),
        command=reports[0].command,
        servers=tracker.servers(Redactor({})),
        coverage=tracker.coverage(Redactor({}), first.servers),
        duration_ms=max(report.duration_ms for report in reports),
        interrupted=any(report.interrupted for report in reports),
        state=next((each.state for each in reports if each.state is not RunState.ENDED), RunState.ENDED),
        min_pass=reports[0].min_pass,
    )
    if upstreams := [report.upstream for report in reports if report.upstream]:
        made_up = sorted({name for each in upstreams for name in each.made_up_variables})
        is_sandboxed = all(each.sandboxed for each in upstreams)
        merged.upstream = UpstreamSummary(upstreams[0].mode, is_sandboxed, made_up_variables=made_up)
    merged.not_run = [test for report in reports for test in report.not_run]
    merged.summary.not_run = sum(report.summary.not_run for report in reports)
    merged.notes = list(dict.fromkeys(note for report in reports for note in report.notes))
    results = [result for _, result in sorted(positioned, key=lambda pair: pair[0])]
    findings = [each for report in reports for each in report.findings if each.rule not in THRESHOLDS]
    gate = RunSettings(
        min_coverage=first.min_coverage,
        strict=first.strict,
        ignore=first.ignore,
        baseline=frozenset(first.baseline),
    )
    if merged.state is RunState.ENDED:
        findings[:0] = coverage_findings(merged.coverage, first.servers, gate)
    complete_report(merged, results, findings + add_load(merged, results, gate))
    return merged


def _read(path: Path) -> tuple[Path, Shard, Report]:
    require_supported_format(document := as_object(read_json(path)), path)
    try:
        report = msgspec.convert(document, Report, str_keys=True)
    except msgspec.ValidationError as error:
        raise UsageError(f"it is not a report from `mcprig run --json`: {error}", str(path)) from None
    if report.shard is None or len(report.shard.positions) != len(report.results):
        raise UsageError("it is not the whole report of a run with --shard", str(path))
    return path, report.shard, report
