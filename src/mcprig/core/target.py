"""How to reach a server."""

import re
from enum import StrEnum
from ipaddress import ip_address
from urllib.parse import urlsplit

from msgspec import Struct

from mcprig.core.protocol import Era

# Programs that may fetch a package or an image before the server itself starts.
_LAUNCHERS = frozenset(
    {"npx", "npm", "pnpm", "pnpx", "yarn", "bunx", "deno", "uv", "uvx", "pipx", "docker", "podman", "go"}
    | {"cargo", "dnx", "jbang"}
)


class TransportKind(StrEnum):
    STDIO = "stdio"
    HTTP = "http"
    SSE = "sse"


class Command(Struct, frozen=True, kw_only=True, tag="command"):
    argv: tuple[str, ...]
    env: dict[str, str] = {}
    cwd: str | None = None
    inherit_env: bool = False

    @property
    def is_launcher(self) -> bool:
        wrapped = [word.lower() for word in self.argv[:2]] == ["cmd", "/c"]
        program = self.argv[2] if wrapped and len(self.argv) > 2 else self.argv[0]
        return re.split(r"[/\\]", program)[-1].lower().removesuffix(".cmd").removesuffix(".exe") in _LAUNCHERS


class Endpoint(Struct, frozen=True, kw_only=True, tag="endpoint"):
    url: str
    headers: dict[str, str] = {}
    bearer: str | None = None
    transport: TransportKind | None = None  # None: Streamable HTTP, else HTTP+SSE
    proxy: str | None = None
    ca_file: str | None = None

    @property
    def is_loopback(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return ip_address(host).is_loopback
        except ValueError:
            return host == "localhost" or host.endswith(".localhost")


Target = Command | Endpoint


class Naming(Struct, frozen=True, kw_only=True):
    """How the user named a server. Fields are named after their flags."""

    command: tuple[str, ...] = ()
    url: str | None = None
    config: str | None = None
    server: str | None = None
    input: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    env_file: tuple[str, ...] = ()
    cwd: str | None = None
    inherit_env: bool = False
    header: tuple[str, ...] = ()
    bearer_env: str | None = None
    transport: str | None = None
    proxy: str | None = None
    ca_cert: str | None = None


class Server(Struct, frozen=True, kw_only=True):
    """A target as the user named it."""

    target: Target
    label: str
    words: str  # shell words that name it again, with references in place of secrets
    era: Era | None = None
    revision: str | None = None
    offer: str | None = None  # a legacy revision to ask for, where any answer will do
    secrets: dict[str, str] = {}  # each value that must not be shown, and its name
