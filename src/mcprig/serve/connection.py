"""How a bench tool's arguments name a server: a command, a URL, or a file in a workspace."""

import shlex
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import defstruct, structs

from mcprig.core.credentials import merged, private_headers
from mcprig.core.errors import UsageError
from mcprig.core.flags import SHARED_FLAGS, SharedFlag
from mcprig.core.limits import Limits
from mcprig.core.policy import ToolMode, ToolPolicy
from mcprig.core.settings import RunSettings
from mcprig.core.steps import words_of
from mcprig.core.target import Command, Endpoint, Server, ServerFlags
from mcprig.planning.server_secrets import secrets_given
from mcprig.planning.servers import name_server
from mcprig.planning.settings import settings_from
from mcprig.sandbox.permit import require_permitted
from mcprig.serve.tool import CallContext, Milliseconds, ToolInput, about
from mcprig.workspaces.serving import workspace_server_command


class ServerInput(ToolInput, kw_only=True):
    transport: Annotated[
        Literal["stdio", "streamable-http", "sse"] | None, about("It follows from command or url.")
    ] = None
    command: Annotated[str | None, about("The program that starts a stdio server, such as node.")] = None
    args: Annotated[list[str] | str | None, about("Its arguments. A string is split as a shell would.")] = (
        None
    )
    url: Annotated[str | None, about("The endpoint of an HTTP server.")] = None
    headers: Annotated[
        dict[str, str] | None, about("For an HTTP server. They are never stored or echoed.")
    ] = None
    env: Annotated[dict[str, str] | None, about("Variables for the server's process.")] = None
    cwd: Annotated[str | None, about("The folder to start in.")] = None
    workspace_id: Annotated[
        str | None, about("With entry, in place of command: a server in this workspace.")
    ] = None
    entry: Annotated[str | None, about("The workspace's file that serves over stdio.")] = None
    tools: Annotated[
        ToolMode | None,
        about(
            "Which of the server's tools mcprig may choose to call. By default read-only. With run, "
            "they really write."
        ),
    ] = None
    timeout_ms: Annotated[Milliseconds | None, about("For one request, in ms. By default 30000.")] = None

    @property
    def names_a_server(self) -> bool:
        return bool(self.command or self.url or self.workspace_id or self.entry)

    @property
    def settings(self) -> RunSettings:
        limits = Limits(timeout=self.timeout_ms and self.timeout_ms / 1000)
        return settings_from(
            structs.asdict(self), RunSettings(limits=limits, tools=ToolPolicy(mode=self.tools))
        )

    def words(self) -> tuple[str, ...]:
        try:
            return words_of(self.args) if isinstance(self.args, str) else tuple(self.args or ())
        except ValueError:
            raise UsageError("args has an unclosed quote. A list needs no quoting.") from None

    def naming(self) -> ServerFlags:
        if any("\0" in text for text in (self.command or "", self.cwd or "", *self.words())):
            raise UsageError("a command cannot hold a NUL character")
        if any(not name or "=" in name for name in self.env or ()) or any(
            ":" in name for name in self.headers or ()
        ):
            raise UsageError("the name of a variable or a header is not valid")
        if self.url and not (self.command and self.transport in (None, "stdio")):
            headers = tuple(f"{name}: {value}" for name, value in (self.headers or {}).items())
            return ServerFlags(
                url=self.url, header=headers, transport="sse" if self.transport == "sse" else None
            )
        if not self.command:
            raise UsageError("a server is required: give command, or url, or workspaceId and entry")
        is_a_line = (
            not self.args and " " in self.command.strip() and not Path(self.cwd or "", self.command).exists()
        )
        words = (
            structs.replace(self, args=self.command).words() if is_a_line else (self.command, *self.words())
        )
        # As in MCP Workbench, whose users' servers count on it.
        return ServerFlags(
            command=words,
            env=tuple(f"{name}={value}" for name, value in (self.env or {}).items()),
            cwd=self.cwd or None,
            inherit_env=True,
        )


def _field_for(flag: SharedFlag) -> tuple[str, Any, Any]:
    if flag.metavar:
        return flag.name, Annotated[list[str] | None, about(f"{flag.help} Each is {flag.metavar}.")], None
    return flag.name, Annotated[bool, about(flag.help)], False


if TYPE_CHECKING:
    RunInput = ServerInput
else:  # the input of a tool that starts a run: a server, and the flags that every front end takes
    RunInput = defstruct("RunInput", list(map(_field_for, SHARED_FLAGS)), bases=(ServerInput,), kw_only=True)


@asynccontextmanager
async def server_named(call: CallContext, given: ServerInput) -> AsyncIterator[Server]:
    if not (given.workspace_id or given.entry):
        naming = given.naming()
        if naming.command:
            require_permitted(Command(argv=naming.command, env=given.env or {}))
        yield with_private_headers(name_server(naming), given.headers or {})
        return
    if not (given.workspace_id and given.entry) or given.command or given.url:
        raise UsageError("workspaceId and entry are required together, and with no command or url")
    async with call.workshop.using(given.workspace_id) as workspace:
        pass  # the server runs on the files as they are now, and edits need not wait for it
    env = given.env or {}
    async with workspace_server_command(
        workspace, given.entry, given.words(), env, call.workshop.runs, call.say
    ) as command:
        words = f"# with the server {shlex.quote(given.entry)} of the workspace {workspace.id}"
        yield Server(
            target=command, label=given.entry, words=words, secrets=secrets_given(env.items(), given.words())
        )


def with_private_headers(server: Server, headers: Mapping[str, str]) -> Server:
    if not headers or not isinstance(server.target, Endpoint):
        return server
    return structs.replace(server, secrets=merged(server.secrets, private_headers(headers.items())))
