"""`mcprig check`."""

import sys
from functools import partial
from typing import Any

import click

from mcprig.cli.options import (
    JSON,
    PositiveNumber,
    ServerCommand,
    limits_from,
    option,
    section,
    server_from,
    server_options,
)
from mcprig.core.hosts import HOSTS
from mcprig.core.policy import ToolMode, ToolPolicy
from mcprig.core.results import Exit


@click.command(cls=ServerCommand, short_help="Check a server against the protocol and hosts' limits.")
@section(
    "Options",
    JSON,
    option("-v --verbose", None, "Show every trial, and findings that are info or accepted."),
    option(
        "--host",
        "NAME",
        f"Make this host's limits errors. Repeatable: {', '.join(HOSTS)}.",
        multiple=True,
        type=click.Choice(list(HOSTS)),
    ),
    option("--strict", None, "Fail on warnings too."),
    option("--ignore", "RULE[:SUBJECT]", "Accept this rule's findings. Repeatable.", multiple=True),
    option("--baseline", "FILE", "Accept the findings in this saved --json report."),
    option("--probe", "NAME", "Run only this probe, as a finding's command does. Repeatable.", multiple=True),
    option(
        "--jobs",
        "N",
        "The most server processes at once.",
        type=click.IntRange(1),
        default=4,
        show_default=True,
    ),
)
@section(
    "Which tools really run",
    option(
        "--tools",
        "read-only|run|none",
        "Those marked readOnlyHint, all, or none.",
        type=click.Choice([mode.value for mode in ToolMode]),
        default="read-only",
        show_default=True,
    ),
    option("--allow-tool", "GLOB", "Also run these. Repeatable.", multiple=True),
    option("--deny-tool", "GLOB", "Never run these. Repeatable.", multiple=True),
    option("--rate", "N", "The most calls a second.", type=PositiveNumber()),
)
@server_options
def check(words: tuple[str, ...], **flags: Any) -> int:
    """Check that a server speaks the protocol, and that hosts will accept its tools.

    \b
    Examples:
      mcprig check -- npx -y your-server
      mcprig check --host vscode --tools run http://127.0.0.1:8000/mcp

    Exits 0 if it passed, 1 if a rule failed, 2 if the command line is wrong, and 3 with no verdict.
    """
    from mcprig.actions import check as action
    from mcprig.cli.running import run_action
    from mcprig.report.as_json import write_json
    from mcprig.report.console import Console
    from mcprig.report.terminal import show_report

    server = server_from(flags, words)
    options = action.CheckOptions(
        protocol=flags["protocol"],
        limits=limits_from(flags),
        tools=ToolPolicy(
            mode=ToolMode(flags["tools"]),
            allow=flags["allow_tool"],
            deny=flags["deny_tool"],
            rate=flags["rate"],
        ),
        acceptance=action.acceptance_of(flags["strict"], flags["ignore"], flags["baseline"]),
        hosts=flags["host"],
        probes=flags["probe"],
        jobs=flags["jobs"],
    )
    report = run_action(partial(action.check, server, options), server)
    if flags["as_json"]:
        write_json(report, sys.stdout.buffer)
    else:
        show_report(Console(sys.stdout), report, server.label, verbose=flags["verbose"])
    return Exit.of(report.verdict, report.interrupted)
