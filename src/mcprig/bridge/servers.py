"""The methods of a program that serves over HTTP."""

import asyncio
from functools import partial

from mcprig.bridge.options import in_seconds, snake_case, target_from
from mcprig.bridge.scopes import FileScope
from mcprig.core.jsonvalue import JsonObject
from mcprig.testing.servers import RunningServer, start_server
from mcprig.testing.targets import require_known

METHODS = ("start", "stop", "output")
_OPTIONS = ("port", "path", "env", "inheritEnv", "cwd", "readyUrl", "readyLog", "timeout")


async def start(scope: FileScope, target: JsonObject, options: JsonObject) -> JsonObject:
    require_known(options, _OPTIONS, "option")
    given = {snake_case(name): value for name, value in options.items()}
    if "timeout" in given:
        given["timeout"] = in_seconds("timeout", given["timeout"])
    running = await asyncio.to_thread(start_server, target_from(scope, target), **given)
    scope.stops[running] = partial(running.__aexit__, None, None, None)
    return {"handle": scope.keep(running), "url": running.url, "port": running.port}


async def stop(scope: FileScope, server: int) -> None:
    if stopping := scope.stops.pop(scope.find(server, RunningServer), None):
        await stopping()


def output(scope: FileScope, server: int) -> str:
    return scope.find(server, RunningServer).output
