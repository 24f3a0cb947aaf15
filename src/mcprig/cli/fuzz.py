"""`mcprig fuzz`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from mcprig.cli.flags import server_flags_from, server_from, settings_from_flags
from mcprig.cli.options import (
    ACCEPTANCE,
    DEEP,
    PositiveNumberType,
    ServerCommand,
    integer,
    option,
    policy_options,
    report_options,
    section,
)
from mcprig.core.target import is_url

_DEFAULT_SPEC = "fuzz.rig.yaml"


@click.command(cls=ServerCommand, short_help="Look for inputs on which a tool fails.")
@section(
    "Options",
    DEEP,
    option("--tool", "GLOB", "Only these, of the tools that may run. Repeatable.", multiple=True),
    integer("--examples", "The most inputs for each tool.", default=200),
    option("--seed", "N", "Make the same inputs as an earlier run.", type=int),
    option(
        "--max-time", "SECONDS", "For all tools together.  [default: 20 for each]", type=PositiveNumberType()
    ),
    option(
        "--save",
        "[FILE]",
        f"Add each finding to a spec, as a test.  [default: {_DEFAULT_SPEC}]",
        is_flag=False,
        flag_value=_DEFAULT_SPEC,
    ),
    *ACCEPTANCE,
)
@report_options
@policy_options
def fuzz(words: tuple[str, ...], **flags: Any) -> int:
    """Call tools with inputs made from their schemas, and shrink each one that fails.

    \b
    Examples:
      mcprig fuzz -- python server.py
      mcprig fuzz --sandbox --tools run --save fuzz.rig.yaml -- node server.js
    """
    from mcprig.actions import fuzz as action
    from mcprig.cli.reporting import publish_report, require_writable_reports
    from mcprig.cli.running import run_action

    if is_url(flags["save"] or ""):  # --save took the server's URL for its file
        words, flags["save"] = (*words, flags["save"]), _DEFAULT_SPEC
    server = server_from(flags, words)
    require_writable_reports(flags)
    options = action.FuzzOptions(
        only=flags["tool"],
        save=flags["save"] and Path(flags["save"]),
        settings=settings_from_flags(flags),
        examples=flags["examples"],
        seed=flags["seed"],
        deep=flags["deep"],
        max_time=flags["max_time"],
    )
    report = run_action(partial(action.fuzz, server_flags_from(flags, words), server, options))
    return publish_report(report, server.label, flags)
