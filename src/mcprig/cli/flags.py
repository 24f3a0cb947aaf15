"""Turns the values of the shared flags into servers and settings."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, cast

import click

from mcprig.cli.options import SERVER_COMMAND
from mcprig.core.errors import UsageError
from mcprig.core.http_messages import Fault
from mcprig.core.limits import LIMIT_FLAGS, Limits
from mcprig.core.policy import ToolMode, ToolPolicy
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server, ServerFlags, is_url
from mcprig.core.upstream import UpstreamMode, UpstreamSettings

if TYPE_CHECKING:
    from mcprig.planning.spec_flag import NamedSpec

Flags = dict[str, Any]


def server_from(flags: Flags, words: tuple[str, ...], must_exist: bool = True) -> Server:
    from mcprig.planning.servers import name_server

    return name_server(server_flags_from(flags, words), must_exist=must_exist)


def optional_server_from(flags: Flags, words: tuple[str, ...], must_exist: bool = True) -> Server | None:
    server_flags = server_flags_from(flags, words)
    if server_flags.names_a_server:
        return server_from(flags, words, must_exist)
    for field in ServerFlags.__struct_fields__:
        if getattr(server_flags, field) and field != "sandbox":
            flag = "--" + field.replace("_", "-")
            raise UsageError(
                f"{flag} goes with a server on the command line. A spec's own has it under `server`."
            )
    return None


def server_flags_from(flags: Flags, words: tuple[str, ...]) -> ServerFlags:
    """`words` are the arguments that the command has no other use for: at most the server's URL."""
    for word in words:
        if not is_url(word):
            raise UsageError(
                f"unexpected argument {word.partition('=')[0]!r}. A server's command goes after --, "
                "and its URL starts with http:// or https://."
            )
    if len(words) > 1:
        raise UsageError("name only one server: there are several URLs")
    named = {field: flags[field] for field in ServerFlags.__struct_fields__ if field in flags}
    command, spec = click.get_current_context().meta[SERVER_COMMAND], named.pop("spec", None)
    given = ServerFlags(command=command, url=next(iter(words), None), **named)
    return cast("NamedSpec", spec).server_flags(given) if spec else given


def split_commas(values: str | Iterable[str] | None) -> tuple[str, ...]:
    """Returns a flag's values, whether it was repeated or they were joined by commas."""
    joined = values if isinstance(values, str) else ",".join(values or ())
    return tuple(filter(None, map(str.strip, joined.split(","))))


def settings_from_flags(flags: Flags) -> RunSettings:
    """A flag that the command does not have keeps its default."""
    from mcprig.planning.settings import settings_from

    tools = ToolPolicy(
        mode=ToolMode(flags["tools"]) if flags.get("tools") else None,
        allow=flags.get("allow_tool", ()),
        deny=flags.get("deny_tool", ()),
        rate=flags.get("rate"),
    )
    base = RunSettings(
        protocol=flags.get("protocol"),
        limits=Limits(**{field: flags[field] for field in LIMIT_FLAGS}),
        tools=tools,
        min_coverage=flags.get("min_coverage"),
        trace=flags.get("trace", False),
        upstream=UpstreamSettings(
            mode=UpstreamMode(flags["upstream"]) if flags.get("upstream") else None,
            openapi=flags.get("openapi"),
            fault=Fault(flags["fault"]) if flags.get("fault") else None,
            fault_after=flags.get("fault_after") or 0,
            max_requests=flags.get("max_requests", UpstreamSettings().max_requests),
        ),
    )
    settings = settings_from(flags, base)
    return cast("NamedSpec", flags["spec"]).settings(settings) if flags.get("spec") else settings
