"""The methods of a connection to a server."""

from collections.abc import Awaitable
from typing import Any, Literal

from mcprig.bridge.options import in_seconds, options_from, target_from
from mcprig.bridge.results import request_document, result_document
from mcprig.bridge.scopes import FileScope
from mcprig.core.catalog import ListKind
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.steps import Step
from mcprig.testing.client import AsyncClient
from mcprig.testing.client_core import ClientCore
from mcprig.testing.results import PromptResult, ResourceResult, Result, Tool
from mcprig.testing.targets import server_for
from mcprig.testing.upstream import NOT_INTERCEPTED

METHODS = (
    *("connect", "close", "call", "read", "prompt", "request", "complete", "tool", "listed"),
    *("subscribe", "set_log_level", "notification", "stub", "clear_stubs", "clear", "get"),
)


async def connect(scope: FileScope, target: JsonObject, options: JsonObject) -> JsonObject:
    given = target_from(scope, target)
    checked = options_from(scope, given, options)
    core = ClientCore(server_for(given, checked), checked, given)
    await core.open()
    scope.clients.add(core)
    return {"handle": scope.keep(core), "info": AsyncClient(core).info}


async def close(scope: FileScope, client: int) -> None:
    scope.clients.discard(core := scope.find(client, ClientCore))
    await core.close()


async def call(
    scope: FileScope,
    client: int,
    name: str,
    arguments: JsonObject,
    timeout: Any = None,
    task: bool | Literal["cancel"] = False,
) -> JsonObject:
    core = scope.find(client, ClientCore)
    return await _answered(scope, core, core.call(name, arguments, {}, _seconds(scope, timeout), task))


async def read(scope: FileScope, client: int, uri: str, timeout: Any = None) -> JsonObject:
    return await _request(scope, client, ResourceResult, Step(read=uri), timeout)


async def prompt(
    scope: FileScope, client: int, name: str, arguments: JsonObject, timeout: Any = None
) -> JsonObject:
    return await _request(scope, client, PromptResult, Step(prompt=name, arguments=arguments), timeout)


async def request(
    scope: FileScope, client: int, method: str, params: JsonObject | None = None, timeout: Any = None
) -> JsonObject:
    return await _request(scope, client, Result, Step(request=method, arguments=params), timeout)


async def complete(
    scope: FileScope,
    client: int,
    argument: str,
    value: str,
    prompt: str | None = None,
    resource: str | None = None,
) -> list[str]:
    return await scope.find(client, ClientCore).complete(argument, value, prompt, resource)


async def tool(scope: FileScope, client: int, name: str) -> JsonObject:
    return (await scope.find(client, ClientCore).tool(name)).raw


async def listed(scope: FileScope, client: int, kind: str) -> list[JsonObject]:
    return [each.raw for each in await scope.find(client, ClientCore).listed(Tool, ListKind[kind.upper()])]


async def subscribe(scope: FileScope, client: int, uris: list[str]) -> None:
    await scope.find(client, ClientCore).subscribe(uris)


async def set_log_level(scope: FileScope, client: int, level: str) -> None:
    await scope.find(client, ClientCore).set_log_level(level)


async def notification(scope: FileScope, client: int, method: str, timeout: Any = None) -> Any:
    return await scope.find(client, ClientCore).notification(method, _seconds(scope, timeout))


def stub(scope: FileScope, client: int, request: str, replies: list[JsonObject]) -> None:
    AsyncClient(scope.find(client, ClientCore)).stub(request, *replies)


def clear_stubs(scope: FileScope, client: int) -> None:
    if (stand_in := scope.find(client, ClientCore).live.session.stand_in) is None:
        raise UsageError(NOT_INTERCEPTED)
    stand_in.begin_test(None, None)


def clear(scope: FileScope, client: int) -> None:
    scope.find(client, ClientCore).clear()


def get(scope: FileScope, client: int, name: str) -> Any:
    """One of the client's properties."""
    found = AsyncClient(scope.find(client, ClientCore))
    if name == "requests":
        return list(map(request_document, found.requests))
    if name != "history":
        return getattr(found, name)
    return [
        {
            "name": each.name,
            "args": each.arguments,
            "result": None if each.result is None else result_document(scope, each.result),
            "duration": each.duration * 1000,
            "timestamp": each.time,
        }
        for each in found.history
    ]


def _seconds(scope: FileScope, timeout: Any) -> float | None:
    given = in_seconds("timeout", timeout)
    return None if scope.is_debugged else given


async def _request(scope: FileScope, client: int, kind: type[Result], step: Step, timeout: Any) -> JsonObject:
    core = scope.find(client, ClientCore)
    return await _answered(scope, core, core.request(kind, step, _seconds(scope, timeout)))


async def _answered(scope: FileScope, core: ClientCore, work: Awaitable[Result]) -> JsonObject:
    earlier = core.live.stderr
    result = await work
    return result_document(scope, result, core.live.stderr.removeprefix(earlier))
