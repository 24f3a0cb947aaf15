"""A server's sandbox: no network, a read-only disk, and a throwaway home, temp and working folder."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mcprig.core.errors import UsageError
from mcprig.core.evidence import SandboxFolder
from mcprig.core.limits import MEGABYTE
from mcprig.core.target import Command
from mcprig.sandbox.base import Sandbox
from mcprig.sandbox.bubblewrap import Bubblewrap, can_overlay, networked_bubblewrap, supervised_bubblewrap
from mcprig.sandbox.environment import environment_for, locate
from mcprig.sandbox.folders import cache_folder
from mcprig.sandbox.launchers import OFFLINE
from mcprig.sandbox.writes import WatchedFolder, WriteWatch

_TEMP, _RUN = Path("/tmp"), Path("/run")
# These folders are hidden, since other running programs keep their files there.
_HIDDEN = (_TEMP, Path("/var/tmp"), _RUN)
_UNCOPIED_FOLDERS = frozenset({"node_modules", ".venv", "venv", ".git", "target", ".mcprig", ".cache"})
_MAX_COPIED_FILES = 10_000
_MAX_COPIED_BYTES = 500 * MEGABYTE
# Each variable names a folder that a launcher keeps in the real home, by default at this path.
_CACHES = {"NPM_CONFIG_CACHE": ".npm", "UV_CACHE_DIR": ".cache/uv", "UV_TOOL_DIR": ".local/share/uv/tools"}
_INSTALLS = {"PYTHONUSERBASE": ".local", "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python"}
_RESOLVER_FILE = "/etc/resolv.conf"
_SYSTEM_BUNDLES = (
    *("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"),
    *("/etc/ssl/cert.pem", "/etc/ssl/ca-bundle.pem"),
)


class SandboxNetwork(NamedTuple):
    """What a sandbox can reach. By default that is nothing."""

    channel: int = 0  # a descriptor, over which its connections are handed to mcprig
    authorities: Path | None = None  # to trust in place of the system's
    port: int = 0  # that mcprig connects to
    is_for_download: bool = False  # it has the real network, and can fill its launcher's cache


NO_NETWORK = SandboxNetwork()


class ServerSandbox(Sandbox):
    _root_prefix = "mcprig-sandbox-"

    def __init__(self, command: Command, network: SandboxNetwork = NO_NETWORK) -> None:
        self._network = network
        self._home, self._temp = self._make_folder("home"), self._make_folder("temp")
        self._watched = [
            WatchedFolder(SandboxFolder.HOME, self._home),
            WatchedFolder(SandboxFolder.TEMP, self._temp),
        ]
        try:
            self.command = self._confine(command)
        except OSError as error:
            self.remove()
            raise UsageError(f"cannot make the sandbox: {error}") from error
        except BaseException:
            self.remove()
            raise
        self.watch = WriteWatch(self._watched)

    def _confine(self, command: Command) -> Command:
        program, folder = locate(command), Path(command.cwd or "").resolve()
        env = {name: value for name, value in environment_for(command).items() if not name.startswith("XDG_")}
        network = self._network
        has_own = network.channel or network.port
        bwrap = Bubblewrap(
            networked_bubblewrap(network.channel, network.port) if has_own else supervised_bubblewrap()
        )
        bwrap.host_disk()
        bwrap.writable(self._temp, _TEMP)
        for hidden in _HIDDEN[1:]:
            if hidden.is_dir() and not hidden.is_symlink():
                bwrap.tmpfs(hidden)
        if any(network):
            self._mount_network_files(bwrap)
        for needed in _needed_hidden_paths([program, os.path.realpath(program), str(folder)], command, env):
            bwrap.read_only(needed)
        if folder != folder.parent and folder not in _HIDDEN:
            self._mount_working_folder(bwrap, folder)
        for name, default in _INSTALLS.items():
            if (real := Path.home() / default).is_dir():
                env.setdefault(name, str(real))
        if command.is_launcher:
            _mount_launcher_caches(bwrap, env, network)
        bwrap.writable(self._home, self._home)
        env |= {"HOME": str(self._home), "TMPDIR": str(_TEMP)}
        argv = bwrap.command([program, *command.argv[1:]], folder)
        return Command(argv=tuple(argv), env=env, is_confined=True)

    def _mount_network_files(self, bwrap: Bubblewrap) -> None:
        bwrap.share_network()
        resolver = Path(os.path.realpath(_RESOLVER_FILE))  # often in /run, which is hidden
        if resolver.is_file():
            (own := self._root / resolver.name).write_text("nameserver 127.0.0.1\n")
            bwrap.read_only(resolver if self._network.is_for_download else own, str(resolver))
        if authorities := self._network.authorities:
            for bundle in filter(os.path.isfile, set(map(os.path.realpath, _SYSTEM_BUNDLES))):
                bwrap.read_only(authorities, bundle)

    def _mount_working_folder(self, bwrap: Bubblewrap, folder: Path) -> None:
        """The server sees its own files at their own path, and what it changes there is thrown away."""
        changes = self._make_folder("work")
        if not self._root.is_relative_to(folder) and can_overlay(folder):
            self._watched.append(WatchedFolder(SandboxFolder.WORK, changes, under=folder))
            bwrap.overlay(folder, changes, self._make_folder("overlay"))
        else:
            self._watched.append(WatchedFolder(SandboxFolder.WORK, changes))
            bwrap.writable(changes, folder)
            for uncopied in _copy(folder, changes, skip=self._root):
                bwrap.read_only(uncopied)


def _copy(source: Path, copy: Path, skip: Path) -> Iterator[Path]:
    """Copies breadth first, and yields the paths that it leaves out: packages, and all past the limits."""
    files, size = 0, 0
    folders = [source]
    for folder in folders:
        if folder != source and (files > _MAX_COPIED_FILES or not os.access(folder, os.R_OK | os.X_OK)):
            yield folder
            continue
        for path in folder.iterdir():
            target = copy / path.relative_to(source)
            files += 1
            if path.is_symlink():
                target.symlink_to(path.readlink())
            elif path.is_dir() and path != skip:
                target.mkdir()
                if path.name in _UNCOPIED_FOLDERS:
                    yield path
                else:
                    folders.append(path)
            elif path.is_file() and os.access(path, os.R_OK):
                if size + path.stat().st_size > _MAX_COPIED_BYTES:
                    yield path
                else:
                    size += path.stat().st_size
                    shutil.copy2(path, target)


def _needed_hidden_paths(paths: list[str], command: Command, env: dict[str, str]) -> set[str]:
    """Finds the entries of hidden folders that hold something the command names, such as its program."""
    values = [*command.argv[1:], *command.env.values(), env.get("PATH", ""), env.get("PYTHONPATH", "")]
    named = [*paths, *(part for word in values for part in word.replace("=", ":").split(":"))]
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
        # /run holds the files of services, so it is opened only for a program, as on NixOS.
        and (top.parent != _RUN or any(program.is_relative_to(top) for program in programs))
    }


def _mount_launcher_caches(bwrap: Bubblewrap, env: dict[str, str], network: SandboxNetwork) -> None:
    """npx and uvx start what they have already downloaded, and write to their caches as they do."""
    env |= {} if network.is_for_download else OFFLINE
    for name, default in _CACHES.items():
        given = next((env.pop(key) for key in list(env) if key.upper() == name), None)
        folder = Path(given or Path.home() / default).resolve()
        if network.is_for_download:
            folder.mkdir(parents=True, exist_ok=True)
        if (network.is_for_download or network.channel) and not (folder.is_dir() and can_overlay(folder)):
            folder = (
                cache_folder() / "launchers" / name.lower()
            )  # a server may write here, and only sandboxes read it
            folder.mkdir(parents=True, exist_ok=True)
            bwrap.writable(folder, folder)
            env[name] = str(folder)
        elif folder.is_dir():
            env[name] = str(folder)
            if network.is_for_download:
                bwrap.writable(folder, folder)
            elif can_overlay(folder):
                bwrap.temporary_overlay(folder)
    for name, default in (("NPM_CONFIG_USERCONFIG", ".npmrc"), ("UV_CONFIG_FILE", ".config/uv/uv.toml")):
        if (config := Path.home() / default).is_file():  # it may name the cache's registry
            env.setdefault(name, str(config))
