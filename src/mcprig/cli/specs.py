"""`mcprig generate`, `convert` and `schema`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mcprig.cli.flags import (
    optional_server_from,
    server_flags_from,
    server_from,
    settings_from_flags,
    split_commas,
)
from mcprig.cli.options import JSON, ServerCommand, choice, option, policy_options, section
from mcprig.core.results import ExitCode

if TYPE_CHECKING:
    from mcprig.core.documents import WrittenSpec


@click.command(cls=ServerCommand, short_help="Write a first spec from a live server.")
@section(
    "Options",
    option(
        "-o --output",
        "FILE",
        "Where to write it, or - for stdout. Never over a file.",
        default="mcprig.yaml",
        show_default=True,
    ),
    option("--merge", None, "Add tests for what is new to an existing file."),
    choice(
        "--depth thoroughness",
        "shallow|deep",
        "Deep calls the tools, and expects what was stable.",
        default="shallow",
        show_default=True,
    ),
    option(
        "--include",
        "WHAT",
        "Only tools, resources, prompts, or names that fit a glob. Repeatable.",
        multiple=True,
    ),
    option("--exclude", "WHAT", "Not these. Repeatable.", multiple=True),
    choice("--format", "native|workbench", "The spec's format.", default="native", show_default=True),
    JSON,
)
@policy_options
def generate(words: tuple[str, ...], **flags: Any) -> int:
    """Write a first spec from a live server.

    A test whose arguments are a guess, or whose tool may not run, is skipped until you have looked at it.

    \b
    Examples:
      mcprig generate --depth deep -- python server.py
      mcprig generate --merge
    """
    from mcprig.actions.generate import GenerateOptions, SpecGenerator
    from mcprig.cli.running import run_action

    server_flags = server_flags_from(flags, words)
    options = GenerateOptions(
        output=output_path(flags["output"]),
        merge=flags["merge"],
        workbench=flags["format"] == "workbench",
        include=split_commas(flags["include"]),
        exclude=split_commas(flags["exclude"]),
        deep=flags["thoroughness"] == "deep",
        settings=settings_from_flags(flags),
    )
    server = (optional_server_from if flags["merge"] else server_from)(flags, words)
    return print_written(run_action(SpecGenerator(server_flags, server, options).generate), flags["as_json"])


@click.command(short_help="Write a Workbench spec or a moka.json natively.")
@click.argument("spec", type=Path)
@section(
    "Options",
    option("-o --output", "FILE", "Where to write it. Never over a file.  [default: stdout]", default="-"),
    option("--workspace", "ID", "Of a moka.json.  [default: the active one]"),
    JSON,
)
def convert(spec: Path, output: str, workspace: str | None, as_json: bool) -> int:
    """Write an MCP Workbench spec or a moka.json in the native form.

    \b
    Example:
      mcprig convert workbench.yaml -o mcprig.yaml
    """
    from mcprig.actions.compat.convert import convert as action

    return print_written(action(spec, output_path(output), workspace), as_json)


@click.command()
def schema() -> None:
    """Print the JSON Schema of a spec file, for editors.

    \b
    Example:
      mcprig schema > mcprig.schema.json
    """
    from mcprig.report.as_json import write_json
    from mcprig.specs.syntax import spec_schema

    write_json(spec_schema(), sys.stdout.buffer)


def output_path(given: str) -> Path | None:
    return None if given == "-" else Path(given)


def print_written(written: "WrittenSpec", as_json: bool) -> int:
    from mcprig.cli.reporting import print_json
    from mcprig.report.console import Console
    from mcprig.report.github_log import yaml_for_log
    from mcprig.report.written import show_written

    if as_json:
        print_json(written)
    else:
        if not written.file:
            sys.stdout.buffer.write(yaml_for_log(written.text).encode())
        show_written(Console(sys.stdout if written.file else sys.stderr), written)
    return ExitCode.of(written.verdict, written.interrupted)
