"""Parses an agent's name: one of mcprig's own agents, or a CLI as NAME[@VERSION][+search]."""

import re
from pathlib import Path

from msgspec import Struct

from mcprig.agents.clis import ADAPTERS
from mcprig.agents.clis.adapter import CliAdapter
from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.evals import IN_PROCESS, MANUAL
from mcprig.sandbox.folders import cache_folder
from mcprig.sandbox.installs import ProgressCallback, ensure_node, installed, run_npm

SEARCH = "+search"
_NAME = re.compile(r"([a-z-]+)(?:@(\d+\.\d+\.\d+[\w.-]*))?(\+search)?")
_NON_CLI_AGENTS = (*IN_PROCESS, MANUAL)


class CliRelease(Struct, frozen=True):
    adapter: CliAdapter
    version: str
    has_tool_search: bool

    @property
    def folder(self) -> Path:
        return cache_folder() / f"{self.adapter.name}-{self.version}"

    @property
    def setup(self) -> str:
        suffix = "" if self.version == self.adapter.version else f"@{self.version}"
        return f"mcprig setup {self.adapter.name}{suffix}"

    async def install(self, on_progress: ProgressCallback) -> Path:
        node = await ensure_node(on_progress, self.adapter.oldest_node)

        async def install_into(folder: Path) -> None:
            package = self.adapter.package
            on_progress(f"installing {package} {self.version}")
            (folder / "package.json").write_text("{}")
            await run_npm(node, ("install", "--ignore-scripts", f"{package}@{self.version}"), folder)

        return await installed(self.folder.name, install_into)


def cli_named(name: str) -> CliRelease | None:
    """Returns None for an agent that is not a CLI."""
    if name in _NON_CLI_AGENTS:
        return None
    parts = _NAME.fullmatch(name)
    if parts is None or parts[1] not in ADAPTERS:
        known = [*_NON_CLI_AGENTS, *ADAPTERS]
        hint = "" if name.partition("@")[0] in known else did_you_mean(name, known)
        raise UsageError(
            f"there is no agent {name!r}.{hint} They are: {', '.join(known)}. A version is like codex@0.1.2."
        )
    if parts[3] and not ADAPTERS[parts[1]].can_search:
        raise UsageError(f"{parts[1]} has no switch for tool search")
    return CliRelease(ADAPTERS[parts[1]], parts[2] or ADAPTERS[parts[1]].version, bool(parts[3]))
