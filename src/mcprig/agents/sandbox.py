"""Where a CLI runs for one trial: an empty home and working folder, and a sandbox around them."""

import os
import socket
from pathlib import Path

from mcprig.agents.clis.adapter import CliInvocation
from mcprig.core.target import Command
from mcprig.sandbox.base import Sandbox
from mcprig.sandbox.bubblewrap import Bubblewrap, path_in_sandbox
from mcprig.sandbox.environment import command_with_only
from mcprig.sandbox.installs import NodeRuntime
from mcprig.system.sockets import listen_at

_PORT = 8001  # each sandbox has a loopback of its own


class AgentSandbox(Sandbox):
    _root_prefix = "mcprig-agent-"

    def __init__(self, modules: Path, node: NodeRuntime, is_sandboxed: bool) -> None:
        self._modules, self._node, self.is_sandboxed = modules, node, is_sandboxed
        for name in ("home", "work", "proxy"):
            self._make_folder(name)
        self._is_first_prompt = True
        self.home = "/home/agent" if is_sandboxed else str(self._root / "home")
        self.modules = "/opt/cli/node_modules" if is_sandboxed else str(modules)
        self.node = path_in_sandbox(node.program) if is_sandboxed else str(node.program)

    def listen(self) -> tuple[socket.socket, str]:
        """Returns the only socket that the CLI can reach, and its URL inside the sandbox."""
        if not self.is_sandboxed:
            listener = socket.create_server(("127.0.0.1", 0))
            return listener, f"http://127.0.0.1:{listener.getsockname()[1]}"
        return listen_at(self._root / "proxy/socket"), f"http://127.0.0.1:{_PORT}"

    def command(self, invocation: CliInvocation) -> Command:
        """Each prompt has a new sandbox, on the same home."""
        # The files are written only once: they do not change, and the agent may have added symlinks since.
        if self._is_first_prompt:
            for name, content in invocation.files.items():
                (path := self._root / "home" / name).parent.mkdir(parents=True, exist_ok=True)
                path.write_text(content, encoding="utf-8")
        self._is_first_prompt = False
        search_path = os.pathsep.join([str(Path(self.node).parent), os.defpath])
        env = {"HOME": self.home, "LANG": "C.UTF-8", "PATH": search_path} | invocation.env
        cwd = str(self._root / "work")
        if not self.is_sandboxed:
            env |= dict.fromkeys(("USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP"), self.home)
            return command_with_only(env, invocation.argv, cwd, is_confined=False)
        bwrap = Bubblewrap()
        bwrap.run_as(1000)
        bwrap.new_session()
        env |= bwrap.system(self._node.program)
        bwrap.proc_and_dev()
        bwrap.tmpfs("/tmp")
        bwrap.read_only(self._modules, self.modules)
        bwrap.read_only(Path(__file__).with_name("bridge.js"), "/opt/bridge.js")
        bwrap.read_only(self._root / "proxy", "/run/mcprig")
        bwrap.writable(self._root / "home", self.home)
        bwrap.writable(self._root / "work", "/workspace")
        bridge = [self.node, "/opt/bridge.js", "/run/mcprig/socket", str(_PORT)]
        return command_with_only(env, bwrap.command([*bridge, *invocation.argv], "/workspace"), cwd)
