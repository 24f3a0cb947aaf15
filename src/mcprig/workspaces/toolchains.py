"""The pinned Jest and pytest, which install themselves on first use."""

import asyncio
import shutil
import sys
import sysconfig
from hashlib import sha256
from pathlib import Path

from mcprig.core.workspaces import Language
from mcprig.sandbox.folders import cache_folder
from mcprig.sandbox.installs import ProgressCallback, ensure_node, installed, run_npm, run_pip

JEST, PYTEST = "jest", "pytest"
SCRIPTS = Path(__file__).parent


def toolchain_for(language: Language) -> str:
    return PYTEST if language is Language.PYTHON else JEST


class Toolchains:
    def __init__(self) -> None:
        self._installing: dict[str, asyncio.Task[Path]] = {}

    async def folder(self, name: str, report: ProgressCallback) -> Path:
        """If the caller is cancelled, the installation goes on for the next caller."""
        task = self._installing.get(name)
        if task is None or (task.done() and (task.exception() or not task.result().is_dir())):
            task = self._installing[name] = asyncio.create_task(install(name, report))
        return await asyncio.shield(task)

    async def close(self) -> None:
        for task in self._installing.values():
            task.cancel()
        await asyncio.gather(*self._installing.values(), return_exceptions=True)


def _lock_file(name: str) -> Path:
    return SCRIPTS / name / ("package-lock.json" if name == JEST else "requirements.txt")


def folder_of(name: str) -> Path:
    platform = sysconfig.get_platform() + ("" if name == JEST else sys.implementation.cache_tag)
    return (
        cache_folder()
        / f"{name}-{sha256(_lock_file(name).read_bytes() + platform.encode()).hexdigest()[:12]}"
    )


async def install(name: str, report: ProgressCallback) -> Path:
    lock_file, node = _lock_file(name), await ensure_node(report) if name == JEST else None

    async def install_into(folder: Path) -> None:
        report(f"installing {name} and the MCP SDKs, which happens once")
        if node is None:
            return await run_pip(("--requirement", str(lock_file)), folder)
        for file in (lock_file, lock_file.with_name("package.json")):
            shutil.copy(file, folder)
        return await run_npm(node, ("ci", "--ignore-scripts"), folder)

    return await installed(folder_of(name).name, install_into)
