"""`mcprig inspect`."""

from functools import partial
from typing import Any

import click

from mcprig.cli.flags import server_from, settings_from_flags
from mcprig.cli.options import JSON, TRACE, ServerCommand, option, section


@click.command(cls=ServerCommand, short_help="Show a server's capabilities, tools, resources and prompts.")
@section(
    "Options",
    JSON,
    TRACE,
    option("--revisions", None, "Try every revision of the protocol."),
    option("-v --verbose", None, "Show descriptions and instructions whole."),
)
def inspect(words: tuple[str, ...], **flags: Any) -> int:
    """Show a server's capabilities, tools, resources and prompts, and what its tools cost in tokens.

    \b
    Example:
      mcprig inspect --revisions -- python server.py
    """
    from mcprig.actions.inspect import inspect as action
    from mcprig.cli.running import run_and_print
    from mcprig.report.catalog import show_inspection

    server = server_from(flags, words)
    work = partial(action, server, settings_from_flags(flags), try_revisions=flags["revisions"])
    show = partial(show_inspection, label=server.label, verbose=flags["verbose"])
    return run_and_print(work, server, flags, show)
