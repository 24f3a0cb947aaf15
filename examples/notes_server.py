"""A small notebook, served over stdio with the official Python SDK."""

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel

READ_ONLY = ToolAnnotations(read_only_hint=True)

server = MCPServer("notes", version="1.0.0", instructions="Keeps short notes. Search before you create one.")


class Note(BaseModel):
    id: int
    title: str
    body: str


class Matches(BaseModel):
    notes: list[Note]


notes = {1: Note(id=1, title="Shopping", body="Milk, eggs and coffee.")}


@server.tool(annotations=READ_ONLY)
def get_note(id: int) -> Note:
    """Get one note by its id."""
    if id not in notes:
        raise ToolError(f"There is no note {id}.")
    return notes[id]


@server.tool(annotations=READ_ONLY)
def search_notes(query: str, limit: int = 10) -> Matches:
    """Find the notes whose title or body contains the query."""
    found = [note for note in notes.values() if query.lower() in f"{note.title} {note.body}".lower()]
    return Matches(notes=found[:limit])


@server.tool()
def create_note(title: str, body: str = "") -> Note:
    """Save a new note, and return it with its id."""
    note = Note(id=max(notes) + 1, title=title, body=body)
    notes[note.id] = note
    return note


@server.resource("notes://titles", mime_type="text/plain")
def titles() -> str:
    """The title of every note, one a line."""
    return "\n".join(note.title for note in notes.values())


@server.prompt()
def summarise(topic: str) -> str:
    """Ask for a summary of the notes on a topic."""
    return f"Search my notes for {topic}, and summarise them in three sentences."


if __name__ == "__main__":
    server.run()
