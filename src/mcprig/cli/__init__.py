"""The command line. Each command imports what it needs when it runs, so that start-up stays quick."""

import errno
import gc
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from mcprig.actions.shutdown import end, prepare_for_exit
from mcprig.cli.advice import review, suggest, tune
from mcprig.cli.bridge import bridge
from mcprig.cli.check import check
from mcprig.cli.diff import diff
from mcprig.cli.evals import compare, regrade, scripted_model
from mcprig.cli.fleet import attach, cancel, merge, worker
from mcprig.cli.fuzz import fuzz
from mcprig.cli.history import explain, runs, show
from mcprig.cli.init import init
from mcprig.cli.inspect import inspect
from mcprig.cli.load import load
from mcprig.cli.login import login, logout
from mcprig.cli.machine import doctor, setup
from mcprig.cli.moka import moka
from mcprig.cli.ready import ready
from mcprig.cli.record import record
from mcprig.cli.request import call, prompt, read
from mcprig.cli.rules import rules
from mcprig.cli.run import run
from mcprig.cli.serve import serve
from mcprig.cli.specs import convert, generate, schema
from mcprig.cli.ui import ui
from mcprig.cli.workbench import workbench
from mcprig.core.errors import Unavailable, UsageError
from mcprig.core.results import ExitCode
from mcprig.core.version import VERSION
from mcprig.report.github_log import guard_log
from mcprig.system.streams import prepare_output
from mcprig.wire.objects.output import divert_output

__all__ = ["main"]

# Imports and decoded JSON make many objects and no cycles, so the default of 700 only costs time.
_ALLOCATIONS_PER_COLLECTION = 50_000


_COMMAND_GROUPS: dict[str, list[click.Command]] = {
    "Start here": [init, check, ui, doctor],
    "Look at a server": [inspect, call, read, prompt, diff, login, logout],
    "Test it": [run, generate, record, fuzz, load, ready, rules, schema],
    "Try it with models": [suggest, review, tune, regrade, compare, setup, scripted_model],
    "Read past runs": [runs, show, explain],
    "Spread a run": [worker, attach, cancel, merge],
    "With other tools": [serve, convert, workbench, moka],
}


class _ReaderGone(Exception):
    """Stands for EPIPE, on which click would exit 1, as if a test had failed."""


class _GroupedCommands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError as error:
            raise _ReaderGone from error

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _COMMAND_GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{each.name:14}", each.get_short_help_str(80)) for each in commands])


@click.group(
    cls=_GroupedCommands,
    commands=[bridge, *(command for commands in _COMMAND_GROUPS.values() for command in commands)],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(VERSION, prog_name="mcprig")
def mcprig() -> None:
    """The test bench for MCP servers.

    \b
    Examples: a server is named by its command, by its URL, or from a host's config file.
      mcprig check -- npx -y your-server
      mcprig check http://127.0.0.1:8000/mcp
      mcprig check --config .mcp.json --server notes
    """


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    words = list(sys.argv[1:] if arguments is None else arguments)
    prepare_output()
    guard_log()
    divert_output()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    try:
        prepare_for_exit()
        code = _run(words)
        sys.stdout.flush()
    except KeyboardInterrupt:
        code = ExitCode.INTERRUPTED
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC):
            raise
        if error.errno == errno.ENOSPC:  # EPIPE needs no message, as in `mcprig inspect … | head`
            print(f"mcprig: cannot write the output: {error.strerror}", file=sys.stderr)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = ExitCode.NO_VERDICT
    gc.freeze()  # spares the collection at exit
    end(code)


def _run(words: list[str]) -> int:
    ours = words[: words.index("--")] if "--" in words else words
    is_workbench = ours[:1] == ["workbench"]  # where every mistake is exit 1, with no JSON
    as_json = "--json" in ours and ours[0] not in ("workbench", "moka")
    try:
        if any("\udc80" <= character <= "\udcff" for word in words for character in word):
            raise UsageError("an argument is not valid UTF-8")
        return int(mcprig.main(words, "mcprig", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        hint = f" See `{context.command_path} --help`." if context else ""
        if isinstance(error, click.NoSuchOption) and "--" not in words and not error.possibilities:
            hint = f" A server's command and its flags go after --.{hint}"
        _print_error(UsageError(error.format_message() + hint), as_json)
        if ours[:1] == ["moka"] and isinstance(error, click.NoSuchOption):
            return ExitCode.FAILED
    except UsageError as error:
        _print_error(error, as_json)
        if isinstance(error, Unavailable):
            return ExitCode.NO_VERDICT
    except _ReaderGone:
        raise BrokenPipeError(errno.EPIPE, "the reader has gone") from None
    except (click.Abort, KeyboardInterrupt):
        return ExitCode.INTERRUPTED
    return ExitCode.FAILED if is_workbench else ExitCode.USAGE


def _print_error(error: UsageError, as_json: bool) -> None:
    from mcprig.core.documents import ErrorDocument
    from mcprig.report.as_json import write_json
    from mcprig.report.console import Console

    if as_json:
        write_json(ErrorDocument(message=error.message, file=error.file, line=error.line), sys.stdout.buffer)
    else:
        Console(sys.stderr).line(("mcprig: ", "red"), str(error))
