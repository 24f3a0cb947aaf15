"""An agent's name: one of ours, or a CLI as NAME[@VERSION][+search]."""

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
OURS = (*IN_PROCESS, MANUAL)


class CliRelease(Struct, frozen=True):
    adapter: CliAdapter
    version: str
    has_tool_search: bool

    @property
    def folder(self) -> Path:
        return cache_folder() / f"{self.adapter.name}-{self.version}"

    @property
    def setup(self) -> str:
        return f"mcprig setup {self.adapter.name}" + (
            "" if self.version == self.adapter.version else f"@{self.version}"
        )

    async def install(self, say: ProgressCallback) -> Path:
        node = await ensure_node(say, self.adapter.oldest_node)

        async def into(folder: Path) -> None:
            say(f"installing {self.adapter.package} {self.version}")
            (folder / "package.json").write_text("{}")
            await run_npm(
                node, ("install", "--ignore-scripts", f"{self.adapter.package}@{self.version}"), folder
            )

        return await installed(self.folder.name, into)


def cli_named(name: str) -> CliRelease | None:
    """None for an agent that is no CLI."""
    if name in OURS:
        return None
    parts = _NAME.fullmatch(name)
    if parts is None or parts[1] not in ADAPTERS:
        known = [*OURS, *ADAPTERS]
        hint = "" if name.partition("@")[0] in known else did_you_mean(name, known)
        raise UsageError(
            f"there is no agent {name!r}.{hint} They are: {', '.join(known)}. A version is like codex@0.1.2."
        )
    if parts[3] and not ADAPTERS[parts[1]].can_search:
        raise UsageError(f"{parts[1]} has no switch for tool search")
    return CliRelease(ADAPTERS[parts[1]], parts[2] or ADAPTERS[parts[1]].version, bool(parts[3]))
