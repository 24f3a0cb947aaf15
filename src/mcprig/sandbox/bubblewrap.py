"""Checks that bubblewrap works here, and builds its command lines. No other module spells its flags."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.core.text import one_line
from mcprig.system.advice import how_to_install, way_to_linux

_ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent")
_HOST_DISK = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
_NO_NESTED_NAMESPACES = ("--unshare-user", "--disable-userns")
_SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
_SYSTEM_PATHS = (*_SYSTEM_FOLDERS, "/etc/ld.so.cache", "/etc/alternatives")
_SUPERVISOR = (sys.executable, "-I", "-S", "-B", str(Path(__file__).with_name("supervisor.py")))
_START_NETWORK = (
    "import sys; sys.path.append(sys.argv.pop(1)); from mcprig.sandbox.network import main; main()"
)
_NETWORK_SUPERVISOR = (*_SUPERVISOR[:-1], "-c", _START_NETWORK, str(Path(__file__).parents[2]))


@cache
def bubblewrap() -> str:
    """Returns the path of bwrap after a trial run, since a system can have it and still block it."""
    if instead := way_to_linux():
        raise UsageError(f"the sandbox needs bubblewrap, which runs only on Linux. {instead}")
    if (program := shutil.which("bwrap")) is None:
        raise UsageError(f"the sandbox needs bubblewrap. {how_to_install('bubblewrap')}")
    if problem := _launch_error([program]):
        raise UsageError(
            f"the sandbox needs bubblewrap, which is blocked here ({problem.rstrip('.')}). On Ubuntu "
            "24.04 and GitHub's runners, run: sudo sysctl -w "
            "kernel.apparmor_restrict_unprivileged_userns=0. A container must be allowed user namespaces"
        )
    return program


@cache
def supervised_bubblewrap() -> tuple[str, ...]:
    """Returns a command that starts bwrap so that no pipe or socket on a read-only mount can be used."""
    argv = (*_SUPERVISOR, bubblewrap())
    if problem := _launch_error(argv):
        raise UsageError(
            f"the sandbox cannot guard pipes and sockets here ({problem.rstrip('.')}). That takes "
            "seccomp's notifications: Linux 5.5 or later, on x86-64, ARM64 or RISC-V, with no other program "
            "using them"
        )
    return argv


def networked_bubblewrap(channel: int, port: int) -> tuple[str, ...]:
    """As `supervised_bubblewrap`, in a network of its own. `network.main` explains the numbers."""
    return (*_NETWORK_SUPERVISOR, str(channel), str(port), bubblewrap())


@cache
def require_own_network() -> None:
    supervised_bubblewrap()
    if problem := _launch_error(networked_bubblewrap(0, 0), "--share-net"):
        raise UsageError(
            f"the sandbox cannot have a network of its own here ({problem.rstrip('.')}). On Ubuntu, run: "
            "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"
        )


class Bubblewrap:
    """Builds the command line of a sandbox that starts empty, with no network and no capabilities.

    Mounts apply in the order of the calls, so a later one covers an earlier one.
    """

    def __init__(self, launcher: Sequence[str] = ()) -> None:
        self._argv: list[str | Path] = [*(launcher or [bubblewrap()]), *_ISOLATION]

    def run_as(self, user_id: int) -> None:
        self._argv += ["--unshare-user", "--uid", str(user_id), "--gid", str(user_id)]

    def forbid_nested_namespaces(self) -> None:
        if _has_limits():
            self._argv += _NO_NESTED_NAMESPACES

    def share_network(self) -> None:
        """Keeps the network of the launcher."""
        self._argv.append("--share-net")

    def new_session(self) -> None:
        self._argv.append("--new-session")

    def host_disk(self) -> None:
        """Mounts the host's whole disk read-only, with a new /dev and /proc."""
        self._argv += _HOST_DISK

    def system(self, program: Path, with_libraries: bool = False) -> dict[str, str]:
        """Mounts the system's programs and `program`, but no home. Returns the variables that it needs."""
        for path in _SYSTEM_PATHS:
            self._argv += ["--ro-bind-try", path, path]
        if not is_in_system(program):
            self.read_only(program, path_in_sandbox(program))
            libraries = program.parents[1] / "lib"
            if with_libraries or any(libraries.glob("libnode*")):
                self.read_only(libraries, "/runtime/lib")
                return {"LD_LIBRARY_PATH": "/runtime/lib"}
        return {}

    def proc_and_dev(self) -> None:
        self._argv += ["--proc", "/proc", "--dev", "/dev"]

    def read_only(self, source: str | Path, target: str | None = None) -> None:
        self._argv += ["--ro-bind", source, target or source]

    def writable(self, source: Path, target: str | Path) -> None:
        self._argv += ["--bind", source, target]

    def tmpfs(self, target: str | Path, max_bytes: int | None = None) -> None:
        if max_bytes and _has_limits():
            self._argv += ["--size", str(max_bytes)]
        self._argv += ["--tmpfs", target]

    def symlink(self, target: Path, link: str | Path) -> None:
        self._argv += ["--symlink", target, link]

    def hide(self, path: Path) -> None:
        """A folder is then empty, and a file cannot be read."""
        self._argv += (
            ["--tmpfs", path, "--remount-ro", path] if path.is_dir() else ["--ro-bind", "/dev/null", path]
        )

    def overlay(self, folder: Path, changes: Path, scratch: Path) -> None:
        """Makes `folder` look writable, and sends the writes to `changes`."""
        self._argv += ["--overlay-src", folder, "--overlay", changes, scratch, folder]

    def temporary_overlay(self, folder: Path) -> None:
        self._argv += ["--overlay-src", folder, "--tmp-overlay", folder]

    def remount_read_only(self, target: str) -> None:
        self._argv += ["--remount-ro", target]

    def command(self, argv: Sequence[str], cwd: str | Path, env: Mapping[str, str] = {}) -> list[str]:
        """`env` is set inside the sandbox only, so it cannot affect bubblewrap itself."""
        variables = [word for pair in env.items() for word in ("--setenv", *pair)]
        return [*map(str, self._argv), "--chdir", str(cwd), *variables, "--", *argv]


def with_read_only(folders: Sequence[str], argv: Sequence[str], cwd: str) -> list[str]:
    """No sandbox: the program keeps the network and the rest of the disk. Of / only the top is read-only."""
    tops = [str(top) for top in Path("/").iterdir() if top.is_dir() and not top.is_symlink()]
    mounts = [("--ro-bind" if "/" in folders else "--dev-bind", "/", "/")]
    mounts += [("--dev-bind", top, top) for top in tops]
    mounts += [("--ro-bind", folder, folder) for folder in folders if folder != "/"]
    words = [word for mount in mounts for word in mount]
    return [bubblewrap(), "--unshare-user-try", *words, "--chdir", cwd, "--", *argv]


def path_in_sandbox(program: Path) -> str:
    """Where `Bubblewrap.system` puts a program. The path reveals nothing of the user's home."""
    return str(program) if is_in_system(program) else f"/runtime/bin/{program.name}"


def is_in_system(path: Path) -> bool:
    return any(map(path.is_relative_to, _SYSTEM_PATHS))


@cache
def can_overlay(folder: Path) -> bool:
    """An overlay needs bubblewrap 0.11, and a kernel and a file system that allow it."""
    with tempfile.TemporaryDirectory() as upper, tempfile.TemporaryDirectory() as work:
        return not _launch_error(
            [bubblewrap()], "--overlay-src", str(folder), "--overlay", upper, work, str(folder)
        )


@cache
def _has_limits() -> bool:
    """Bubblewrap can limit a tmpfs and forbid nested namespaces from version 0.8."""
    return not _launch_error([bubblewrap()], *_NO_NESTED_NAMESPACES, "--size", "4096", "--tmpfs", "/tmp")


def _launch_error(launcher: Sequence[str], *arguments: str) -> str | None:
    argv = [*launcher, *_ISOLATION, *_HOST_DISK, *arguments, "/bin/sh", "-c", ":"]
    try:
        result = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, env={})
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return one_line(result.stderr.decode(errors="replace")) if result.returncode else None
