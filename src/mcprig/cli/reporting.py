"""Hands a report to everything that the user asked for."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from mcprig.cli.flags import Flags
from mcprig.core.errors import UsageError
from mcprig.core.results import Document, ExitCode, Report
from mcprig.core.target import CODE_SUFFIXES
from mcprig.report.as_json import write_json
from mcprig.report.console import Console
from mcprig.report.github_log import is_in_actions, send_command
from mcprig.report.reporters import REPORTERS, is_earlier_report
from mcprig.report.terminal import show_report
from mcprig.store.user_files import overwrite_file
from mcprig.system.files import is_read_only, why_unusable

D = TypeVar("D", bound=Document)
_NOT_REPORTS = {".yaml", ".yml", ".json", ".toml", *CODE_SUFFIXES}
_PROSE = ("CHANGELOG", "README")


def require_writable_reports(flags: Flags) -> None:
    """Checks the reports' paths before the run, so that no result is lost to a typing mistake."""
    for name, path in ((name, Path(flags[name])) for name in REPORTERS if flags.get(name)):
        is_the_users = path.suffix in _NOT_REPORTS or path.stem.upper() in _PROSE
        if is_the_users and path.exists() and not is_earlier_report(name, path):
            raise UsageError(
                "a report would overwrite it. The report's flag takes a file name of its own.", str(path)
            )
        nearest = next((place for place in (path, *path.parents) if place.exists()), None)  # or no such drive
        if nearest != path and (problem := why_unusable(path)):
            raise UsageError(f"a report cannot be written there: {problem}", str(path))
        if (
            not nearest
            or path.is_dir()
            or (nearest != path and not nearest.is_dir())
            or is_read_only(nearest)
        ):
            raise UsageError("a report cannot be written there", str(path))


def publish_report(
    report: Report, label: str, flags: Flags, printed: tuple[D, Callable[[Console, D], None]] | None = None
) -> int:
    """`printed` is a document that goes to stdout in place of the report, and what shows it."""
    code = ExitCode.of(report.verdict, report.interrupted)
    if any(finding.rule == "no-listed-secret" for finding in report.findings):
        from mcprig.actions.reports import with_keys_masked

        report = with_keys_masked(report)
    for name in REPORTERS:
        try:
            if flags[name]:
                overwrite_file(Path(flags[name]), _render(name, report, label, Path(flags[name])))
        except UsageError as error:
            report.notes.append(str(error))
            code = code or ExitCode.NO_VERDICT
    if printed:
        print_document(printed[0], flags["as_json"], printed[1])
    elif flags["as_json"]:
        from mcprig.actions.saved_reports import with_evidence

        print_json(with_evidence(report))
    else:
        print_document(report, False, partial(show_report, label=label, verbose=flags["verbose"]))
    print_warnings(report.notes)
    if is_in_actions():
        _report_to_github(report, label, flags["as_json"])
    return code


def _render(name: str, report: Report, label: str, path: Path) -> str:
    if REPORTERS[name].names_files and any(result.files for result in report.results):
        from mcprig.actions.reports import with_files_beside

        report = with_files_beside(report, path)
    from mcprig.planning.registry import load_registry

    load_registry()  # a report may describe its rules, and `show` has run none
    if not REPORTERS[name].shows_trials:
        return REPORTERS[name].render(report, label)
    from mcprig.actions.reports import evidence_for

    return REPORTERS[name].render(report, label, evidence_for(report))


def print_document(document: D, as_json: bool, show: Callable[[Console, D], None]) -> None:
    if as_json:
        print_json(document)
    else:
        show(Console(sys.stdout), document)
        sys.stdout.flush()  # before anything that follows on stderr


def print_warnings(warnings: list[str]) -> None:
    for warning in warnings:
        Console(sys.stderr).line(("warning: ", "yellow"), warning)


def print_json(document: Document | dict[str, object]) -> None:
    write_json(document, sys.stdout.buffer)


def _report_to_github(report: Report, label: str, stdout_is_taken: bool) -> None:
    from mcprig.report.github import add_to_summary, annotations

    for line in annotations(report):
        send_command(line, sys.stderr if stdout_is_taken else sys.stdout)  # the runner reads both
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with suppress(OSError):
            add_to_summary(Path(summary), report, label)
