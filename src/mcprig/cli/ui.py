"""`mcprig ui`."""

from functools import partial
from typing import Any

import click

from mcprig.cli.flags import optional_server_from, server_flags_from, settings_from_flags
from mcprig.cli.options import OptionalServerCommand, option, port_option, section
from mcprig.core.results import ExitCode
from mcprig.sandbox.extras import require_extra


@click.command(cls=OptionalServerCommand, short_help="Open the bench in a browser.")
@section(
    "Options",
    port_option("--port", "Where to listen, on loopback.  [default: a free one]"),
    option("--no-open", None, "Only print the URL."),
)
def ui(words: tuple[str, ...], **flags: Any) -> int:
    """Open this folder's specs and history in a browser. A server named here is connected at once.

    \b
    Examples:
      mcprig ui
      mcprig ui --port 8400 -- npx -y your-server
    """
    require_extra("mcprig ui", "ui")
    from mcprig.cli.page_flags import PageFlags
    from mcprig.cli.running import run_action
    from mcprig.web.serving import serve

    optional_server_from(flags, words)  # refuses a wrong one before the pages open
    server_flags = server_flags_from(flags, words)
    port, settings = flags["port"] or 0, settings_from_flags(flags)
    run_action(partial(serve, port, not flags["no_open"], server_flags, settings, PageFlags()))
    return ExitCode.INTERRUPTED
