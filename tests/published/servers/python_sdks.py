"""A server on either Python SDK or on FastMCP: python_sdks.py LIBRARY SHAPE [PORT]"""

import sys
import time

import anyio
from mcp.server.streamable_http import EventMessage, EventStore


class Events(EventStore):
    """As the SDK asks for it: one for all sessions, which it tells only the stream."""

    def __init__(self):
        self.events = []

    async def store_event(self, stream_id, message):
        self.events.append((stream_id, message))
        return str(len(self.events))

    async def replay_events_after(self, last_event_id, send_callback):
        stream_id = self.events[int(last_event_id) - 1][0]
        for number, (stream, message) in enumerate(list(self.events), 1):
            if number > int(last_event_id) and stream == stream_id and message:
                await send_callback(EventMessage(message, str(number)))
        return stream_id


library, shape, port = (*sys.argv[1:], "0")[:3]
address = {"host": "127.0.0.1", "port": int(port)}
options = {"stateless_http": shape == "stateless", "json_response": shape == "json"}
if shape == "resumable":
    options["event_store"] = Events()
if library == "fastmcp":
    from fastmcp import Context, FastMCP

    server = FastMCP("tickets")
elif library == "mcp-1":
    from mcp.server.fastmcp import Context, FastMCP

    server, address, options = FastMCP("tickets", **address, **options), {}, {}
else:
    from mcp.server.mcpserver import Context, MCPServer

    server = MCPServer("tickets")


@server.tool(annotations={"readOnlyHint": True})
async def find(title: str, context: Context) -> str:
    """Finds a ticket."""
    await context.info(f"looking for {title}")
    for progress in (1, 2):
        await context.report_progress(progress, 2)
        await anyio.sleep(0.075)
    if shape == "blocking":
        time.sleep(1)
    return f"ticket for {title}"


@server.tool(annotations={"readOnlyHint": True})
def count(title: str) -> int:
    """Counts tickets, on the loop or in a thread as the library sees fit."""
    time.sleep(0.1)
    return len(title)


if shape in ("stdio", "blocking"):
    server.run()
elif shape == "sse":
    server.run("sse", **address)
elif library == "fastmcp" and shape == "resumable":
    import uvicorn

    uvicorn.run(server.http_app(**options), **address)
else:
    server.run("streamable-http", **address, **options)
