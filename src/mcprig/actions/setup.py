"""Installs agents and toolchains by name."""

from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from mcprig.agents.clis import ADAPTERS
from mcprig.agents.naming import cli_named
from mcprig.core.errors import UsageError, did_you_mean
from mcprig.sandbox.installs import ProgressCallback
from mcprig.workspaces.toolchains import JEST, PYTEST, install


async def install_all(names: Sequence[str], on_progress: ProgressCallback) -> AsyncIterator[tuple[str, Path]]:
    known = (*ADAPTERS, JEST, PYTEST)
    for name in names:
        if name not in known and name.partition("@")[0] not in ADAPTERS:
            raise UsageError(
                f"{name!r} cannot be installed.{did_you_mean(name, known)} These can: {', '.join(known)}"
            )
    clis = {
        name: cli_named(name) for name in names if name not in (JEST, PYTEST)
    }  # checks the versions first
    for name in names or (JEST, PYTEST):
        cli = clis.get(name)
        yield name, await (cli.install(on_progress) if cli else install(name, on_progress))
