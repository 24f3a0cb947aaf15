"""`mcprig ui`."""

from functools import partial
from typing import Any

import click

from mcprig.cli.options import (
    OptionalServerCommand,
    naming_from,
    option,
    optional_server_from,
    section,
    server_options,
    settings_from_flags,
)
from mcprig.core.errors import require_extra
from mcprig.core.results import ExitCode


@click.command(cls=OptionalServerCommand, short_help="Open the bench in a browser.")
@section(
    "Options",
    option(
        "--port", "N", "Where to listen, on loopback.  [default: a free one]", type=click.IntRange(0, 65535)
    ),
    option("--no-open", None, "Only print the URL."),
)
@server_options
def ui(words: tuple[str, ...], **flags: Any) -> int:
    """Open this folder's specs and history in a browser. A server named here is connected at once.

    \b
    Examples:
      mcprig ui
      mcprig ui --port 8400 -- npx -y your-server
    """
    require_extra("mcprig ui", "ui")
    from mcprig.cli.running import run_action
    from mcprig.web.serving import serve

    optional_server_from(flags, words)  # refuses a wrong one before the pages open
    naming = naming_from(flags, words)
    run_action(partial(serve, flags["port"] or 0, not flags["no_open"], naming, settings_from_flags(flags)))
    return ExitCode.INTERRUPTED
