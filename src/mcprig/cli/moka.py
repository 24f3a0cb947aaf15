"""`mcprig moka`: Moka's own flags, JSON and exit codes."""

import sys
from pathlib import Path
from typing import Any

import click

from mcprig.cli.flags import split_commas
from mcprig.cli.options import option, section
from mcprig.core.policy import ToolMode
from mcprig.core.results import ExitCode


@click.group(short_help="Moka's tool tests, with its flags, JSON and exit codes.")
def moka() -> None:
    """Moka's tool tests, with its flags, JSON and exit codes.

    \b
    Example:
      mcprig moka test moka.json --runs 3
    """


@moka.command()
@click.argument("file", required=False)
@section(
    "Options",
    option(
        "-c --config", "FILE", "In place of FILE.  [default: MOKA_CONFIG, moka.json, ~/.moka/config.json]"
    ),
    option("-m --models", "A,B", "By id, name or model.  [default: the workspace's]"),
    option("-w --workspace", "ID", "[default: the active one]"),
    option("--runs", "N", "How often each model takes each test.", type=click.IntRange(1, 20), default=1),
    option(
        "--tools",
        "read-only|run|none",
        "Which tools really run.",
        type=click.Choice([mode.value for mode in ToolMode]),
        default="read-only",
    ),
    option("--json as_json", None, "Print Moka's JSON."),
    option(
        "--min-pass", "RATE", "The share of runs that must pass.", type=click.FloatRange(0, 1), default=1.0
    ),
    option("--markdown", "FILE", "Also write a summary."),
    option("--baseline", "FILE", "Show the change from this saved --json output."),
)
def test(file: str | None, **flags: Any) -> int:
    """Run a workspace's tool tests.

    \b
    Example:
      mcprig moka test -m openai,anthropic --runs 3 --min-pass 0.9
    """
    from mcprig.actions.compat.moka import MokaRun, find_config, read_baseline
    from mcprig.cli.reporting import print_json, print_warnings, require_writable_reports
    from mcprig.cli.running import run_action
    from mcprig.core.finding import is_fault
    from mcprig.report.console import Console
    from mcprig.report.moka import MokaView, moka_markdown, show_moka
    from mcprig.store.user_files import overwrite_file

    require_writable_reports(flags)
    baseline = read_baseline(Path(flags["baseline"])) if flags["baseline"] else None
    config = find_config(file or flags["config"])
    run = MokaRun(config, flags["workspace"], split_commas(flags["models"]), flags["runs"], flags["tools"])
    report, outcome = run_action(run.execute)
    workspace = run.file.workspace
    view = MokaView(
        outcome=outcome,
        workspace=workspace.name or workspace.id,
        tests={each.id: each.name or each.prompt[:60] for each in workspace.tests},
        models={llm.id: llm.title for llm in run.file.config.llms},
        baseline=baseline,
    )
    faults = filter(is_fault, report.findings)
    broken = [f"no pass rate excuses {each.rule}: {each.message}" for each in faults]
    has_passed = outcome["passRate"] >= flags["min_pass"] and not (report.interrupted or broken)
    if flags["as_json"]:
        print_json(outcome)
    else:
        show_moka(Console(sys.stdout), view)
    print_warnings([*report.notes, *(broken if flags["min_pass"] < 1 else ())])
    if flags["markdown"]:
        overwrite_file(Path(flags["markdown"]), moka_markdown(view, has_passed))
    return ExitCode.INTERRUPTED if report.interrupted else ExitCode.PASSED if has_passed else ExitCode.FAILED
