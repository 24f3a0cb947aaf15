"""A server's sandbox: no network, a read-only disk, and a throwaway home, temp and working folder."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.core.evidence import SandboxFolder
from mcprig.core.limits import MEGABYTE
from mcprig.core.target import Command
from mcprig.sandbox.bubblewrap import ISOLATION, READ_ONLY_DISK, accepts, supervised_bubblewrap
from mcprig.sandbox.environment import environment_for, locate
from mcprig.sandbox.folders import remove_folder
from mcprig.sandbox.writes import WatchedFolder, WriteWatch

_TEMP, _RUN = Path("/tmp"), Path("/run")
# What running programs keep there is none of the server's business.
_HIDDEN = (_TEMP, Path("/var/tmp"), _RUN)
_PACKAGES = frozenset({"node_modules", ".venv", "venv", ".git", "target", ".mcprig", ".cache"})
_MOST_COPIED_FILES = 10_000
_MOST_COPIED_BYTES = 500 * MEGABYTE
# What a launcher keeps in the real home, and the variable that says where.
_CACHES = {"NPM_CONFIG_CACHE": ".npm", "UV_CACHE_DIR": ".cache/uv", "UV_TOOL_DIR": ".local/share/uv/tools"}
_INSTALLS = {
    "PYTHONUSERBASE": ".local",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
}
_OFFLINE = {"NPM_CONFIG_OFFLINE": "true", "NPM_CONFIG_UPDATE_NOTIFIER": "false", "UV_OFFLINE": "1"}


class ServerSandbox:
    def __init__(self, command: Command) -> None:
        self._root = Path(tempfile.mkdtemp(prefix="mcprig-sandbox-")).resolve()
        self._home, self._temp = self._make("home"), self._make("temp")
        self._watched = [
            WatchedFolder(SandboxFolder.HOME, self._home),
            WatchedFolder(SandboxFolder.TEMP, self._temp),
        ]
        try:
            self.command = self._confined(command)
        except OSError as error:
            self.remove()
            raise UsageError(f"cannot make the sandbox: {error}") from error
        except BaseException:
            self.remove()
            raise
        self.watch = WriteWatch(self._watched)

    def remove(self) -> None:
        remove_folder(self._root)

    def _make(self, name: str) -> Path:
        (self._root / name).mkdir()
        return self._root / name

    def _confined(self, command: Command) -> Command:
        program, folder = locate(command), Path(command.cwd or "").resolve()
        env = {name: value for name, value in environment_for(command).items() if not name.startswith("XDG_")}
        mounts = [*READ_ONLY_DISK, "--bind", str(self._temp), str(_TEMP)]
        for hidden in _HIDDEN[1:]:
            mounts += ["--tmpfs", str(hidden)] if hidden.is_dir() and not hidden.is_symlink() else []
        for needed in _hidden_but_named([program, os.path.realpath(program), str(folder)], command, env):
            mounts += ["--ro-bind", needed, needed]
        mounts += self._working_folder(folder)
        for name, usual in _INSTALLS.items():
            if (real := Path.home() / usual).is_dir():
                env.setdefault(name, str(real))
        if command.is_launcher:
            mounts += _launcher_caches(env)
        mounts += ["--bind", str(self._home), str(self._home), "--chdir", str(folder)]
        env |= {"HOME": str(self._home), "TMPDIR": str(_TEMP)}
        argv = (*supervised_bubblewrap(), *ISOLATION, *mounts, "--", program, *command.argv[1:])
        return Command(argv=argv, env=env, is_confined=True)

    def _working_folder(self, folder: Path) -> list[str]:
        """The server sees its own files at their own path, and what it changes there is thrown away."""
        if folder == folder.parent or folder in _HIDDEN:
            return []
        changes = self._make("work")
        if not self._root.is_relative_to(folder) and can_overlay(folder):
            self._watched.append(WatchedFolder(SandboxFolder.WORK, changes, under=folder))
            return [
                "--overlay-src",
                str(folder),
                "--overlay",
                str(changes),
                str(self._make("overlay")),
                str(folder),
            ]
        self._watched.append(WatchedFolder(SandboxFolder.WORK, changes))
        mounts = ["--bind", str(changes), str(folder)]
        for left in _copy(folder, changes, skip=self._root):
            mounts += ["--ro-bind", str(left), str(left)]
        return mounts


@cache
def can_overlay(folder: Path) -> bool:
    """It takes bubblewrap 0.11, and a kernel and a file system that allow it."""
    with tempfile.TemporaryDirectory() as upper, tempfile.TemporaryDirectory() as work:
        return accepts("--overlay-src", str(folder), "--overlay", upper, work, str(folder))


def _copy(source: Path, copy: Path, skip: Path) -> Iterator[Path]:
    """Copies nearest the top first, and yields what it leaves out: packages, and all past the budget."""
    files, size = 0, 0
    folders = [source]
    for folder in folders:
        if folder != source and (files > _MOST_COPIED_FILES or not os.access(folder, os.R_OK | os.X_OK)):
            yield folder
            continue
        for path in folder.iterdir():
            twin = copy / path.relative_to(source)
            files += 1
            if path.is_symlink():
                twin.symlink_to(path.readlink())
            elif path.is_dir() and path != skip:
                twin.mkdir()
                if path.name in _PACKAGES:
                    yield path
                else:
                    folders.append(path)
            elif path.is_file() and os.access(path, os.R_OK):
                if size + path.stat().st_size > _MOST_COPIED_BYTES:
                    yield path
                else:
                    size += path.stat().st_size
                    shutil.copy2(path, twin)


def _hidden_but_named(paths: list[str], command: Command, env: dict[str, str]) -> set[str]:
    """What lies in a hidden folder and holds something that the command names, such as its program."""
    words = [*command.argv[1:], *command.env.values(), env.get("PATH", ""), env.get("PYTHONPATH", "")]
    named = [*paths, *(part for word in words for part in word.replace("=", ":").split(":"))]
    tops = (
        hidden / path.relative_to(hidden).parts[0]
        for path in (Path(os.path.normpath(name)) for name in named)
        for hidden in _HIDDEN
        if hidden in path.parents
    )
    programs = [Path(path) for path in (*paths, *env.get("PATH", "").split(":"))]
    return {
        str(top)
        for top in tops
        if (top.is_dir() or top.is_file())
        and top != _RUN / "user"
        # Services live there. Only a program does too, as on NixOS.
        and (top.parent != _RUN or any(program.is_relative_to(top) for program in programs))
    }


def _launcher_caches(env: dict[str, str]) -> list[str]:
    """npx and uvx start what they have already downloaded, and write to their caches as they do."""
    mounts = []
    env |= _OFFLINE
    for name, usual in _CACHES.items():
        given = next((env.pop(key) for key in list(env) if key.upper() == name), None)
        if (folder := Path(given or Path.home() / usual).resolve()).is_dir():
            env[name] = str(folder)
            if can_overlay(folder):
                mounts += ["--overlay-src", str(folder), "--tmp-overlay", str(folder)]
    for name, usual in (("NPM_CONFIG_USERCONFIG", ".npmrc"), ("UV_CONFIG_FILE", ".config/uv/uv.toml")):
        if (config := Path.home() / usual).is_file():  # it may name the registry that the cache is of
            env.setdefault(name, str(config))
    return mounts
