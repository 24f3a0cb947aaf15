"""`mcprig workbench`: MCP Workbench's own flags, JSON and exit codes."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from mcprig.cli.flags import Flags, split_commas
from mcprig.cli.options import OptionSpec, PositiveNumberType, choice, option, section
from mcprig.core.command_text import split_command
from mcprig.core.errors import UsageError
from mcprig.core.limits import Limits
from mcprig.core.policy import ToolMode, ToolPolicy
from mcprig.core.results import ExitCode, Verdict
from mcprig.core.settings import RunSettings
from mcprig.core.target import ServerFlags

_PLUGINS = {"@mcp-workbench/plugin-junit": "junit", "@mcp-workbench/plugin-html-report": "html"}
_REPORT_FILES = {"junit": "mcp-workbench-report.xml", "html": "mcp-workbench-report.html"}
_JSON = option("--json as_json", None, "Print Workbench's JSON.")
_LANG = choice("--lang", "en|ko", "Accepted. Messages are in English.", expose_value=False)


def _timeout(default: int) -> OptionSpec:
    return option(
        "--timeout", "MS", "For one request.", type=PositiveNumberType(), default=default, show_default=True
    )


_connection_options = section(
    "Server",
    choice("--transport", "stdio|streamable-http|sse", "Follows from --command or --url."),
    option("--command", "PROGRAM", "The server's program."),
    option("--args", "'A B'", "Its arguments."),
    option("--url", "URL", "The server's URL."),
    option("--header", "'NAME: VALUE'", "Send this header. Repeatable.", multiple=True),
    _LANG,
)


def _server_flags(flags: Flags) -> ServerFlags:
    if flags["url"] and not (flags["command"] and flags["transport"] in (None, "stdio")):
        return ServerFlags(url=flags["url"], header=flags["header"])
    if not flags["command"]:
        raise UsageError("name the server with --command or --url")
    try:
        return ServerFlags(command=(flags["command"], *split_command(flags["args"] or "")), inherit_env=True)
    except ValueError as error:
        raise UsageError("--args has an unclosed quote") from error


def _exit_code(code: int) -> int:
    return code if code in (ExitCode.PASSED, ExitCode.INTERRUPTED) else ExitCode.FAILED


@click.group(short_help="MCP Workbench's commands, with its flags, JSON and exit codes.")
@section("Options", _LANG)
def workbench() -> None:
    """MCP Workbench's commands, with its flags, JSON and exit codes.

    \b
    Example:
      mcprig workbench run spec.yaml --tags smoke --json
    """


@workbench.command()
@click.argument("spec")
@section(
    "Options",
    option("--tags", "A,B", "Only tests with one of these tags."),
    option("--ids", "A,B", "Only these tests."),
    option("--bail", None, "Stop at the first failure."),
    _timeout(30_000),
    _JSON,
    option("-v --verbose", None, "Show every assertion."),
    option("-u --update-snapshots", None, "Write each baseline anew."),
    option("--snapshots-dir", "DIR", "Where the baselines are.  [default: .mcp-workbench/snapshots]"),
    option("--plugin", "NAME", "Accepted for the two reporters, which are built in.", multiple=True),
    option("--reporter", "junit|html", "Also write this report.", type=click.Choice(list(_REPORT_FILES))),
    option("--reporter-output", "FILE", "Where to write it."),
    _LANG,
)
def run(spec: str, **flags: Any) -> int:
    """Run one spec.

    \b
    Example:
      mcprig workbench run spec.yaml --json
    """
    from mcprig.actions.compat.workbench import WorkbenchRun
    from mcprig.actions.reports import evidence_for
    from mcprig.cli.reporting import print_json, print_warnings, require_writable_reports
    from mcprig.cli.running import run_action
    from mcprig.planning.run_options import RunOptions
    from mcprig.planning.selection import TestSelection
    from mcprig.report.console import Console
    from mcprig.report.findings import show_findings
    from mcprig.report.html import html
    from mcprig.report.workbench import show_workbench_report, workbench_junit
    from mcprig.store.user_files import overwrite_file

    for plugin in flags["plugin"]:
        if not any(known.rpartition("/")[2] in plugin for known in _PLUGINS):
            raise UsageError(
                f"JavaScript plugins cannot be loaded: {plugin}. The junit and html reporters are built in."
            )
    if reporter := flags["reporter"]:
        require_writable_reports({reporter: flags["reporter_output"] or _REPORT_FILES[reporter]})
    options = RunOptions(
        selection=TestSelection(tags=split_commas(flags["tags"]), ids=split_commas(flags["ids"])),
        lists_deselected=True,
        settings=RunSettings(limits=Limits(timeout=flags["timeout"] / 1000)),
        bail=flags["bail"],
        update_snapshots=flags["update_snapshots"],
        workbench_snapshots=flags["snapshots_dir"],
    )
    report, document = run_action(WorkbenchRun(spec, options).execute)
    if document is None:
        show_findings(Console(sys.stderr), report.findings, verbose=False)
        return _exit_code(ExitCode.of(Verdict.FAILED, report.interrupted))
    if flags["as_json"]:
        print_json(document)
    else:
        show_workbench_report(Console(sys.stdout), document, flags["verbose"])
    print_warnings(report.notes)
    if reporter:
        text = (
            workbench_junit(document, spec)
            if reporter == "junit"
            else html(report, spec, evidence_for(report))
        )
        overwrite_file(Path(flags["reporter_output"] or _REPORT_FILES[reporter]), text)
    return _exit_code(ExitCode.of(report.verdict, report.interrupted))


@workbench.command()
@_connection_options
@section("Options", _timeout(30_000), _JSON)
def inspect(**flags: Any) -> int:
    """Show what a server says of itself.

    \b
    Example:
      mcprig workbench inspect --command node --args server.js
    """
    from mcprig.actions.compat.workbench import inspect_as_workbench
    from mcprig.cli.reporting import print_json
    from mcprig.cli.running import run_action
    from mcprig.planning.servers import name_server
    from mcprig.report.catalog import show_inspection
    from mcprig.report.console import Console
    from mcprig.report.reply import show_problems

    server = name_server(_server_flags(flags))
    inspection, document = run_action(
        partial(inspect_as_workbench, server, Limits(timeout=flags["timeout"] / 1000))
    )
    if document and flags["as_json"]:
        print_json(document)
    else:
        show_inspection(Console(sys.stdout), inspection, server.label, verbose=False)
    show_problems(Console(sys.stderr), inspection)
    return _exit_code(ExitCode.of(Verdict.PASSED if document else Verdict.FAILED, inspection.interrupted))


@workbench.command()
@_connection_options
@section(
    "Options",
    _timeout(10_000),
    option("--include", "A,B", "Only these of tools, resources and prompts."),
    option("--exclude", "A,B", "Not these."),
    choice("--depth", "shallow|deep", "Deep calls the tools.", default="shallow"),
    option("--allow-side-effects", None, "Also run tools that are not marked readOnlyHint."),
    option("-o --output", "FILE", "Where to write the spec."),
    option("--stdout", None, "Print the spec."),
    option("--overwrite", None, "Replace the file if it exists."),
)
def generate(**flags: Any) -> int:
    """Write a spec from a live server.

    \b
    Example:
      mcprig workbench generate --command node --args server.js
    """
    from msgspec import structs

    from mcprig.actions.generate import GenerateOptions, SpecGenerator
    from mcprig.cli.running import run_action
    from mcprig.cli.specs import print_written
    from mcprig.core.protocol import Era
    from mcprig.planning.servers import name_server

    if not (flags["output"] or flags["stdout"]):
        raise UsageError("say where the spec goes, with --output or --stdout")
    server_flags = _server_flags(flags)
    mode = ToolMode.RUN if flags["allow_side_effects"] else ToolMode.READ_ONLY
    options = GenerateOptions(
        output=None if flags["stdout"] else Path(flags["output"]),
        overwrite=flags["overwrite"],
        workbench=True,
        include=split_commas(flags["include"]),
        exclude=split_commas(flags["exclude"]),
        deep=flags["depth"] == "deep",
        settings=RunSettings(limits=Limits(timeout=flags["timeout"] / 1000), tools=ToolPolicy(mode=mode)),
    )
    server = structs.replace(name_server(server_flags), era=Era.LEGACY)
    return _exit_code(
        print_written(run_action(SpecGenerator(server_flags, server, options).generate), as_json=False)
    )


@workbench.group()
def plugins() -> None:
    """Workbench's plugins.

    \b
    Example:
      mcprig workbench plugins list
    """


@plugins.command("list")
def list_plugins() -> None:
    """List the reporters that are built in.

    \b
    Example:
      mcprig workbench plugins list
    """
    for name, reporter in _PLUGINS.items():
        click.echo(f"{name}  built in: --reporter {reporter}")
