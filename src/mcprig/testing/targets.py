"""From the Python API's ways of naming a server to one `Server`, through the command line's own code."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

from msgspec import structs

from mcprig.core.client_script import ElicitationMode
from mcprig.core.credentials import merged
from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.finding import Finding
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.limits import Limits
from mcprig.core.protocol import LEGACY, REVISIONS, Era
from mcprig.core.settings import RunSettings
from mcprig.core.steps import words_of
from mcprig.core.target import Server, ServerFlags, is_url
from mcprig.core.upstream import SpecUpstream, UpstreamSettings
from mcprig.planning.servers import name_server
from mcprig.planning.settings import settings_from
from mcprig.testing.upstream import UpstreamOption, upstream_entry
from mcprig.wire.objects.loading import REFERENCE

__tracebackhide__ = True  # pytest would show the arguments, which may be secrets
StrPath = str | os.PathLike[str]
Handler = Callable[[JsonObject], Any | Awaitable[Any]]


class ListeningServer(ABC):
    """A target that is already listening."""

    _secrets: dict[str, str]

    @property
    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    async def _crash(self) -> Finding | None:
        """Asked after a request has failed. A client knows only the URL, and cannot see the program exit."""


class ConnectOptions(TypedDict, total=False):
    """What `connect` and the pytest marker take besides the target."""

    env: Mapping[str, str]
    inherit_env: bool
    cwd: StrPath
    sandbox: bool
    upstream: UpstreamOption
    headers: Mapping[str, str]
    auth: str | Mapping[str, Any]
    transport: Literal["http", "sse"]
    proxy: str
    ca_cert: StrPath
    protocol: str
    timeout: float
    startup_timeout: float
    max_message_mb: int
    apps: bool
    strict: bool
    ignore: Sequence[str]
    roots: Sequence[StrPath] | Handler
    sampling: str | JsonObject | Handler
    elicitation: str | JsonObject | Handler
    elicitation_modes: Sequence[ElicitationMode]


_AUTH_KEYS = ("bearer", "client_id", "client_secret", "scopes", "token_url")


def server_for(target: Any, options: ConnectOptions) -> Server:
    require_known(options, list(ConnectOptions.__annotations__), "option")
    revision_for(protocol := options.get("protocol"))
    if options.get("transport") not in (None, "http", "sse"):
        raise UsageError(f"transport is http or sse, not {options['transport']!r}")
    for name in ("timeout", "startup_timeout", "max_message_mb"):
        require_positive(name, options.get(name))
    era = Era(protocol) if protocol in tuple(Era) else None
    server = name_server(flags_for(target, options))
    secrets = merged(server.secrets, target._secrets if isinstance(target, ListeningServer) else {})
    return structs.replace(server, era=era, revision=None if era else protocol, secrets=secrets)


def revision_for(protocol: str | None, name: str = "protocol") -> str | None:
    """For a run of specs or a check, which speaks one revision: an era stands for its latest."""
    revision = {"legacy": LEGACY[-1], "modern": REVISIONS[-1]}.get(protocol or "", protocol)
    if revision not in (None, *REVISIONS):
        raise UsageError(f"{name} is legacy, modern or one of {', '.join(REVISIONS)}, not {protocol!r}")
    return revision


def settings_for(options: ConnectOptions) -> RunSettings:
    limits = Limits(
        timeout=options.get("timeout"),
        startup_timeout=options.get("startup_timeout"),
        message_mb=options.get("max_message_mb", Limits().message_mb),
    )
    upstream = UpstreamSettings()
    if (given := options.get("upstream")) not in (None, False):
        entry = upstream_entry(given or True, Path(options.get("cwd", "")))
        upstream = UpstreamSettings(spec=SpecUpstream.of(entry))
    return settings_from(options, RunSettings(limits=limits, upstream=upstream))


def require_positive(name: str, value: object) -> None:
    if value is not None and not (isinstance(value, int | float) and value > 0):
        raise UsageError(f"{name} is a number above 0, not {value!r}")


def flags_for(target: Any, options: ConnectOptions) -> ServerFlags:
    given = options.get("auth", {})
    auth = {"bearer": given} if isinstance(given, str) else given
    require_known(auth, _AUTH_KEYS, "key of auth")
    bearer = {"Authorization": f"Bearer {auth['bearer']}"} if "bearer" in auth else {}
    scopes = auth.get("scopes", ())
    return ServerFlags(
        **_location(target),
        env=tuple(f"{name}={value}" for name, value in options.get("env", {}).items()),
        inherit_env=options.get("inherit_env", False),
        cwd=os.fspath(options["cwd"]) if "cwd" in options else None,
        sandbox=options.get("sandbox", False),
        header=tuple(f"{name}: {value}" for name, value in {**options.get("headers", {}), **bearer}.items()),
        client_id=auth.get("client_id"),
        client_secret=auth.get("client_secret"),
        scope=(scopes,) if isinstance(scopes, str) else tuple(scopes),
        token_url=auth.get("token_url"),
        transport=options.get("transport"),
        proxy=options.get("proxy"),
        ca_cert=os.fspath(options["ca_cert"]) if "ca_cert" in options else None,
    )


def has_a_folder(target: Any) -> bool:
    return bool(_location(target).keys() & {"command", "object"})


def is_command(target: Any) -> bool:
    return "command" in _location(target)


def _location(target: Any) -> dict[str, Any]:
    if isinstance(target, ServerFlags):  # from the bridge, where `python` is not the one that runs mcprig
        return {"command": target.command, "url": target.url, "ready": target.ready}
    if isinstance(target, ListeningServer):
        return {"url": target.url}
    if isinstance(target, str) and is_url(target):
        return {"url": target}
    if isinstance(target, str) and " " not in target and REFERENCE.fullmatch(target):
        return {"object": target}
    if not isinstance(target, str | os.PathLike | list | tuple):
        return {"instance": target}
    command = command_from([target] if isinstance(target, os.PathLike) else target)
    if command[:1] == ("python",):  # the one that the tests run in, whether or not its environment is active
        return {"command": (sys.executable, *command[1:])}
    return {"command": (sys.executable, *command) if command and command[0].endswith(".py") else command}


def command_from(given: str | Sequence[Any]) -> tuple[str, ...]:
    try:
        return words_of(given) if isinstance(given, str) else tuple(map(str, given))
    except ValueError:
        raise UsageError("the command has an unclosed quote. A list of words needs no quoting.") from None


def require_known(given: Mapping[str, Any], known: Sequence[str], noun: str) -> None:
    for name in given:
        if name not in known:
            hint = did_you_mean(name, known) or f" They are: {', '.join(known)}."
            raise UsageError(f"there is no {noun} {name!r}.{hint}")
