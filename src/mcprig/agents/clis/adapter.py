"""What mcprig must know of a CLI: how to install it, and how to start it on one prompt."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject


class CliContext(Struct, frozen=True, kw_only=True):
    """Paths and URLs are as the CLI sees them."""

    home: str
    modules: str  # its node_modules
    installed: Path  # the same folder, as we see it
    node: str
    gateway: str  # with no /v1
    key: str
    model: str
    api: str
    max_tokens: int
    servers: dict[str, str]  # each one's URL
    system: str | None
    session: str  # a UUID
    earlier: list[JsonObject] | None  # the trace so far, if this prompt goes on from another
    has_tool_search: bool
    has_own_tools: bool  # such as a shell, which only a sandbox makes safe


class CliInvocation(Struct, frozen=True, kw_only=True):
    """The prompt goes to its stdin."""

    argv: list[str]
    env: dict[str, str]
    files: dict[str, str]  # under its home


class CliAdapter(Struct, frozen=True, kw_only=True):
    name: str
    package: str
    version: str
    oldest_node: tuple[int, int]
    apis: tuple[str, ...]  # that it can speak to a model
    revision: str | None  # that it asks a server for, unless it speaks both eras
    invoke: Callable[[CliContext], CliInvocation]
    can_search: bool = False
    questions: tuple[str, ...] = ()  # its tools that wait for a person
