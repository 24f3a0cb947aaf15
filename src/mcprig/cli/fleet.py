"""`mcprig worker`, `attach`, `cancel` and `merge`, and the flags that spread a run."""

import re
import sys
from functools import partial
from typing import Any

import click

from mcprig.cli.options import SectionedCommand, integer, option, report_options, section
from mcprig.core.errors import UsageError
from mcprig.core.results import ExitCode
from mcprig.sandbox.extras import require_extra

TEMPORAL = option("--temporal", "ADDRESS", "The Temporal server, as host:port.")
STORE = option(
    "--store", "URL", "A folder or an s3:// URL that all the machines reach.  [default: in .mcprig]"
)


class ShardType(click.ParamType[tuple[int, int]]):
    name = "shard"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, int]:
        parts = re.fullmatch(r"(\d{1,5})/(\d{1,5})", value)
        if parts is None or not 1 <= int(parts[1]) <= int(parts[2]):
            self.fail(f"{value} is not like 2/4: the second of four.", param, ctx)
        return int(parts[1]), int(parts[2])


def print_notice(text: str) -> None:
    from mcprig.report.console import Console

    Console(sys.stderr).line(("mcprig: ", "yellow"), text)
    sys.stderr.flush()


@click.command(short_help="Take sessions from a Temporal server.")
@section(
    "Options",
    option(
        "--temporal",
        "ADDRESS",
        "As host:port.  [default: TEMPORAL_ADDRESS]",
        envvar="TEMPORAL_ADDRESS",
        required=True,
    ),
    integer("--slots", "How many sessions of each kind at once.", default=4),
)
def worker(temporal: str, slots: int) -> int:
    """Carry out the sessions of `mcprig run --temporal`. Start it in a checkout of the project.

    It runs whatever command a spec names, for whoever can reach that Temporal namespace.

    \b
    Example:
      mcprig worker --temporal localhost:7233
    """
    require_extra("mcprig worker", "temporal")
    from mcprig.cli.running import run_action
    from mcprig.fleet.worker import run_worker

    run_action(partial(run_worker, temporal, slots, print_notice))
    return ExitCode.INTERRUPTED


@click.command(cls=SectionedCommand, short_help="Follow a run that workers are carrying out.")
@click.argument("run")
@section("For a run that was started elsewhere", TEMPORAL, STORE)
@report_options
def attach(run: str, temporal: str | None, store: str | None, **flags: Any) -> int:
    """Follow a run that workers are carrying out, or have, and keep it in the history. Ctrl-C cancels it.

    \b
    Example:
      mcprig attach last --junit report.xml
    """
    require_extra("mcprig attach", "temporal")
    from mcprig.cli.reporting import publish_report, require_writable_reports
    from mcprig.cli.running import run_action
    from mcprig.fleet.jobs import AttachedRun

    require_writable_reports(flags)
    attached = AttachedRun(run, temporal, store)
    return publish_report(run_action(partial(attached.follow, print_notice)), attached.prepared.label, flags)


@click.command(cls=SectionedCommand)
@click.argument("run")
@section("For a run that was started elsewhere", TEMPORAL)
def cancel(run: str, temporal: str | None) -> None:
    """Stop a run, on workers or in another process.

    \b
    Example:
      mcprig cancel last
    """
    from mcprig.actions.history import header_named
    from mcprig.actions.stopping import request_stop

    header = None if temporal else header_named(run)
    if header and not header.job:
        if was_running := header.is_running:
            request_stop(header.id)
    else:
        require_extra("cancelling that run", "temporal")
        from mcprig.cli.running import run_action
        from mcprig.fleet import jobs

        job = jobs.job_named(run, temporal, None)
        was_running = run_action(lambda listener, stop: jobs.cancel(job))
    click.echo("Cancelled." if was_running else "It had already ended.")


@click.command(cls=SectionedCommand, short_help="Join reports into one, and store it.")
@click.argument("reports", nargs=-1, metavar="REPORT.json...")
@report_options
def merge(reports: tuple[str, ...], **flags: Any) -> int:
    """Join --json reports into one, with one verdict: a run's shards, or the runs of any commands.

    The result is stored, so `show`, `explain` and `diff` can read it as `last`.

    \b
    Examples:
      mcprig merge shard-*.json --junit report.xml
      mcprig merge check.json run.json fuzz.json --html report.html
    """
    from mcprig.actions.merge import merge as action
    from mcprig.cli.reporting import publish_report, require_writable_reports
    from mcprig.specs.files import matching_paths

    if not reports:
        raise UsageError("name the --json reports to join")
    require_writable_reports(flags)
    return publish_report(*action([path for each in reports for path in matching_paths(each)]), flags)
