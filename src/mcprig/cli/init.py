"""`mcprig init`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from mcprig.cli.options import (
    JSON,
    OptionalServerCommand,
    naming_from,
    option,
    policy_options,
    section,
    server_options,
    settings_from_flags,
)
from mcprig.core.results import ExitCode

if TYPE_CHECKING:
    from mcprig.core.documents import InitResult
    from mcprig.report.console import Console


@click.command(cls=OptionalServerCommand, short_help="Give this project a spec and a CI workflow.")
@section(
    "Options",
    option("--from source", "GIT_URL", "Where CI gets mcprig.  [default: where this one is from]"),
    JSON,
)
@policy_options
@server_options
def init(words: tuple[str, ...], **flags: Any) -> int:
    """Write mcprig.yaml from this project's server, run it, and add a GitHub workflow.

    With no server named, package.json or pyproject.toml says how it starts. Nothing is overwritten.

    \b
    Examples:
      mcprig init
      mcprig init --env API_KEY -- ./my-server --stdio
    """
    from mcprig.actions.generate import GenerateOptions
    from mcprig.actions.init import init as action
    from mcprig.cli.reporting import tell
    from mcprig.cli.running import run_action

    options = GenerateOptions(settings=settings_from_flags(flags))
    source = flags["source"] and f"git+{flags['source'].removeprefix('git+')}"
    done = run_action(partial(action, naming_from(flags, words), options, source))
    tell(done, flags["as_json"], _show)
    return ExitCode.of(done.verdict, done.spec.interrupted or bool(done.report and done.report.interrupted))


def _show(console: "Console", done: "InitResult") -> None:
    from mcprig.report.terminal import show_report
    from mcprig.report.written import show_written

    if done.said_by:
        console.line("By ", done.said_by, ", the server starts with: ", (done.server, "bold"))
    show_written(console, done.spec)
    if done.workflow:
        console.line(f"Wrote {done.workflow}.")
    for warning in done.warnings:
        console.paragraph(warning, label="to do  ", label_style="yellow")
    if done.report:
        console.line()
        show_report(console, done.report, done.server, verbose=False)
