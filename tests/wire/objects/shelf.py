"""One server, in whichever framework is installed."""

import sys
import time
from contextlib import asynccontextmanager
from importlib.util import find_spec

if find_spec("fastmcp"):
    from fastmcp import Context, FastMCP as Framework
elif find_spec("mcp.server.mcpserver"):
    from mcp.server.mcpserver import Context, MCPServer as Framework
else:
    from mcp.server.fastmcp import Context, FastMCP as Framework

events = []


def price_of(item):
    return 3


def make():
    @asynccontextmanager
    async def lifespan(server):
        events.append("up")
        try:
            yield {}
        finally:
            events.append("down")

    server = Framework("shelf", lifespan=lifespan)

    @server.tool(annotations={"readOnlyHint": True})
    def price(item: str) -> dict[str, int]:
        """What an item costs."""
        print("looking up", ascii(item))
        return {"price": price_of(item)}

    @server.tool(annotations={"readOnlyHint": True})
    def share(total: int, people: int) -> str:
        """Split a bill."""
        return str(total // people)

    @server.tool()
    async def count(ctx: Context) -> str:
        """Count the stock."""
        await ctx.report_progress(1, 2)
        return "counted"

    @server.tool()
    def block(seconds: float) -> str:
        """Keep the thread busy."""
        time.sleep(seconds)
        return "done"

    @server.tool()
    async def leave() -> str:
        """End the program."""
        sys.exit(3)

    @server.resource("shelf://items", mime_type="text/plain")
    def items() -> str:
        return "tea"

    @server.prompt()
    def advise(item: str) -> str:
        """Ask for advice."""
        return f"Should I buy {item}?"

    return server


server = make()
