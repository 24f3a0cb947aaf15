"""`mcprig record`."""

from pathlib import Path
from typing import Any

import click
from msgspec import structs

from mcprig.cli.flags import server_flags_from, settings_from_flags
from mcprig.cli.options import ServerCommand, option, policy_options, section


@click.command(cls=ServerCommand, short_help="Turn what a host does with a server into tests.")
@section(
    "Options",
    option(
        "-o --output", "FILE", "The spec to add the tests to.", default="recorded.rig.yaml", show_default=True
    ),
    option("--no-spec", None, "Only pass the messages on."),
)
@policy_options
def record(words: tuple[str, ...], **flags: Any) -> None:
    """Stand between a host and its server, and write each request as a regression test.

    Put it in the host's config, in place of the server's command. Every call goes through.
    --tools says only whose tests are not marked skip.

    \b
    Example:
      mcprig record -o /path/to/recorded.rig.yaml -- node server.js
    """
    from mcprig.actions.record import SpecRecorder
    from mcprig.cli.running import run_action
    from mcprig.planning.servers import name_server

    server_flags = server_flags_from(flags, words)
    # The host has chosen our environment for its server.
    server_flags = structs.replace(server_flags, inherit_env=bool(server_flags.command))
    output, settings = None if flags["no_spec"] else Path(flags["output"]), settings_from_flags(flags)
    run_action(SpecRecorder(server_flags, name_server(server_flags), settings, output).record)
