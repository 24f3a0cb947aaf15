"""A to-do list with an MCP App, served over stdio with the official Python SDK."""

from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
from pydantic import BaseModel

VIEW = "ui://tasks/list.html"

server = MCPServer("tasks", version="1.0.0", instructions="Keeps a to-do list.")


class Task(BaseModel):
    task: str
    due: str


class Tasks(BaseModel):
    tasks: list[Task]


tasks = Tasks(tasks=[Task(task="Water the plants", due="today"), Task(task="Call the bank", due="tomorrow")])


@server.tool(annotations=ToolAnnotations(read_only_hint=True), meta={"ui": {"resourceUri": VIEW}})
def show_tasks() -> Tasks:
    """Show the user's to-do list."""
    return tasks


@server.tool(meta={"ui": {"visibility": ["app"]}})
def add_task(task: str, due: str) -> Tasks:
    """Add a task, and return the whole list."""
    tasks.tasks.append(Task(task=task, due=due))
    return tasks


@server.resource(VIEW, mime_type="text/html;profile=mcp-app")
def view() -> str:
    """The list, with a form to add to it."""
    return Path(__file__).with_name("tasks.html").read_text(encoding="utf-8")


if __name__ == "__main__":
    server.run()
