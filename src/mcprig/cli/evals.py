"""`mcprig compare`, `regrade` and `scripted-model`."""

from pathlib import Path
from typing import Any

import click

from mcprig.cli.model_options import CONCURRENCY, JUDGE, MIN_PASS, eval_options_from, spending_options
from mcprig.cli.options import JSON, SectionedCommand, port_option, report_options, section
from mcprig.core.results import ExitCode


@click.command(short_help="Say whether a pass rate changed by more than noise.")
@click.argument("old")
@click.argument("new")
@section("Options", JSON)
def compare(old: str, new: str, as_json: bool) -> int:
    """Say whether a pass rate changed by more than noise. Exits 1 on a real regression.

    Each side is a run's id, `previous`, `last`, or a file from `mcprig run --json`.

    \b
    Example:
      mcprig compare main.json last
    """
    from mcprig.actions.evals.compare import compare as action
    from mcprig.cli.reporting import print_document
    from mcprig.report.evals import show_comparison

    print_document(comparison := action(old, new), as_json, show_comparison)
    return ExitCode.of(comparison.verdict, interrupted=False)


@click.command(cls=SectionedCommand, short_help="Judge a stored run again.")
@click.argument("run", required=False)
@section("Options", *JUDGE, MIN_PASS, CONCURRENCY)
@spending_options
@report_options
def regrade(run: str | None, **flags: Any) -> int:
    """Judge a stored run again, with no agent and no server. It makes a new run, which has both verdicts.

    \b
    Example:
      mcprig regrade last --judge anthropic
    """
    from mcprig.actions.evals.regrade import Regrader
    from mcprig.cli.reporting import publish_report, require_writable_reports
    from mcprig.cli.running import run_action

    require_writable_reports(flags)
    regrader = Regrader(run, eval_options_from(flags))
    return publish_report(run_action(regrader.regrade), regrader.label, flags)


@click.command("scripted-model", short_help="Serve a model that follows a script.")
@click.argument("script", type=Path)
@section("Options", port_option("--port", "On loopback.  [default: a free one]", default=0))
def scripted_model(script: Path, port: int) -> None:
    """Serve a model that follows a script, and print its base URL. It speaks OpenAI's and Anthropic's APIs.

    \b
    Example:
      mcprig scripted-model replies.yaml --port 8080
    """
    import asyncio

    from mcprig.cli.running import run_action
    from mcprig.models.scripted import ScriptedServer
    from mcprig.specs.model_script import read_script

    async def serve(_: object, stop: asyncio.Event) -> None:
        async with ScriptedServer(read_script(script), port) as server:
            print(server.url, flush=True)
            await stop.wait()

    run_action(serve)
