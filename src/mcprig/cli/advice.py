"""`mcprig suggest`, `review` and `tune`."""

from functools import partial
from typing import Any

import click

from mcprig.cli.flags import (
    optional_server_from,
    server_flags_from,
    server_from,
    settings_from_flags,
    split_commas,
)
from mcprig.cli.model_options import CONCURRENCY, MATRIX, MODEL, eval_options_from, spending_options
from mcprig.cli.options import JSON, ServerCommand, integer, option, policy_options, section, shared_option
from mcprig.cli.run import SELECTION, RunCommand
from mcprig.cli.specs import output_path, print_written
from mcprig.core.flags import IGNORE
from mcprig.core.results import ExitCode
from mcprig.core.target import is_url


@click.command(cls=ServerCommand, short_help="Have a model write first tests for agents.")
@section(
    "Options",
    option(
        "-o --output",
        "FILE",
        "Where to write them, or - for stdout. Never over a file.",
        default="evals.rig.yaml",
        show_default=True,
    ),
    integer("--per-tool", "Typical requests for each tool.", default=2, maximum=10),
    MODEL,
    CONCURRENCY,
    JSON,
)
@spending_options
def suggest(words: tuple[str, ...], **flags: Any) -> int:
    """Have a model write `ask:` tests: typical requests, and ones for which a tool must not be used.

    \b
    Example:
      mcprig suggest --model anthropic -- python server.py
    """
    from mcprig.actions.evals.suggest import SuggestOptions, suggest as action
    from mcprig.cli.running import run_action

    options = SuggestOptions(
        output=output_path(flags["output"]),
        per_tool=flags["per_tool"],
        settings=settings_from_flags(flags),
        evals=eval_options_from(flags),
    )
    written = run_action(partial(action, server_flags_from(flags, words), server_from(flags, words), options))
    return print_written(written, flags["as_json"])


@click.command(cls=ServerCommand, short_help="Rate and rewrite the tools' descriptions.")
@section(
    "Options",
    MODEL,
    option("--no-model no_evals", None, "Only what can be seen without one."),
    CONCURRENCY,
    JSON,
)
@spending_options
def review(words: tuple[str, ...], **flags: Any) -> int:
    """Rate the tools' descriptions from 1 to 5, and rewrite them. With no model, it lists their plain faults.

    \b
    Example:
      mcprig review -- python server.py
    """
    from mcprig.actions.evals.review import review as action
    from mcprig.cli.reporting import print_document
    from mcprig.cli.running import run_action
    from mcprig.report.evals import show_review

    server, settings = server_from(flags, words), settings_from_flags(flags)
    result = run_action(partial(action, server, settings, eval_options_from(flags)))
    print_document(result, flags["as_json"], show_review)
    return ExitCode.of(result.verdict, result.interrupted)


@click.command(cls=RunCommand, short_help="Find descriptions with which models do better.")
@section(
    "Options",
    option("--proposer", "MODEL", "Who writes the descriptions.  [default: the first model]"),
    integer("--candidates", "How many sets of rewrites to try.", default=3, maximum=20),
    *SELECTION,
    *MATRIX,
    shared_option(IGNORE),
    JSON,
)
@spending_options
@policy_options
def tune(words: tuple[str, ...], **flags: Any) -> int:
    """Find descriptions with which models pass more `ask:` tests. The server is never changed.

    A rewrite is offered only if it wins on tests that had no part in choosing it.

    \b
    Example:
      mcprig tune evals.rig.yaml --runs 3 --max-cost 2
    """
    from mcprig.actions.evals.tune import Tuner
    from mcprig.actions.run import PreparedRun
    from mcprig.cli.reporting import print_document
    from mcprig.cli.running import run_action
    from mcprig.planning.run_options import RunOptions
    from mcprig.planning.selection import TestSelection
    from mcprig.report.evals import show_tuning

    options = RunOptions(
        server=optional_server_from(flags, tuple(filter(is_url, words))),
        selection=TestSelection(keyword=flags["keyword"], tags=split_commas(flags["tag"])),
        settings=settings_from_flags(flags),
        evals=eval_options_from(flags),
        sandbox=flags["sandbox"],
    )
    prepared = PreparedRun([word for word in words if not is_url(word)], options)
    tuning = run_action(Tuner(prepared, flags["proposer"], flags["candidates"]).tune)
    print_document(tuning, flags["as_json"], show_tuning)
    return ExitCode.of(tuning.verdict, tuning.interrupted)
