"""What mcprig must know of a CLI: how to install it, and how to start it on one prompt."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject


class CliContext(Struct, frozen=True, kw_only=True):
    """Paths and URLs are as the CLI sees them."""

    home: str
    modules: str  # its node_modules
    installed: Path  # the same folder, outside the sandbox
    node: str
    gateway: str  # with no /v1
    key: str
    model: str
    api: str
    max_tokens: int
    servers: dict[str, str]  # URLs by alias
    system: str | None
    session: str  # a UUID
    earlier: list[JsonObject] | None  # the trace so far, if this prompt continues a conversation
    has_tool_search: bool
    has_own_tools: bool  # whether to enable tools such as its shell, which are safe only in a sandbox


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
    apis: tuple[str, ...]  # the model APIs that the CLI supports
    revision: str | None  # the protocol revision that it requests, or None if it speaks both eras
    invoke: Callable[[CliContext], CliInvocation]
    can_search: bool = False
    questions: tuple[str, ...] = ()  # its tools that wait for the user's input
