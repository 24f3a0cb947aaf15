"""The methods of a program that serves over HTTP."""

from functools import partial

from msgspec import Struct

from mcprig.bridge.options import in_seconds, target_from
from mcprig.bridge.scopes import FileScope
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.target import Readiness
from mcprig.testing.servers import RunningServer
from mcprig.testing.targets import ConnectOptions

METHODS = ("start", "stop", "output")


class ProgramOptions(Struct, rename="camel", forbid_unknown_fields=True):
    port: int = 0
    path: str = "/mcp"
    env: dict[str, str] = {}
    inherit_env: bool = False
    cwd: str = "."
    ready_url: str | None = None
    ready_log: str | None = None
    timeout: float = 30_000


async def start(scope: FileScope, target: JsonObject, options: ProgramOptions) -> JsonObject:
    for_the_command = ConnectOptions(env=options.env, inherit_env=options.inherit_env, cwd=options.cwd)
    ready = Readiness(url=options.ready_url, log=options.ready_log)
    running = RunningServer(target_from(scope, target), for_the_command, options.port, options.path, ready)
    await running._start(in_seconds("timeout", options.timeout))
    scope.stops[running] = partial(running.__aexit__, None, None, None)
    return {"handle": scope.keep(running), "url": running.url, "port": running.port}


async def stop(scope: FileScope, server: int) -> None:
    if stopping := scope.stops.pop(scope.find(server, RunningServer), None):
        await stopping()


def output(scope: FileScope, server: int) -> str:
    return scope.find(server, RunningServer).output
