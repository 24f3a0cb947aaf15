"""How a workspace's code is started: the best isolation that there is here, and what the code can see."""

import json
import os
import subprocess
import sys
import tempfile
from enum import StrEnum
from functools import cache
from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.core.limits import MEGABYTE
from mcprig.core.target import Command
from mcprig.sandbox.bubblewrap import ISOLATION, accepts, bare_system, bubblewrap
from mcprig.sandbox.folders import remove_folder
from mcprig.sandbox.installs import node
from mcprig.workspaces.toolchains import JEST, SCRIPTS

MEMORY_MB, DISK_MB, MOST_PROCESSES = 1024, 128, 64
_MOST_THREADS = 512
_SANDBOX_EXEC = "/usr/bin/sandbox-exec"
_PYTHON_ENV = {
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUTF8": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
}


class Isolation(StrEnum):
    BUBBLEWRAP = "bubblewrap"
    SANDBOX_EXEC = "sandbox-exec"
    NODE_PERMISSION = "node-permission"  # files and processes, but not the network
    NONE = "none"


@cache
def sandbox() -> tuple[Isolation | None, str]:
    """What confines a whole process here, or else why nothing does."""
    if sys.platform == "darwin" and Path(_SANDBOX_EXEC).exists():
        tried = subprocess.run(
            [_SANDBOX_EXEC, "-p", "(version 1)(allow default)", "/usr/bin/true"], capture_output=True
        )
        if not tried.returncode:
            return Isolation.SANDBOX_EXEC, ""
    try:
        bubblewrap()
    except UsageError as error:
        return None, error.message
    return Isolation.BUBBLEWRAP, ""


def isolation_for(toolchain: str) -> Isolation:
    return sandbox()[0] or (
        Isolation.NODE_PERMISSION if toolchain == JEST and node().version >= (20, 12) else Isolation.NONE
    )


class WorkspaceSandbox:
    """Each has an empty working folder, which goes with it.

    Its process writes the workspace's files there.
    """

    def __init__(self, toolchain: str, installed: Path, *, reads_other_jails: bool = False) -> None:
        self._name, self._installed = toolchain, installed
        self._reads_other_jails = reads_other_jails
        self.isolation = isolation_for(toolchain)
        self._root: Path | None = None
        self.folder, self.temp = "/workspace", "/tmp"
        if self.isolation is not Isolation.BUBBLEWRAP:
            root = self._root = Path(tempfile.mkdtemp(prefix="mcprig-workspace-")).resolve()
            self.folder, self.temp = str(root / "workspace"), str(root / "tmp")
            for folder in (self.folder, self.temp):
                Path(folder).mkdir()
            if toolchain == JEST:
                _link(root / "node_modules", installed / "node_modules")

    def remove(self) -> None:
        if self._root:
            remove_folder(self._root)

    def command(
        self,
        script: str,
        bundle: Path | None = None,
        words: tuple[str, ...] = (),
        env: dict[str, str] | None = None,
    ) -> Command:
        """`bundle` is a file that the script is given to read."""
        is_jest = self._name == JEST
        program = (
            node().program if is_jest else Path(getattr(sys, "_base_executable", sys.executable)).resolve()
        )
        own = {"HOME": self.temp, "TMPDIR": self.temp, "LANG": "C.UTF-8"} | (
            {"NODE_ENV": "test"} if is_jest and not bundle else {}
        )
        own |= ({} if is_jest else _PYTHON_ENV) | (env or {})
        if self._root is None:
            argv, own = self._in_bubblewrap(program, script, bundle, own), {}
        else:
            readable = [self._root, self._installed, SCRIPTS, *filter(None, [bundle])]
            argv = self._invocation(
                str(program),
                str(SCRIPTS / self._name),
                script,
                str(self._installed),
                str(bundle) if bundle else None,
            )
            argv[1:1] = self._permissions(readable)
            if self.isolation is Isolation.SANDBOX_EXEC:
                argv[:0] = [_SANDBOX_EXEC, "-p", self._profile([*readable, program.parents[1]])]
            own |= {"PATH": os.pathsep.join([str(program.parent), os.defpath]), "TEMP": self.temp}
            own |= {} if is_jest else {"PYTHONPATH": str(self._installed)}
        withheld = frozenset(os.environ.keys() - {"SYSTEMROOT"})
        return Command(
            argv=(*argv, *words),
            env=own,
            cwd=self.folder if self._root else "/",
            inherit_env=True,
            withheld=withheld,
            is_confined=True,
        )

    def _invocation(
        self, program: str, scripts: str, script: str, toolchain: str, bundle: str | None
    ) -> list[str]:
        if self._name == JEST:
            return [
                program,
                f"--max-old-space-size={MEMORY_MB * 3 // 4}",
                f"{scripts}/{script}.js",
                toolchain,
                *filter(None, [bundle]),
            ]
        return [program, "-sSP", f"{scripts}/{script}.py", *filter(None, [bundle])]

    def _in_bubblewrap(
        self, program: Path, script: str, bundle: Path | None, env: dict[str, str]
    ) -> list[str]:
        system = bare_system(program, needs_its_libraries=self._name != JEST)
        mounts, inside, env = system.mounts, system.program, env | system.env
        if self._name == JEST:
            mounts += ["--ro-bind", str(self._installed / "node_modules"), "/node_modules"]
        else:
            mounts += ["--ro-bind", str(self._installed), "/toolchain"]
            env = env | {"PYTHONPATH": "/toolchain"}
        mounts += [
            "--ro-bind",
            str(SCRIPTS / self._name),
            "/mcprig",
            *(("--ro-bind", str(bundle), "/bundle.json") if bundle else ()),
        ]
        size = ("--size", str(DISK_MB * MEGABYTE)) if _is_recent() else ()
        mounts += [
            *size,
            "--tmpfs",
            self.folder,
            *size,
            "--tmpfs",
            self.temp,
            "--proc",
            "/proc",
            "--dev",
            "/dev",
        ]
        mounts += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", self.folder]
        settings = [
            word
            for pair in ({"PATH": f"{Path(inside).parent}:/usr/bin:/bin"} | env).items()
            for word in ("--setenv", *pair)
        ]
        strict = ("--unshare-user", "--disable-userns") if _is_recent() else ()
        # The limit on threads is -u in bash and -p in dash. It does not hold for root: `Worker` watches too.
        limits = (
            f"ulimit -c 0; ulimit -d {MEMORY_MB * 1024}; "
            f"{{ ulimit -u {_MOST_THREADS} || ulimit -p {_MOST_THREADS}; }} 2>/dev/null"
        )
        run = self._invocation(inside, "/mcprig", script, "/", "/bundle.json" if bundle else None)
        return [
            bubblewrap(),
            *ISOLATION,
            *strict,
            "--new-session",
            *mounts,
            *settings,
            "--",
            "/bin/sh",
            "-c",
            f'{limits}; exec "$@"',
            "sh",
            *run,
        ]

    def _permissions(self, readable: list[Path]) -> list[str]:
        if self.isolation is not Isolation.NODE_PERMISSION or self._reads_other_jails:
            return []
        flag = "--permission" if node().version >= (22, 13) else "--experimental-permission"
        return [
            flag,
            "--no-warnings",
            "--allow-addons",
            f"--allow-fs-write={self.folder}",
            f"--allow-fs-write={self.temp}",
            *(f"--allow-fs-read={path}" for path in readable),
        ]

    def _profile(self, readable: list[Path]) -> str:
        def under(*paths: object) -> str:
            return " ".join(f"(subpath {json.dumps(str(path), ensure_ascii=False)})" for path in paths)

        private = [Path.home(), *([] if self._reads_other_jails or not self._root else [self._root.parent])]
        return (
            "(version 1)(allow default)(deny network*)(deny file-write*)(deny file-read-data "
            f"{under(*private)})"
            f"(allow file-read-data {under(*readable)})(allow file-write* "
            f"{under(self.folder, self.temp, os.devnull)})"
        )


@cache
def _is_recent() -> bool:
    """Bubblewrap 0.8 or later."""
    return accepts("--unshare-user", "--disable-userns", "--size", "4096", "--tmpfs", "/tmp")


def _link(link: Path, target: Path) -> None:
    if sys.platform == "win32":  # where a symlink takes a privilege
        import _winapi

        _winapi.CreateJunction(str(target), str(link))
    else:
        link.symlink_to(target)
