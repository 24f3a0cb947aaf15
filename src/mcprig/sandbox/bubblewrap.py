"""Whether bubblewrap works here, and the arguments that every sandbox shares."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from msgspec import Struct

from mcprig.core.errors import UsageError
from mcprig.core.text import one_line

ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent")
_SYSTEM = (
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/etc/ld.so.cache",
    "/etc/alternatives",
)
READ_ONLY_DISK = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
_SUPERVISOR = (sys.executable, "-I", "-S", "-B", str(Path(__file__).with_name("supervisor.py")))


@cache
def bubblewrap() -> str:
    """Its path. It is tried and not only found, since a system can have it and forbid what it does."""
    if sys.platform != "linux":
        raise UsageError("the sandbox needs bubblewrap, which runs only on Linux. Use a container")
    if (program := shutil.which("bwrap")) is None:
        raise UsageError("the sandbox needs bubblewrap. Install it, as with: sudo apt install bubblewrap")
    if complaint := _complaint([program]):
        raise UsageError(
            f"the sandbox needs bubblewrap, which is blocked here ({complaint.rstrip('.')}). On Ubuntu "
            "24.04 and GitHub's runners, run: sudo sysctl -w "
            "kernel.apparmor_restrict_unprivileged_userns=0. A container must be allowed user namespaces"
        )
    return program


@cache
def supervised_bubblewrap() -> tuple[str, ...]:
    """The words that start it so that no pipe or socket on a read-only mount can be used."""
    words = (*_SUPERVISOR, bubblewrap())
    if complaint := _complaint(words):
        raise UsageError(
            f"the sandbox cannot guard pipes and sockets here ({complaint.rstrip('.')}). That takes "
            "seccomp's notifications: Linux 5.5 or later, on x86-64, ARM64 or RISC-V, with no other program "
            "using them"
        )
    return words


class BareSystem(Struct):
    mounts: list[str]
    program: str  # its path inside
    env: dict[str, str]


def bare_system(program: Path, needs_its_libraries: bool = False) -> BareSystem:
    """The system's programs, and this one at a neutral path, so that nothing of the user's home is there."""
    system = BareSystem(
        [word for path in _SYSTEM for word in ("--ro-bind-try", path, path)], str(program), {}
    )
    if not any(map(program.is_relative_to, _SYSTEM)):
        system.program, libraries = f"/runtime/bin/{program.name}", program.parents[1] / "lib"
        system.mounts += ["--ro-bind", str(program), system.program]
        if needs_its_libraries or any(libraries.glob("libnode*")):
            system.mounts += ["--ro-bind", str(libraries), "/runtime/lib"]
            system.env = {"LD_LIBRARY_PATH": "/runtime/lib"}
    return system


def accepts(*arguments: str) -> bool:
    return _complaint([bubblewrap()], *arguments) is None


def _complaint(start: Sequence[str], *arguments: str) -> str | None:
    words = [*start, *ISOLATION, *READ_ONLY_DISK, *arguments, "/bin/sh", "-c", ":"]
    try:
        tried = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, env={})
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return one_line(tried.stderr.decode(errors="replace")) if tried.returncode else None
