"""The tool arguments that name the server under test: a command, a URL, or a file in a workspace."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import defstruct, structs

from mcprig.core.credentials import merged, private_headers
from mcprig.core.errors import UsageError
from mcprig.core.flags import SHARED_FLAGS, SharedFlag
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.limits import Limits
from mcprig.core.policy import ToolMode, ToolPolicy
from mcprig.core.settings import RunSettings
from mcprig.core.steps import words_of
from mcprig.core.target import Command, Endpoint, Server, ServerFlags
from mcprig.core.upstream import SpecUpstream, UpstreamMode, UpstreamSettings
from mcprig.planning.server_secrets import secrets_given
from mcprig.planning.servers import name_server
from mcprig.planning.settings import settings_from
from mcprig.planning.spec_flag import NamedSpec
from mcprig.sandbox.permit import require_permitted
from mcprig.serve.tool import Milliseconds, ToolCallContext, ToolInput, about
from mcprig.specs.upstream_keys import given_upstream
from mcprig.system import shell
from mcprig.workspaces.serving import workspace_server_command

Arguments = list[str] | str
Strings = dict[str, str]


class ServerInput(ToolInput, kw_only=True):
    transport: Annotated[
        Literal["stdio", "streamable-http", "sse"] | None, about("It follows from command or url.")
    ] = None
    command: Annotated[str | None, about("The program that starts a stdio server, such as node.")] = None
    args: Annotated[Arguments | None, about("Its arguments. A string is split as a shell would.")] = None
    url: Annotated[str | None, about("The endpoint of an HTTP server.")] = None
    headers: Annotated[Strings | None, about("For an HTTP server. They are never stored or echoed.")] = None
    env: Annotated[Strings | None, about("Variables for the server's process.")] = None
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
    spec_path: Annotated[
        str | None, about("A spec whose server, services, upstream, client and tools are used.")
    ] = None
    upstream: Annotated[
        UpstreamMode | None,
        about(
            "What answers the server's own HTTP requests. By default live, or replay if a spec has upstream."
        ),
    ] = None
    openapi: Annotated[str | None, about("An OpenAPI file that answers and checks those requests.")] = None
    stubs: Annotated[
        list[JsonObject] | None,
        about('Answers for them, as in a spec: {request: "GET https://host/path/*", reply: {status, json}}.'),
    ] = None
    timeout_ms: Annotated[Milliseconds | None, about("For one request, in ms. By default 30000.")] = None

    @property
    def names_a_server(self) -> bool:
        return bool(self.command or self.url or self.workspace_id or self.entry)

    @property
    def settings(self) -> RunSettings:
        limits = Limits(timeout=self.timeout_ms and self.timeout_ms / 1000)
        folder = Path(self.cwd or "")
        upstream = UpstreamSettings(
            mode=self.upstream,
            openapi=self.openapi and str(folder / self.openapi),
            spec=None if self.stubs is None else SpecUpstream.of(given_upstream(self.stubs, folder)),
        )
        base = RunSettings(limits=limits, tools=ToolPolicy(mode=self.tools), upstream=upstream)
        return settings_from(structs.asdict(self), base)

    @property
    def env_flags(self) -> tuple[str, ...]:
        return tuple(f"{name}={value}" for name, value in (self.env or {}).items())

    def split_args(self) -> tuple[str, ...]:
        try:
            return words_of(self.args) if isinstance(self.args, str) else tuple(self.args or ())
        except ValueError:
            raise UsageError("args has an unclosed quote. A list needs no quoting.") from None

    def server_flags(self) -> ServerFlags:
        if any("\0" in text for text in (self.command or "", self.cwd or "", *self.split_args())):
            raise UsageError("a command cannot hold a NUL character")
        has_bad_variable = any(not name or "=" in name for name in self.env or ())
        if has_bad_variable or any(":" in name for name in self.headers or ()):
            raise UsageError("the name of a variable or a header is not valid")
        if self.url and not (self.command and self.transport in (None, "stdio")):
            headers = tuple(f"{name}: {value}" for name, value in (self.headers or {}).items())
            transport = "sse" if self.transport == "sse" else None
            return ServerFlags(url=self.url, header=headers, transport=transport)
        if not self.command:
            raise UsageError("a server is required: give command, or url, or workspaceId and entry")
        if not self.args and " " in self.command.strip() and not Path(self.cwd or "", self.command).exists():
            argv = structs.replace(self, args=self.command).split_args()  # `command` is a whole command line
        else:
            argv = (self.command, *self.split_args())
        # The server inherits the environment, as in MCP Workbench, whose users rely on that.
        return ServerFlags(command=argv, env=self.env_flags, cwd=self.cwd or None, inherit_env=True)


def _field_for(flag: SharedFlag) -> tuple[str, Any, Any]:
    if flag.metavar:
        return flag.name, Annotated[list[str] | None, about(f"{flag.help} Each is {flag.metavar}.")], None
    return flag.name, Annotated[bool, about(flag.help)], False


if TYPE_CHECKING:
    RunInput = ServerInput
else:  # the input of a tool that starts a run: a server, and the flags that every front end takes
    RunInput = defstruct("RunInput", list(map(_field_for, SHARED_FLAGS)), bases=(ServerInput,), kw_only=True)


@asynccontextmanager
async def open_with_spec(
    context: ToolCallContext, params: ServerInput
) -> AsyncIterator[tuple[Server, RunSettings]]:
    """For the tools to which `specPath` is what --spec is to a command."""
    if not params.spec_path:
        async with open_server(context, params) as server:
            yield server, params.settings
        return
    spec = NamedSpec(str(Path(params.cwd or "", params.spec_path)), None, params.upstream)
    async with spec.running_services():
        if params.names_a_server:
            async with open_server(context, params) as server:
                yield spec.in_place_of_own(server), spec.settings(params.settings)
        elif (flags := spec.server_flags(ServerFlags(env=params.env_flags))).object:
            raise UsageError("a server object would be imported into mcprig serve. Name its `command`.")
        else:
            yield name_server(flags), spec.settings(params.settings)


@asynccontextmanager
async def open_server(context: ToolCallContext, params: ServerInput) -> AsyncIterator[Server]:
    if not (params.workspace_id or params.entry):
        server_flags = params.server_flags()
        if server_flags.command:
            require_permitted(Command(argv=server_flags.command, env=params.env or {}))
        server = name_server(server_flags)
        if params.headers and isinstance(server.target, Endpoint):
            secrets = merged(server.secrets, private_headers(params.headers.items()))
            server = structs.replace(server, secrets=secrets)
        yield server
        return
    if not (params.workspace_id and params.entry) or params.command or params.url:
        raise UsageError("workspaceId and entry are required together, and with no command or url")
    async with context.workspaces.using(params.workspace_id) as workspace:
        pass  # the server runs on the files as they are now, and edits need not wait for it
    env = params.env or {}
    async with workspace_server_command(
        workspace, params.entry, params.split_args(), env, context.workspaces.runs, context.set_progress
    ) as command:
        hint = shell.comment(f"with the server {shell.quote(params.entry)} of the workspace {workspace.id}")
        secrets = secrets_given(env.items(), params.split_args())
        yield Server(target=command, label=params.entry, words=hint, secrets=secrets)
