"""How to reach a server."""

from __future__ import annotations

import re
from enum import StrEnum
from ipaddress import ip_address
from typing import Annotated, Any
from urllib.parse import urlsplit

from msgspec import Meta, Struct, structs

from mcprig.core.protocol import Era
from mcprig.core.syntax import StrictStruct, Word

# Programs that may fetch a package or an image before the server itself starts.
_LAUNCHERS = frozenset(
    {"npx", "npm", "pnpm", "pnpx", "yarn", "bunx", "deno", "uv", "uvx", "pipx", "docker", "podman", "go"}
    | {"cargo", "dnx", "jbang"}
)
CODE_SUFFIXES = {
    *(".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".sh", ".go", ".rs", ".rb"),
    *(".java", ".kt", ".cs", ".php", ".swift", ".c", ".cpp", ".h"),
}


class TransportKind(StrEnum):
    STDIO = "stdio"
    HTTP = "http"
    SSE = "sse"
    IN_PROCESS = "in-process"

    @property
    def is_over_http(self) -> bool:
        return self in (TransportKind.HTTP, TransportKind.SSE)


WITH_BYTES = (TransportKind.STDIO, TransportKind.HTTP, TransportKind.SSE)
PORT = "${port}"  # in the command of an HTTP server that mcprig starts


class Command(Struct, frozen=True, kw_only=True, tag="command"):
    argv: tuple[str, ...]
    env: dict[str, str] = {}
    cwd: str | None = None
    inherit_env: bool = False
    sandbox: bool = False
    is_confined: bool = False  # mcprig has wrapped it in a sandbox of its own
    withheld: frozenset[str] = frozenset()  # variables that it does not inherit
    read_only: tuple[str, ...] = ()  # folders that it cannot write to, even as root. This needs bubblewrap
    stand_in: Any = None  # the `StandIn` that answers its HTTP requests. A session sets it

    @property
    def program(self) -> str:
        wrapped = [word.lower() for word in self.argv[:2]] == ["cmd", "/c"]
        return self.argv[2] if wrapped and len(self.argv) > 2 else self.argv[0]

    @property
    def program_name(self) -> str:
        return re.split(r"[/\\]", self.program)[-1].lower().removesuffix(".cmd").removesuffix(".exe")

    @property
    def is_launcher(self) -> bool:
        return self.program_name in _LAUNCHERS


class ServerObject(Struct, frozen=True, kw_only=True, tag="object"):
    """A Python server or an ASGI app in this process, or a server in the process of the bridge's client."""

    label: str
    instance: Any = None
    failure: str | None = None  # the traceback, if its module could not be imported
    loop: Any = None  # the event loop to run it on, if not one of mcprig's
    new_transport: Any = None  # makes a `Transport` to it, if it is the bridge's client that runs it


class Readiness(StrictStruct):
    port: Annotated[int, Meta(ge=1, le=65535)] | Word | None = None  # open on loopback
    url: Word | None = None  # answers with a status under 500
    log: Word | None = None  # a regular expression, on its output


class Launch(Struct, frozen=True):
    """What to start before an endpoint can be reached."""

    runs: Command | ServerObject
    ready: Readiness | None = None  # a condition in addition to its port being open


class ClientCredentials(Struct, frozen=True, kw_only=True):
    """An OAuth client that gets its tokens with no person present."""

    client_id: str
    client_secret: str
    scopes: tuple[str, ...] = ()
    token_url: str | None = None  # None: whichever the server's metadata leads to


class OtherUser(Struct, frozen=True):
    """A second user's token, with which `check` tries to use a session of the first."""

    variable: str
    token: str


class Endpoint(Struct, frozen=True, kw_only=True, tag="endpoint"):
    url: str
    headers: dict[str, str] = {}
    bearer: str | None = None
    transport: TransportKind | None = None  # None: Streamable HTTP, else HTTP+SSE
    proxy: str | None = None
    ca_file: str | None = None
    credentials: ClientCredentials | None = None
    other_user: OtherUser | None = None
    is_anonymous: bool = False  # not even a stored login is used
    launch: Launch | None = None  # if set, port 0 in the URL stands for a free port

    @property
    def headers_with_bearer(self) -> dict[str, str]:
        return self.headers | ({"Authorization": f"Bearer {self.bearer}"} if self.bearer else {})

    @property
    def is_loopback(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return ip_address(host).is_loopback
        except ValueError:
            return host == "localhost" or host.endswith(".localhost")


Target = Command | Endpoint | ServerObject


def is_url(word: str) -> bool:
    return word.lower().startswith(("http://", "https://"))


def command_of(target: Target) -> Command | None:
    """The program that mcprig starts, whether it then serves over stdio or over HTTP."""
    runs = target.launch.runs if isinstance(target, Endpoint) and target.launch else target
    return runs if isinstance(runs, Command) else None


def with_command(target: Target, **changes: Any) -> Target:
    """A copy in which the program that mcprig starts has these fields changed."""
    command = command_of(target)
    assert command is not None
    command = structs.replace(command, **changes)
    if isinstance(target, Endpoint) and target.launch:
        return structs.replace(target, launch=structs.replace(target.launch, runs=command))
    return command


class ServerFlags(Struct, frozen=True, kw_only=True):
    """How the user named a server. Fields are named after their flags."""

    command: tuple[str, ...] = ()
    url: str | None = None
    object: str | None = None
    config: str | None = None
    server: str | None = None
    input: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    env_file: tuple[str, ...] = ()
    cwd: str | None = None
    inherit_env: bool = False
    sandbox: bool = False
    header: tuple[str, ...] = ()
    bearer_env: str | None = None
    client_id: str | None = None
    client_secret_env: str | None = None
    scope: tuple[str, ...] = ()
    token_url: str | None = None
    transport: str | None = None
    proxy: str | None = None
    ca_cert: str | None = None
    spec: str | None = None  # the shell words for --spec and --server
    beside_spec: ServerFlags | None = None  # what was given with --spec, if the server is the spec's own
    # These have no flag.
    instance: Any = None  # a server object itself
    client_secret: str | None = None
    ready: Readiness | None = None  # set if mcprig starts the command or object, and reaches it at the URL

    @property
    def names_a_server(self) -> bool:
        """Whether a flag of the command line names a server."""
        return bool(self.command or self.url or self.object or self.config)


class Server(Struct, frozen=True, kw_only=True):
    """A target as the user named it."""

    target: Target
    label: str
    words: str  # shell words that name it again, with references in place of secrets
    era: Era | None = None
    revision: str | None = None
    offer: str | None = None  # the legacy revision to ask for; the server may answer with another
    secrets: dict[str, str] = {}  # each value that must not be shown, and its name

    @property
    def is_sandboxed(self) -> bool:
        command = command_of(self.target)
        return command is not None and (command.sandbox or command.is_confined)

    def in_sandbox(self) -> Server:
        """A copy that runs in a sandbox. mcprig must start its program."""
        if self.is_sandboxed:
            return self
        target = with_command(self.target, sandbox=True)
        return structs.replace(self, target=target, words=f"--sandbox {self.words}")
