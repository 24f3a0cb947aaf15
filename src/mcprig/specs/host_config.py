"""Reads one server from an MCP host's own config file."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, compact, objects_in
from mcprig.core.target import Command, Endpoint, Target, TransportKind, is_url
from mcprig.core.text import some_of
from mcprig.specs.files import read_env_file, read_json, read_toml, user_path
from mcprig.specs.host_variables import VariableExpander
from mcprig.specs.hosts import ConfigFile, HostKind, key_to_read

_URL_FIELDS = ("httpUrl", "serverUrl", "url")


class HostConfigServer(Struct):
    name: str
    target: Target
    variables: list[tuple[str, str]]  # the names and values that were expanded in the entry


def read_host_config(
    path: Path, name: str | None, inputs: Mapping[str, str], given: Mapping[str, str] = {}
) -> HostConfigServer:
    """`given` has the variables that the user set for the server."""
    document = as_object(read_toml(path) if path.suffix == ".toml" else read_json(path))
    key, entries = entries_in(document, path)
    name = _choose(entries, name, path)
    config = ConfigFile(path, document, key)
    declared = objects_in(document.get("inputs") or as_object(document.get("mcp")).get("inputs"))
    passwords = [as_text(each.get("id")) for each in declared if each.get("password")]
    options = as_object(document.get("userConfig"))
    passwords += (option for option, fields in options.items() if as_object(fields).get("sensitive"))
    variables = VariableExpander(config, inputs, passwords, given)
    from_host = dict(variables.set_by_host)
    if config.host is HostKind.GEMINI_EXTENSION:
        settings = (as_text(each.get("envVar")) for each in objects_in(document.get("settings")))
        from_host |= {each: variables.environment(each) for each in settings if variables.lookup(each)}
    entry = _ConfigEntry(name, entries[name], config, variables)
    return HostConfigServer(name, entry.target(from_host), variables.used)


def entries_in(document: JsonObject, path: Path) -> tuple[str, dict[str, JsonObject]]:
    """The key `mcp` may hold opencode's servers, VS Code's older settings, or Gemini's options."""
    if path.name == "plugin.json" and isinstance(file := document.get("mcpServers"), str):
        linked = as_object(read_json(ConfigFile(path, document, "").root / user_path(file)))
        document = {"mcpServers": linked.get("mcpServers", linked)}
    mcp = as_object(document.get("mcp"))
    own = (entry for name, entry in as_object(document.get("projects")).items() if Path(name) == Path.cwd())
    local = next(filter(None, (as_object(entry).get("mcpServers") for entry in own)), None)
    sections = {
        "mcpServers": as_object(document.get("mcpServers")) | as_object(local),
        "servers": document.get("servers") or mcp.get("servers"),
        "mcp_servers": document.get("mcp_servers"),
        "context_servers": document.get("context_servers"),
        "mcp": None if "servers" in mcp else mcp,
        "": document if path.name in (".mcp.json", "mcp.json") else None,  # a plugin needs no key
    }
    found = {}
    for key, section in sections.items():
        entries = {
            name: entry for name, entry in as_object(section).items() if isinstance(entry, dict) and entry
        }
        if entries:
            found[key] = entries
    if not found:
        raise UsageError(
            "it names no server under mcpServers, servers, mcp_servers, context_servers or mcp", str(path)
        )
    key = key_to_read(path, list(found))
    return key, found[key]


def _choose(entries: dict[str, JsonObject], name: str | None, path: Path) -> str:
    enabled = [
        key
        for key, entry in entries.items()
        if entry.get("enabled") is not False and not entry.get("disabled")
    ]
    choices = some_of(enabled, 20) or "none that is enabled"
    if name is None:
        if len(enabled) != 1:
            raise UsageError(f"choose a server with --server. It has: {choices}", str(path))
        return enabled[0]
    if name not in entries:
        raise UsageError(
            f"it has no server {name!r}.{did_you_mean(name, enabled)} It has: {choices}", str(path)
        )
    if name not in enabled:
        raise UsageError(f"the server {name!r} is disabled", str(path))
    return name


class _ConfigEntry:
    def __init__(
        self, name: str, fields: JsonObject, config: ConfigFile, variables: VariableExpander
    ) -> None:
        self._name = name
        self._fields = fields
        self._config = config
        self._variables = variables

    def target(self, from_host: dict[str, str]) -> Target:
        url = next((field for field in _URL_FIELDS if self._fields.get(field)), None)
        if url and self._fields.get("command"):
            raise self._error("has both a command and a URL")
        if url:
            return self._endpoint(url)
        if not self._fields.get("command"):
            raise self._error("has neither a command nor a URL, so only its host can start it")
        return self._command(from_host)

    def _command(self, from_host: dict[str, str]) -> Command:
        if self._config.host is HostKind.CLAUDE_CODE and not isinstance(self._fields["command"], str):
            raise self._error('has a command that is not text, so Claude Code skips it. Use "args" too')
        if isinstance(nested := self._fields["command"], dict):  # older Zed
            self._fields = self._fields | nested | {"command": nested.get("path")}
        fields, command = self._fields, self._fields["command"]
        arguments = [*(command if isinstance(command, list) else [command]), *self._field("args", list)]
        env, workspace = dict(from_host), self._config.workspace
        if fields.get("envFile"):
            env |= read_env_file(workspace / user_path(self._text(fields["envFile"], "envFile")))
        for inherited in self._field("env_vars", list):
            name = as_text(as_object(inherited).get("name") or inherited)
            env[name] = self._variables.environment(name)
        own = self._mapping("env") | self._mapping("environment")
        cwd = workspace if self._config.starts_in_workspace else None
        if fields.get("cwd"):
            cwd = workspace / user_path(self._text(fields["cwd"], "cwd"))
        argv = tuple(self._text(argument, "command or args") for argument in arguments)
        if self._config.host is HostKind.VS_CODE:
            argv = tuple(re.sub(r"^~(?=$|[/\\])", lambda _: str(Path.home()), word) for word in argv)
            if "PATH" in own and (search_path := env.get("PATH", os.environ.get("PATH"))):
                own["PATH"] = search_path + os.pathsep + own["PATH"]
        return Command(argv=argv, env=env | own, cwd=str(cwd) if cwd else None)

    def _endpoint(self, field: str) -> Endpoint:
        fields, variables = self._fields, self._variables
        url = self._text(fields[field], field)
        if not is_url(url):
            raise self._error("has a URL that is not http or https, which mcprig does not speak")
        if self._config.host is HostKind.CLAUDE_CODE and not fields.get("type"):
            raise self._error('has a URL and no type, so Claude Code skips it. Add "type": "http", or "sse"')
        headers = self._mapping("headers") | self._mapping("http_headers")
        headers |= {
            name: variables.environment(source) for name, source in self._mapping("env_http_headers").items()
        }
        token_variable = as_text(fields.get("bearer_token_env_var"))
        return Endpoint(
            url=url,
            headers=headers,
            bearer=variables.environment(token_variable) if token_variable else None,
            transport=TransportKind.SSE if fields.get("type") == "sse" else None,
        )

    def _field(self, name: str, kind: type) -> Any:
        value = self._fields.get(name)
        if value is not None and not isinstance(value, kind):
            raise self._error(f"has {name} that is not {'a list' if kind is list else 'an object'}")
        return value or kind()

    def _mapping(self, field: str) -> dict[str, str]:
        return {
            name: self._text(value, field)
            for name, value in self._field(field, dict).items()
            if value is not None
        }

    def _text(self, value: Any, field: str) -> str:
        if not isinstance(value, str | int | float):
            raise self._error(f"has a value in {field} that is not text")
        if self._config.host is HostKind.CLAUDE_CODE and not isinstance(value, str):
            raise self._error(f"has a value in {field} without quotes, so Claude Code skips it. Add them")
        return self._variables.expand(value) if isinstance(value, str) else compact(value)

    def _error(self, problem: str) -> UsageError:
        return UsageError(f"the server {self._name!r} {problem}", str(self._config.path))
