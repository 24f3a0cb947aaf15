"""`mcprig runs`, `show` and `explain`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mcprig.cli.options import JSON, PositiveNumberType, integer, option, report_options, section
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import pretty
from mcprig.core.text import count

if TYPE_CHECKING:
    from mcprig.core.documents import TrialDetail

_DEFAULT_KEEP = 20


@click.group(invoke_without_command=True)
@section("Options", integer("-n --limit", "How many to list.", default=20), JSON)
def runs(limit: int, as_json: bool) -> None:
    """List stored runs, newest first.

    \b
    Example:
      mcprig runs -n 5
    """
    if click.get_current_context().invoked_subcommand is None:
        from mcprig.actions.history import list_runs
        from mcprig.cli.reporting import print_document
        from mcprig.report.history import show_runs

        print_document(list_runs(limit), as_json, show_runs)


@runs.command()
@section(
    "Options",
    integer("--keep", f"Keep the newest N.  [default: {_DEFAULT_KEEP}, or 0 with --older-than]", minimum=0),
    option("--older-than", "DAYS", "Delete only runs that are this old.", type=PositiveNumberType()),
    JSON,
)
def prune(keep: int | None, older_than: float | None, as_json: bool) -> None:
    """Delete old runs.

    \b
    Example:
      mcprig runs prune --keep 5
    """
    from mcprig.actions.history import prune as action
    from mcprig.cli.reporting import print_document

    pruned = action(keep if keep is not None else 0 if older_than else _DEFAULT_KEEP, older_than)
    print_document(
        pruned, as_json, lambda console, deleted: console.line(f"Deleted {count(len(deleted.runs), 'run')}.")
    )


@click.command()
@click.argument("run", required=False)
@click.argument("trial", required=False)
@section(
    "Options",
    option("--export", "FILE", "Write all of the trial's evidence, as JSON."),
    option("--export-trace", "FILE", "Write its agent CLI's own trace."),
)
@report_options
def show(run: str | None, trial: str | None, export: str | None, **flags: Any) -> None:
    """Show a stored run, or one trial with its frames.

    RUN is an id or a part of one, `last` or `previous`. TRIAL is an id, a name or a part of either.

    \b
    Example:
      mcprig show last "adds"
    """
    from mcprig.actions.history import load_run, report_of, trial_of
    from mcprig.cli.reporting import print_document, publish_report, require_writable_reports
    from mcprig.report.history import show_trial

    require_writable_reports(flags)
    if (export or flags["export_trace"]) and trial is None:
        raise UsageError("--export takes one trial. Name it after the run.")
    stored = load_run(run)
    if trial is None:
        publish_report(report_of(stored), stored.header.label, flags)
    else:
        detail = trial_of(stored, trial)
        if export:
            _export(Path(export), pretty(detail) + "\n")
        if flags["export_trace"]:
            _export_trace(detail, Path(flags["export_trace"]))
        print_document(detail, flags["as_json"], partial(show_trial, verbose=flags["verbose"]))


def _export(path: Path, content: str | bytes) -> None:
    from mcprig.store.user_files import create_file, refuse_existing

    refuse_existing(path, "Name another file.")
    create_file(path, content)


def _export_trace(detail: "TrialDetail", path: Path) -> None:
    from mcprig.report.figures import trace_notice

    transcript = detail.report.transcript if detail.report else None
    if not (transcript and transcript.harness and transcript.harness.version):
        raise UsageError("only a trial with an agent CLI has a native trace")
    _export(path, transcript.harness.trace)
    if notice := trace_notice(transcript.harness):
        click.echo(f"warning: {notice}", err=True)


@click.command()
@click.argument("run", required=False)
@section("Options", JSON)
def explain(run: str | None, as_json: bool) -> None:
    """Group a run's failures by cause, and say what to do.

    \b
    Example:
      mcprig explain
    """
    from mcprig.actions.explain import explain as action
    from mcprig.cli.reporting import print_document
    from mcprig.report.history import show_explanation

    print_document(action(run), as_json, show_explanation)
