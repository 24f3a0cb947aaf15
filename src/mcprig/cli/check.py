"""`mcprig check`."""

from functools import partial
from typing import Any

import click

from mcprig.cli.flags import server_from, settings_from_flags
from mcprig.cli.options import (
    ACCEPTANCE,
    DEEP,
    ServerCommand,
    integer,
    option,
    policy_options,
    report_options,
    section,
)
from mcprig.core.hosts import HOSTS


@click.command(cls=ServerCommand, short_help="Check a server against the protocol and hosts' limits.")
@section(
    "Options",
    DEEP,
    option(
        "--host",
        "NAME",
        f"Make this host's limits errors. Repeatable: {', '.join(HOSTS)}.",
        multiple=True,
        type=click.Choice(list(HOSTS)),
    ),
    option("--apps", None, "Show each tool's app in a browser, and save screenshots."),
    option(
        "--app-host",
        "NAME",
        "Show them in this emulation. Repeatable: inspector, chatgpt, claude.",
        multiple=True,
        type=click.Choice(["inspector", "chatgpt", "claude"]),
    ),
    option("--other-bearer-env", "NAME", "A second user's token, which must not work in your session."),
    *ACCEPTANCE,
    option("--probe", "NAME", "Run only this probe, as a finding's command does. Repeatable.", multiple=True),
    integer("--jobs", "The most server processes at once.", default=4),
)
@report_options
@policy_options
def check(words: tuple[str, ...], **flags: Any) -> int:
    """Check that a server speaks the protocol, and that hosts will accept its tools.

    \b
    Examples:
      mcprig check -- npx -y your-server
      mcprig check --deep --env API_KEY=made-up-key -- npx -y your-server
      mcprig check --host vscode --tools run http://127.0.0.1:8000/mcp

    Exits 0 if it passed, 1 if a rule failed, 2 if the command line is wrong, and 3 with no verdict.
    """
    from mcprig.actions import check as action
    from mcprig.cli.reporting import publish_report, require_writable_reports
    from mcprig.cli.running import run_action

    server = server_from(flags, words)
    require_writable_reports(flags)
    options = action.CheckOptions(
        settings=settings_from_flags(flags),
        hosts=flags["host"],
        probes=flags["probe"],
        shows_apps=flags["apps"],
        app_hosts=tuple(dict.fromkeys(flags["app_host"])),
        jobs=flags["jobs"],
        deep=flags["deep"],
        other_bearer_env=flags["other_bearer_env"],
    )
    return publish_report(run_action(partial(action.check, server, options)), server.label, flags)
