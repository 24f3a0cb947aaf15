"""Shorthands for the requests that tests send through an `McpClient`."""

from itertools import count

from mcprig.core.catalog import ListKind
from mcprig.wire.errors import result_of

_tokens = count(1)


async def request(client, method, params, timeout=None):
    return result_of(await client.exchange(method, params, timeout=timeout))


async def call_tool(client, name, arguments=None, *, timeout=None, on_progress=None):
    if client.peer.is_modern_http and not client.catalog.has_listed(ListKind.TOOLS):
        await client.listing(ListKind.TOOLS)  # its schema says which arguments go into headers
    token = f"test-progress-{next(_tokens)}"

    def relay(frame):
        is_ours = frame.method == "notifications/progress" and frame.params.get("progressToken") == token
        if on_progress and is_ours:
            on_progress(frame.params)

    params = {"name": name, "arguments": arguments or {}, "_meta": {"progressToken": token}}
    client.peer.listeners.append(relay)
    try:
        return await request(client, "tools/call", params, timeout)
    finally:
        client.peer.listeners.remove(relay)


async def read_resource(client, uri):
    return await request(client, "resources/read", {"uri": uri})


async def get_prompt(client, name, arguments=None):
    return await request(client, "prompts/get", {"name": name, "arguments": arguments or {}})


async def complete(client, ref, argument):
    return await request(
        client, "completion/complete", {"ref": ref, "argument": {"name": argument, "value": ""}}
    )
