"""Joins any reports into one, and stores that as a run."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import msgspec
from msgspec import structs

from mcprig.actions.diff import as_report
from mcprig.actions.merge.runs import join_runs
from mcprig.actions.merge.shards import join_shards
from mcprig.actions.saved_reports import as_run, report_in
from mcprig.core.app_evidence import Attachment
from mcprig.core.documents import DiffResult
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import as_object
from mcprig.core.results import Report
from mcprig.core.text import count
from mcprig.engine.context import new_run_id
from mcprig.specs.files import read_json
from mcprig.store.attachments import attach
from mcprig.store.history import STORAGE_ERRORS, History, not_kept
from mcprig.system.paths import relative_path


def merge(paths: Sequence[Path]) -> tuple[Report, str]:
    """Also returns its label."""
    reports = [(path, _read(path)) for path in paths]
    runs = _whole_runs(reports)
    joined = join_runs(runs) if len(runs) > 1 else runs[0][1]
    merged = structs.replace(joined, run=new_run_id(), merged=[report.run for _, report in reports])
    label = count(len(paths), "shard" if all(report.shard for _, report in reports) else "report")
    try:
        _store(merged, label)
    except (*STORAGE_ERRORS, UsageError) as error:
        merged.notes.append(not_kept(error))
    return structs.replace(merged, evidence=None), label


def _read(path: Path) -> Report:
    if (document := as_object(read_json(path))).get("kind") == "diff":
        with suppress(msgspec.ValidationError):
            return as_report(msgspec.convert(document, DiffResult))
    return report_in(document, path)


def _whole_runs(reports: list[tuple[Path, Report]]) -> list[tuple[str, Report]]:
    """Each with a name from its file's, which is the same in every build where a run's id is not."""
    groups: dict[object, list[tuple[Path, Report]]] = defaultdict(list)
    seen: dict[str, Path] = {}
    for path, report in reports:
        for run in () if report.shard else (report.run, *report.merged):
            if run in seen:
                raise UsageError(f"it has a run that {seen[run]} has too, which would count twice", str(path))
            seen[run] = path
        groups[(report.shard.plan, report.shard.count) if report.shard else report.run].append((path, report))
    for path, report in reports:
        if report.shard and report.run in seen:
            raise UsageError(f"it is a shard that {seen[report.run]} already has", str(path))
    _refuse_mixed_shards([group for group in groups.values() if group[0][1].shard])
    folders = [path.absolute().parent for path, _ in reports]
    common = os.path.commonpath([folder for folder in folders if folder.anchor == folders[0].anchor])
    return [
        (
            min(Path(relative_path(path, common)) for path, _ in group).with_suffix("").as_posix(),
            join_shards(group) if group[0][1].shard else group[0][1],
        )
        for group in groups.values()
    ]


def _refuse_mixed_shards(groups: list[list[tuple[Path, Report]]]) -> None:
    """Two sets that both lack shards were likely meant as one."""
    partial = [group[0][0] for group in groups if (shard := group[0][1].shard) and len(group) < shard.count]
    if len(partial) > 1:
        raise UsageError(
            f"it is of other specs, flags or a number of shards than {partial[0]}", str(partial[1])
        )


def _store(report: Report, label: str) -> None:
    carried, lost = report.evidence.trials if report.evidence else {}, 0
    with closing(History()) as history:
        for result in report.results:
            files = carried[result.id].files if result.id in carried else {}
            lost, result.files = lost + max(0, len(result.files) - len(files)), ()
            for name, data in files.items():
                attach(Path(), report.run, result, Attachment(name, data))
        if lost:
            report.notes.append(f"the reports do not carry {count(lost, 'screenshot')} of their runs")
        run = as_run(report, label)
        history.begin(run.header, run.outline)
        history.append(run.header, run.trials, (), ())
        history.finish(run.header, run.tools)
