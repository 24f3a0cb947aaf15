"""Where a CLI runs for one trial: an empty home and working folder, and a sandbox around them."""

import os
import socket
import tempfile
from pathlib import Path

from mcprig.agents.clis.adapter import CliInvocation
from mcprig.core.target import Command
from mcprig.sandbox.bubblewrap import ISOLATION, bare_system, bubblewrap
from mcprig.sandbox.folders import remove_folder
from mcprig.sandbox.installs import NodeRuntime

_PORT = 8001  # each sandbox has a loopback of its own


class AgentSandbox:
    def __init__(self, modules: Path, node: NodeRuntime, is_sandboxed: bool) -> None:
        self._modules, self._node, self.is_sandboxed = modules, node, is_sandboxed
        self._root = Path(tempfile.mkdtemp(prefix="mcprig-agent-")).resolve()
        for name in ("home", "work", "door"):
            (self._root / name).mkdir()
        self._is_new = True
        self._system = bare_system(node.program)
        self.home = "/home/agent" if is_sandboxed else str(self._root / "home")
        self.modules = "/opt/cli/node_modules" if is_sandboxed else str(modules)
        self.node = self._system.program if is_sandboxed else str(node.program)

    def listen(self) -> tuple[socket.socket, str]:
        """The one socket that the CLI can reach, and its URL from inside."""
        if not self.is_sandboxed:
            listener = socket.create_server(("127.0.0.1", 0))
            return listener, f"http://127.0.0.1:{listener.getsockname()[1]}"
        door = os.open(self._root / "door", os.O_RDONLY)
        try:  # a socket's path has at most 107 bytes, and the temp folder's may have more
            return socket.create_server(
                f"/proc/self/fd/{door}/socket", family=socket.AF_UNIX
            ), f"http://127.0.0.1:{_PORT}"
        finally:
            os.close(door)

    def command(self, invocation: CliInvocation) -> Command:
        """Each prompt has a new sandbox, on the same home."""
        # A later prompt's files are the same, and by then the folder may hold the agent's own links.
        for name, content in invocation.files.items() if self._is_new else ():
            (path := self._root / "home" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content, encoding="utf-8")
        self._is_new = False
        env = {
            "HOME": self.home,
            "LANG": "C.UTF-8",
            "PATH": os.pathsep.join([str(Path(self.node).parent), os.defpath]),
        } | invocation.env
        if self.is_sandboxed:
            argv, env = self._in_bubblewrap(invocation.argv), env | self._system.env
        else:
            argv, env = (
                invocation.argv,
                env | dict.fromkeys(("USERPROFILE", "APPDATA", "LOCALAPPDATA"), self.home),
            )
        withheld = frozenset(os.environ.keys() - {"SYSTEMROOT"})
        return Command(
            argv=tuple(argv),
            env=env,
            cwd=str(self._root / "work"),
            inherit_env=True,
            withheld=withheld,
            is_confined=self.is_sandboxed,
        )

    def remove(self) -> None:
        remove_folder(self._root)

    def _in_bubblewrap(self, argv: list[str]) -> list[str]:
        root = self._root
        read_only = {
            self._modules: self.modules,
            Path(__file__).with_name("bridge.js"): "/opt/bridge.js",
            root / "door": "/run/mcprig",
        }
        return [
            *(bubblewrap(), *ISOLATION, "--unshare-user", "--uid", "1000", "--gid", "1000", "--new-session"),
            *(*self._system.mounts, "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"),
            *(word for outside, inside in read_only.items() for word in ("--ro-bind", str(outside), inside)),
            *(
                "--bind",
                str(root / "home"),
                self.home,
                "--bind",
                str(root / "work"),
                "/workspace",
                "--chdir",
                "/workspace",
            ),
            *("--", self.node, "/opt/bridge.js", "/run/mcprig/socket", str(_PORT), *argv),
        ]
