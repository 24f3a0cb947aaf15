"""`mcprig serve`."""

from pathlib import Path

import click

from mcprig.cli.options import choice, option, port_option, section
from mcprig.core.errors import UsageError
from mcprig.sandbox.extras import require_extra


@click.command(short_help="Serve the bench and test workspaces to a coding agent.")
@section(
    "Options",
    choice("--toolset", "bench|tdd", "Offer only these tools.  [default: both]"),
    option("--project", "DIR", "Start workspaces from its files, and let them import its packages."),
    option(
        "--allow-command",
        "GLOB",
        "Start only such programs or command lines. '' allows none. Repeatable.",
        multiple=True,
    ),
    option("--require-sandbox", None, "Refuse to start where code cannot be sandboxed."),
    option("--http", None, "Serve on loopback, with a bearer token, and not over stdio."),
    port_option("--port", "With --http.  [default: a free one]"),
)
def serve(
    toolset: str | None,
    project: str | None,
    allow_command: tuple[str, ...],
    require_sandbox: bool,
    http: bool,
    port: int | None,
) -> None:
    """Serve mcprig over MCP, to a coding agent. Its bench tools start the commands that they are given.

    \b
    Example:
      claude mcp add mcprig -- mcprig serve
    """
    if port is not None and not http:
        raise UsageError("--port goes with --http")
    if project is not None and toolset == "bench":
        raise UsageError("--project is for workspaces, which --toolset bench leaves out")
    require_extra("mcprig serve", "serve")
    from mcprig.serve.server import ServeOptions
    from mcprig.serve.transports import serve as action
    from mcprig.system.stopping import reaping_orphans

    options = ServeOptions(
        toolsets=(toolset,) if toolset else ServeOptions().toolsets,
        allowed_commands=list(filter(None, allow_command)) if allow_command else None,
        requires_sandbox=require_sandbox,
        project=None if project is None else Path(project).expanduser(),
    )
    with reaping_orphans():
        action(options, port or 0 if http else None)
