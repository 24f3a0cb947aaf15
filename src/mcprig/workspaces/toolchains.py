"""The pinned Jest and pytest, which install themselves on first use."""

import asyncio
import shutil
import sys
import sysconfig
from collections.abc import Callable
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

from mcprig.core.workspaces import Language
from mcprig.sandbox.installs import installed, node, run_installer, run_npm

JEST, PYTEST = "jest", "pytest"
SCRIPTS = Path(__file__).parent
Say = Callable[[str], None]


def toolchain_for(language: Language) -> str:
    return PYTEST if language is Language.PYTHON else JEST


class Toolchains:
    def __init__(self) -> None:
        self._installing: dict[str, asyncio.Task[Path]] = {}

    async def folder(self, name: str, say: Say) -> Path:
        """A caller that is cancelled leaves the installation going, for the next."""
        task = self._installing.get(name)
        if task is None or (task.done() and (task.exception() or not task.result().is_dir())):
            task = self._installing[name] = asyncio.create_task(install(name, say))
        return await asyncio.shield(task)

    async def close(self) -> None:
        for task in self._installing.values():
            task.cancel()
        await asyncio.gather(*self._installing.values(), return_exceptions=True)


async def install(name: str, say: Say) -> Path:
    pins = SCRIPTS / name / ("package-lock.json" if name == JEST else "requirements.txt")
    platform = sysconfig.get_platform() + ("" if name == JEST else sys.implementation.cache_tag)
    if name == JEST:
        node()

    async def into(folder: Path) -> None:
        say(f"installing {name} and the MCP SDKs, which happens once")
        await (_jest if name == JEST else _pytest)(pins, folder)

    return await installed(f"{name}-{sha256(pins.read_bytes() + platform.encode()).hexdigest()[:12]}", into)


async def _jest(pins: Path, folder: Path) -> None:
    for file in (pins, pins.with_name("package.json")):
        shutil.copy(file, folder)
    await run_npm(("ci", "--ignore-scripts"), folder)


async def _pytest(pins: Path, folder: Path) -> None:
    wanted = ("--quiet", "--no-deps", "--target", str(folder), "--requirement", str(pins))
    if find_spec("pip"):
        installer = [sys.executable, "-m", "pip", "install", "--disable-pip-version-check"]
    elif uv := shutil.which("uv"):
        installer = [uv, "pip", "install", "--compile-bytecode", "--python", sys.executable]
    else:
        await run_installer((sys.executable, "-m", "venv", ".pip"), folder)
        installer = [
            str(folder / ".pip" / ("Scripts" if sys.platform == "win32" else "bin") / "pip"),
            "install",
        ]
    await run_installer((*installer, *wanted), folder)
