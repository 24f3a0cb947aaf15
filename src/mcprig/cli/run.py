"""`mcprig run`."""

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource
from msgspec import structs

from mcprig.cli.flags import (
    optional_server_from,
    server_flags_from,
    settings_from_flags,
    split_commas,
)
from mcprig.cli.fleet import STORE, TEMPORAL, ShardType, print_notice
from mcprig.cli.model_options import MATRIX, MIN_PASS, eval_options_from, spending_options
from mcprig.cli.options import (
    ACCEPTANCE,
    WORDS,
    ServerCommand,
    integer,
    option,
    policy_options,
    port_option,
    report_options,
    section,
)
from mcprig.core.errors import UnsetVariable, UsageError
from mcprig.core.results import ExitCode
from mcprig.core.target import Target, is_url
from mcprig.core.templates import ENV, fill
from mcprig.report.reporters import REPORTERS, flag_of
from mcprig.sandbox.extras import require_extra
from mcprig.system.variables import over_environment

if TYPE_CHECKING:
    from mcprig.actions.run import PreparedRun
    from mcprig.planning.run_options import RunOptions, RunRequest

_OUTPUT_FLAGS = ("as_json", "verbose", *REPORTERS, "watch", "detach")

SELECTION = (
    option("-k keyword", "WORDS", "Only tests with this in their name or id. Join with and, or, not."),
    option("--tag", "TAG", "Only tests with this tag. Repeatable.", multiple=True),
)


class RunCommand(ServerCommand):
    server_usage = "[PATH[::TEST]]... [URL | --object M:N | --config FILE | -- COMMAND...]"


@click.command(cls=RunCommand, short_help="Run the tests in spec files.")
@section(
    "Options",
    *SELECTION,
    option("--last-failed", None, "Only the tests that did not pass last time."),
    option("--bail", None, "Stop at the first failure."),
    integer("--jobs", "How many files run at once.", default=1),
    option("--watch", None, "Run again whenever a spec or a source file changes."),
    option("--mutate", None, "Grade each pass again on altered results, and list what it does not notice."),
    option("--update-snapshots", None, "Write each snapshot's baseline anew."),
    option("--resume", "RUN", "Do only what that run left undone, with its paths and flags."),
    *ACCEPTANCE,
)
@section(
    "Tests with a model",
    *MATRIX,
    MIN_PASS,
    port_option("--manual-port", "Where the agent `manual` listens.  [default: a free one]"),
    option("--no-evals", None, "Skip them."),
    option("--dry-run", None, "Only estimate the trials, the tokens and the cost."),
    option("--record", None, "Keep the model's replies beside the spec."),
    option("--replay", None, "Use those, with no key and no cost."),
)
@section(
    "On several machines",
    TEMPORAL,
    STORE,
    option("--detach", None, "Only print the run's id. `mcprig attach` follows it."),
    option("--shard", "I/N", "Run only this part. `mcprig merge` joins the reports.", type=ShardType()),
)
@spending_options
@policy_options
@report_options
def run(words: tuple[str, ...], **flags: Any) -> int:
    """Run the tests in spec files, native, MCP Workbench's or Moka's.

    With no path it finds mcprig.yaml and *.rig.yaml. A server named here replaces the specs' own.

    \b
    Examples:
      mcprig run
      mcprig run tests/ -k search --junit report.xml
      mcprig run --models openai,anthropic --runs 3
      mcprig run mcprig.yaml http://127.0.0.1:8000/mcp
    """
    from mcprig.actions.run import PreparedRun
    from mcprig.cli.manual_prompt import TerminalOperator
    from mcprig.cli.reporting import publish_report, require_writable_reports
    from mcprig.cli.running import run_action

    if flags["watch"] and flags["as_json"]:
        raise UsageError("--json prints one document, so it cannot go with --watch")
    if flags["watch"] and (flags["resume"] or flags["dry_run"]):
        raise UsageError("--watch cannot go with --resume or --dry-run")
    require_writable_reports(flags)
    if flags["detach"] and (report := next(filter(flags.get, REPORTERS), None)):
        raise UsageError(
            f"--detach ends before there is a report. Give {flag_of(report)} to `mcprig attach`."
        )
    targets: list[Target] = []

    def run_once() -> int:
        asked = request_from(words, flags)
        prepared = PreparedRun(asked.paths, structs.replace(asked.options, operator=TerminalOperator()))
        targets[:] = (server.target for server in prepared.servers.values())
        if flags["dry_run"]:
            return _estimate(prepared, flags["as_json"])
        if asked.temporal:
            return _on_workers(prepared, asked, flags)
        return publish_report(run_action(prepared.execute), prepared.label, flags)

    if not flags["watch"]:
        return run_once()
    _options_from(flags)  # a wrong flag is not mended by saving a file
    return _watch(run_once, [word for word in words if not is_url(word)], targets)


def request_from(words: tuple[str, ...], flags: dict[str, Any]) -> "RunRequest":
    from mcprig.actions.history import unfinished_run
    from mcprig.drafting.references import VariableReferences
    from mcprig.planning.run_options import RunRequest

    resumes = unfinished_run(flags["resume"]) if flags["resume"] else None
    given, earlier = click.get_current_context().meta[WORDS], resumes.header.words if resumes else None
    if earlier is not None:
        words, flags = _with_earlier_words(earlier, flags)
    options, urls = _options_from(flags), tuple(filter(is_url, words))
    server = optional_server_from(flags, urls, must_exist=not flags["temporal"])
    server_flags = server_flags_from(flags, urls)
    references = VariableReferences(server.secrets if server else {}, flags["cwd"])
    stored_words = earlier or references.in_command_line(given, server_flags)
    return RunRequest(
        [word for word in words if not is_url(word)],
        structs.replace(options, server=server, resumes=resumes, words=stored_words),
        server_flags if server else None,
        flags["temporal"],
        flags["store"],
    )


def _options_from(flags: dict[str, Any]) -> "RunOptions":
    from mcprig.planning.run_options import RunOptions
    from mcprig.planning.selection import TestSelection

    if (flags["store"] or flags["detach"]) and not flags["temporal"]:
        raise UsageError("--store and --detach go with --temporal")
    return RunOptions(
        selection=TestSelection(keyword=flags["keyword"], tags=split_commas(flags["tag"])),
        settings=settings_from_flags(flags),
        evals=eval_options_from(flags),
        runs_remotely=bool(flags["temporal"]),
        last_failed=flags["last_failed"],
        jobs=flags["jobs"],
        bail=flags["bail"],
        mutate=flags["mutate"],
        sandbox=flags["sandbox"],
        update_snapshots=flags["update_snapshots"],
        shard=flags["shard"],
    )


def with_values(stored: list[str], variables: dict[str, str]) -> list[str]:
    """A stored command line, with values in place of its references."""
    known = over_environment(variables)

    def value_of(reference: str) -> str:
        if not reference.startswith(ENV):
            return f"${{{reference}}}"
        if (name := reference.removeprefix(ENV)) not in known:
            problem = f"the history holds no value that a server was given. Set {name}, and try again."
            raise UnsetVariable(name, problem)
        return known[name]

    return list(fill(stored, value_of))


def _with_earlier_words(earlier: list[str], flags: dict[str, Any]) -> tuple[tuple[str, ...], dict[str, Any]]:
    """Restores a resumed run's arguments. Flags given now win, and only they say where the reports go."""
    context = click.get_current_context()
    given = context.meta[WORDS]
    variables = dict(pair.split("=", 1) for pair in flags["env"] if "=" in pair)
    before = run.make_context("run", with_values(earlier, variables), context.parent).params
    is_given = ParameterSource.COMMANDLINE
    now = {
        name: value
        for name, value in flags.items()
        if name in _OUTPUT_FLAGS or context.get_parameter_source(name) is is_given
    }
    if "--" in given:
        raise UsageError("--resume uses the server that the run had")
    return before.pop("words"), before | now


def _on_workers(prepared: "PreparedRun", asked: "RunRequest", flags: dict[str, Any]) -> int:
    require_extra("--temporal", "temporal")
    from mcprig.cli.reporting import print_document, publish_report
    from mcprig.cli.running import run_action
    from mcprig.core.documents import DetachedRun
    from mcprig.fleet.jobs import run_on_workers, submit

    given = (prepared, asked.server_flags, asked.temporal or "", asked.store, print_notice)
    if not flags["detach"]:
        return publish_report(run_action(partial(run_on_workers, *given)), prepared.label, flags)
    executor = run_action(lambda listener, stop: submit(*given))
    print_document(
        DetachedRun(run=executor.run_id),
        flags["as_json"],
        lambda console, detached: console.line(detached.run),
    )
    return ExitCode.PASSED


def _estimate(prepared: "PreparedRun", as_json: bool) -> int:
    from mcprig.actions.evals.estimate import estimate
    from mcprig.cli.reporting import print_document
    from mcprig.cli.running import run_action
    from mcprig.report.evals import show_estimate

    print_document(run_action(partial(estimate, prepared)), as_json, show_estimate)
    return ExitCode.PASSED


def _watch(run_once: Callable[[], int], paths: list[str], targets: list[Target]) -> int:
    from mcprig.actions.watch import SourceWatcher, source_folders
    from mcprig.report.console import Console
    from mcprig.wire.objects.loading import forget_project_modules

    errors, watcher = Console(sys.stderr), SourceWatcher(paths)
    while True:
        try:
            if run_once() == ExitCode.INTERRUPTED:
                return ExitCode.INTERRUPTED
        except UsageError as error:
            errors.line(("mcprig: ", "red"), str(error))
        watcher.add(folder for target in targets for folder in source_folders(target))
        errors.line(("Watching for changes. Ctrl-C stops.", "dim"))
        sys.stderr.flush()
        watcher.wait()
        errors.line()
        forget_project_modules()
