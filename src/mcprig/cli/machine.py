"""`mcprig setup` and `mcprig doctor`."""

import sys

import click

from mcprig.cli.options import JSON, section
from mcprig.core.results import ExitCode


@click.command(short_help="Install a pinned agent CLI or toolchain.")
@click.argument("names", nargs=-1)
def setup(names: tuple[str, ...]) -> int:
    """Install pinned programs, and the Node.js that they need, into mcprig's cache. MCPRIG_CACHE moves that.

    NAMES are claude-code, codex and pi, each maybe with @VERSION; and jest and pytest, which are the default.

    \b
    Example:
      mcprig setup claude-code codex
    """
    import asyncio

    from mcprig.actions.setup import install_all
    from mcprig.cli.running import run_action
    from mcprig.engine.scheduling import run_until_stopped

    async def install() -> None:
        async for name, folder in install_all(
            names, lambda status: print(status, file=sys.stderr, flush=True)
        ):
            print(f"{name} is in {folder}", flush=True)

    finished = run_action(lambda _, stop: run_until_stopped([asyncio.create_task(install())], stop))
    return ExitCode.PASSED if finished else ExitCode.INTERRUPTED


@click.command(short_help="Say what is installed, and how to get the rest.")
@section("Options", JSON)
def doctor(as_json: bool) -> None:
    """Say what is installed and usable, and how to get the rest. `check`, `run` and `fuzz` need none of it.

    \b
    Example:
      mcprig doctor
    """
    from mcprig.actions.doctor import doctor as action
    from mcprig.cli.reporting import print_document
    from mcprig.report.doctor import show_doctor_report

    print_document(action(), as_json, show_doctor_report)
