"""An office's help desk. With --vague it has the same tools, described as badly as many are."""

import sys
from collections.abc import Callable

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("office", version="1.0.0")


def tool(vague: str) -> Callable[[Callable[[str], str]], object]:
    description = vague if "--vague" in sys.argv else None
    return server.tool(description=description, annotations=ToolAnnotations(read_only_hint=True))


@tool(vague="Gets information.")
def get_info(query: str) -> str:
    """Look up a colleague's phone number, email address or desk. `query` is the person's name."""
    return f"{query}: extension 4410, desk 3B"


@tool(vague="Gets data.")
def get_data(query: str) -> str:
    """Show what the canteen serves for lunch on a day. `query` is the day of the week."""
    return f"{query}: lentil soup and mushroom risotto"


@tool(vague="Gets details.")
def get_details(query: str) -> str:
    """Say whether a meeting room is free or booked, and how many it seats. `query` is the room's name."""
    return f"{query}: free until 15:00, 8 seats"


@tool(vague="Gets a record.")
def get_record(query: str) -> str:
    """Track a parcel or delivery that was sent to the office. `query` is the tracking number."""
    return f"{query}: waiting at reception"


if __name__ == "__main__":
    server.run()
