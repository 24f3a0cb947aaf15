"""Lets npx or uvx fetch a server without starting it."""

from contextlib import ExitStack

from mcprig.core.limits import Limits
from mcprig.core.target import Command
from mcprig.core.text import seconds
from mcprig.sandbox.helper import HelperProcess
from mcprig.sandbox.launchers import download_command
from mcprig.sandbox.permit import permitting, require_permitted
from mcprig.sandbox.server_sandbox import SandboxNetwork, ServerSandbox


async def download(server: Command, limits: Limits) -> str | None:
    """Returns what went wrong, if anything. The launcher may still have the server from an earlier time."""
    if (command := download_command(server)) is None:
        return None
    require_permitted(server)
    timeout = limits.startup_seconds(may_download=True)
    with ExitStack() as stack, permitting(None):
        if command.sandbox:  # a package's install script gets the network, but not the user's files
            stack.callback((sandbox := ServerSandbox(command, SandboxNetwork(is_for_download=True))).remove)
            command = sandbox.command
        helper = await HelperProcess.start(command)
        if not await helper.finish(timeout):
            return f"the download did not end within {seconds(timeout)}. Raise --startup-timeout"
        return helper.tail() if helper.process.status else None
