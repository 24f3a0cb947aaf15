"""`--spec`, for every command that takes a server."""

from contextlib import AsyncExitStack

import click

from mcprig.core.upstream import UpstreamMode
from mcprig.planning.spec_flag import NamedSpec
from mcprig.sandbox.loop_thread import LoopThread
from mcprig.system.loops import new_loop


def use_spec(ctx: click.Context) -> None:
    """Puts the spec in place of its file's name, and keeps its services running until the command ends."""
    flags = ctx.params
    server = None if flags["config"] else flags["server"]
    flags["spec"] = spec = NamedSpec(
        flags["spec"], server, flags["upstream"] and UpstreamMode(flags["upstream"])
    )
    if spec.has_services:
        thread, services = LoopThread("mcprig services", new_loop), AsyncExitStack()
        ctx.call_on_close(thread.stop)
        ctx.call_on_close(lambda: thread.submit(services.aclose()).result())
        thread.submit(services.enter_async_context(spec.running_services())).result()
