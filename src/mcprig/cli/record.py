"""`mcprig record`."""

from pathlib import Path
from typing import Any

import click
from msgspec import structs

from mcprig.cli.options import (
    ServerCommand,
    naming_from,
    option,
    policy_options,
    section,
    server_options,
    settings_from_flags,
)


@click.command(cls=ServerCommand, short_help="Turn what a host does with a server into tests.")
@section(
    "Options",
    option(
        "-o --output", "FILE", "The spec to add the tests to.", default="recorded.rig.yaml", show_default=True
    ),
    option("--no-spec", None, "Only pass the messages on."),
)
@policy_options
@server_options
def record(words: tuple[str, ...], **flags: Any) -> None:
    """Stand between a host and its server, and write each request as a regression test.

    Put it in the host's config, in place of the server's command. Every call goes through.
    --tools says only whose tests are not marked skip.

    \b
    Example:
      mcprig record -o /path/to/recorded.rig.yaml -- node server.js
    """
    from mcprig.actions.record import RecordOptions, SessionRecorder
    from mcprig.cli.running import run_action
    from mcprig.planning.servers import name_server

    naming = naming_from(flags, words)
    # The host has chosen our environment for its server.
    naming = structs.replace(naming, inherit_env=bool(naming.command))
    options = RecordOptions(
        output=None if flags["no_spec"] else Path(flags["output"]),
        settings=settings_from_flags(flags),
    )
    run_action(SessionRecorder(naming, name_server(naming), options).record)
