"""`mcprig fuzz`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from mcprig.cli.options import (
    ACCEPTANCE,
    PositiveNumberType,
    ServerCommand,
    is_url,
    naming_from,
    option,
    policy_options,
    report_options,
    section,
    server_from,
    server_options,
    settings_from_flags,
)

_SAVED_IN = "fuzz.rig.yaml"


@click.command(cls=ServerCommand, short_help="Look for inputs on which a tool fails.")
@section(
    "Options",
    option("--tool", "GLOB", "Only these, of the tools that may run. Repeatable.", multiple=True),
    option(
        "--examples",
        "N",
        "The most inputs for each tool.",
        type=click.IntRange(1),
        default=200,
        show_default=True,
    ),
    option("--seed", "N", "Make the same inputs as an earlier run.", type=int),
    option(
        "--max-time", "SECONDS", "For all tools together.  [default: 20 for each]", type=PositiveNumberType()
    ),
    option(
        "--save",
        "[FILE]",
        f"Add each finding to a spec, as a test.  [default: {_SAVED_IN}]",
        is_flag=False,
        flag_value=_SAVED_IN,
    ),
    *ACCEPTANCE,
)
@report_options
@policy_options
@server_options
def fuzz(words: tuple[str, ...], **flags: Any) -> int:
    """Call tools with inputs made from their schemas, and shrink each one that fails.

    \b
    Examples:
      mcprig fuzz -- python server.py
      mcprig fuzz --sandbox --tools run --save fuzz.rig.yaml -- node server.js
    """
    from mcprig.actions import fuzz as action
    from mcprig.cli.reporting import deliver, refuse_unwritable
    from mcprig.cli.running import run_action

    if is_url(flags["save"] or ""):  # --save took the server's URL for its file
        words, flags["save"] = (*words, flags["save"]), _SAVED_IN
    server = server_from(flags, words)
    refuse_unwritable(flags)
    options = action.FuzzOptions(
        only=flags["tool"],
        save=flags["save"] and Path(flags["save"]),
        settings=settings_from_flags(flags),
        **{name: flags[name] for name in ("examples", "seed", "max_time")},
    )
    return deliver(
        run_action(partial(action.fuzz, naming_from(flags, words), server, options)), server.label, flags
    )
