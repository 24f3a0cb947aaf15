"""How a workspace's code is started: the best isolation that there is here, and what the code can see."""

import sys
from enum import StrEnum
from functools import cache
from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.core.limits import MEGABYTE
from mcprig.core.target import Command
from mcprig.sandbox.base import Sandbox
from mcprig.sandbox.bubblewrap import Bubblewrap, bubblewrap, path_in_sandbox
from mcprig.sandbox.environment import command_with_only
from mcprig.sandbox.installs import node
from mcprig.system import sandbox_exec
from mcprig.system.workspaces import parent_for_node_folders, python_with, show_node_modules, variables_for
from mcprig.workspaces.project.view import ProjectView
from mcprig.workspaces.toolchains import JEST, SCRIPTS

MEMORY_MB, DISK_MB, MAX_PROCESSES = 1024, 128, 64
_MAX_THREADS = 512
_SHARED_MEMORY_MB = 16
# The limit on threads is -u in bash and -p in dash. It does not hold for root, so `Worker` watches too.
_EXEC_WITH_LIMITS = (
    f"ulimit -c 0; ulimit -d {MEMORY_MB * 1024}; "
    f'{{ ulimit -u {_MAX_THREADS} || ulimit -p {_MAX_THREADS}; }} 2>/dev/null; exec "$@"'
)
_PYTHON_ENV = {
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUTF8": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
}


class Isolation(StrEnum):
    BUBBLEWRAP = "bubblewrap"
    SANDBOX_EXEC = "sandbox-exec"
    NODE_PERMISSION = "node-permission"  # confines files and processes, but not the network
    NONE = "none"


@cache
def available_isolation() -> tuple[Isolation | None, str]:
    """Returns the isolation that can confine a whole process here, or None and the reason."""
    if Path(sandbox_exec.PROGRAM).is_file():
        reason = sandbox_exec.why_it_fails()
        return (None, reason) if reason else (Isolation.SANDBOX_EXEC, "")
    try:
        bubblewrap()
    except UsageError as error:
        return None, error.message
    return Isolation.BUBBLEWRAP, ""


def can_mount_packages() -> bool:
    """Nothing else can show a project's packages read-only and keep the rest of it unseen."""
    return available_isolation()[0] is Isolation.BUBBLEWRAP


def isolation_for(toolchain: str) -> Isolation:
    return available_isolation()[0] or (
        Isolation.NODE_PERMISSION if toolchain == JEST and node().version >= (20, 12) else Isolation.NONE
    )


class WorkspaceSandbox(Sandbox):
    """Gives a process an empty working folder, into which the process writes the workspace's files."""

    _root_prefix = "mcprig-workspace-"

    def __init__(
        self,
        toolchain: str,
        installed: Path,
        project: ProjectView | None,
        *,
        reads_other_sandboxes: bool = False,
    ) -> None:
        installed = installed.resolve()  # Node.js may not follow a link that it was not allowed to read
        self._is_jest, self._installed, self._scripts = toolchain == JEST, installed, SCRIPTS / toolchain
        self._reads_other_sandboxes = reads_other_sandboxes
        self.isolation = isolation_for(toolchain)
        self.project = project
        self.folder, self.temp = str(project.folder) if project else "/workspace", "/tmp"
        if self.isolation is not Isolation.BUBBLEWRAP:
            self._root_parent = parent_for_node_folders(installed) if self._is_jest else None
            self.folder, self.temp = str(self._make_folder("workspace")), str(self._make_folder("tmp"))
            if self._is_jest:
                show_node_modules(installed, self._root)

    def command(
        self,
        script: str,
        bundle: Path | None = None,
        arguments: tuple[str, ...] = (),
        env: dict[str, str] | None = None,
    ) -> Command:
        """`bundle` is a file that the script is given to read."""
        defaults = {"HOME": self.temp, "TMPDIR": self.temp, "LANG": "C.UTF-8", "USER": "mcprig"}
        if self._is_jest:
            program = node().program
            defaults |= {} if bundle else {"NODE_ENV": "test"}
        else:
            ours = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
            program = (self.project.python if self.project else None) or ours
            defaults |= _PYTHON_ENV
        env = defaults | (env or {})
        if self.isolation is Isolation.BUBBLEWRAP:
            return command_with_only(
                {}, [*self._in_bubblewrap(program, script, bundle, env), *arguments], "/"
            )
        packages = self._installed / "node_modules" if self._is_jest else self._installed
        readable = [self._root, packages, SCRIPTS, *filter(None, [bundle])]
        if self._is_jest:
            start = [str(program), *self._node_permission_flags(readable)]
        else:
            start, variables = python_with(packages, program, self._root / "python")
            env |= variables
        argv = self._script_argv(start, str(self._scripts / script), str(self._installed), bundle)
        if self.isolation is Isolation.SANDBOX_EXEC:
            argv[:0] = self._sandbox_exec_prefix(program, readable)
        env |= variables_for(Path(start[0]), self.temp)
        return command_with_only(env, [*argv, *arguments], self.folder)

    def _script_argv(
        self, start: list[str], script: str, toolchain: str, bundle: str | Path | None
    ) -> list[str]:
        if self._is_jest:
            argv = [*start, f"--max-old-space-size={MEMORY_MB * 3 // 4}", f"{script}.js", toolchain]
        else:
            argv = [*start, f"{script}.py"]
        return [*argv, str(bundle)] if bundle else argv

    def _in_bubblewrap(
        self, program: Path, script: str, bundle: Path | None, env: dict[str, str]
    ) -> list[str]:
        bwrap, inside = Bubblewrap(), path_in_sandbox(program)
        bwrap.forbid_nested_namespaces()
        bwrap.new_session()
        env = {"PATH": f"{Path(inside).parent}:/usr/bin:/bin"} | env
        env |= bwrap.system(program, with_libraries=not self._is_jest)
        if self._is_jest:
            bwrap.read_only(self._installed / "node_modules", "/node_modules")
        else:
            bwrap.read_only(self._installed, "/toolchain")
            env["PYTHONPATH"] = "/toolchain"
        bwrap.read_only(self._scripts, "/mcprig")
        bwrap.read_only(SCRIPTS / "hosts", "/etc/hosts")
        if bundle:
            bwrap.read_only(bundle, "/bundle.json")
        bwrap.tmpfs(self.temp, DISK_MB * MEGABYTE)
        bwrap.proc_and_dev()
        bwrap.tmpfs("/dev/shm", _SHARED_MEMORY_MB * MEGABYTE)  # multiprocessing keeps its locks there
        if self.project:
            self.project.mount(bwrap, self._installed, DISK_MB * MEGABYTE)
        else:
            bwrap.tmpfs(self.folder, DISK_MB * MEGABYTE)
        bwrap.remount_read_only("/dev")
        bwrap.remount_read_only("/")
        start = [inside] if self._is_jest else [inside, "-sSP"]
        argv = self._script_argv(start, f"/mcprig/{script}", "/", "/bundle.json" if bundle else None)
        return bwrap.command(["/bin/sh", "-c", _EXEC_WITH_LIMITS, "sh", *argv], self.folder, env)

    def _node_permission_flags(self, readable: list[Path]) -> list[str]:
        if self.isolation is not Isolation.NODE_PERMISSION or self._reads_other_sandboxes:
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

    def _sandbox_exec_prefix(self, program: Path, readable: list[Path]) -> list[str]:
        """A Python of pyenv's, uv's or conda's, and nvm's Node.js, lie in the home folder."""
        readable = [*readable, program, program.parents[1] / "lib"]
        if not self._is_jest:  # a framework has its library and the real program beside these
            readable += [program.parents[1] / "Python", program.parents[1] / "Resources"]
        hidden = [Path.home(), *([] if self._reads_other_sandboxes else [self._root.parent])]
        if self._reads_other_sandboxes:
            readable.append(self._root.parent)
        writable = [Path(self.folder), Path(self.temp)]
        return sandbox_exec.prefix(hidden=hidden, readable=readable, writable=writable)
