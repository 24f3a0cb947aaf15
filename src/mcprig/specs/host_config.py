"""Reads one server from an MCP host's own config file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, compact
from mcprig.core.target import Command, Endpoint, Target, TransportKind
from mcprig.core.text import some_of
from mcprig.specs.files import read_env_file, read_json, read_toml, user_path
from mcprig.specs.host_variables import VariableExpander, VariableSyntax

_HOST_FOLDERS = (".vscode", ".cursor", ".gemini", ".zed", ".codex", ".claude-plugin")
_PROJECT_FILES = (".mcp.json", "opencode.json", "opencode.jsonc")
_URL_FIELDS = ("httpUrl", "serverUrl", "url")


class HostConfigServer(Struct):
    name: str
    target: Target
    variables: list[tuple[str, str]]  # the names and values that were expanded in the entry


def read_host_config(path: Path, name: str | None, inputs: Mapping[str, str]) -> HostConfigServer:
    document = as_object(read_toml(path) if path.suffix == ".toml" else read_json(path))
    key, entries = _entries_in(document, path)
    name = _choose(entries, name, path)
    folder = path.absolute().parent
    workspace = folder.parent if folder.name in _HOST_FOLDERS else folder
    if workspace == Path.home():  # a user-wide file serves whichever project is open
        workspace = Path.cwd()
    declared = map(as_object, as_list(document.get("inputs") or as_object(document.get("mcp")).get("inputs")))
    passwords = [as_text(each.get("id")) for each in declared if each.get("password")]
    variables = VariableExpander(_syntax_of(path, key), path, workspace, inputs, passwords)
    # A project's file is written for a host that runs in the project.
    is_project_file = folder.name in _HOST_FOLDERS or path.name in _PROJECT_FILES
    entry = _ConfigEntry(name, entries[name], path, workspace, variables)
    return HostConfigServer(name, entry.target(is_project_file), variables.used)


def _entries_in(document: JsonObject, path: Path) -> tuple[str, dict[str, JsonObject]]:
    """The key `mcp` may hold opencode's servers, VS Code's older settings, or Gemini's options."""
    local = as_object(as_object(document.get("projects")).get(str(Path.cwd()))).get("mcpServers")
    sections = {
        "mcpServers": as_object(document.get("mcpServers")) | as_object(local),
        "servers": document.get("servers") or as_object(document.get("mcp")).get("servers"),
        "mcp_servers": document.get("mcp_servers"),
        "context_servers": document.get("context_servers"),
        "mcp": document.get("mcp"),
        "plugin": document if path.name == ".mcp.json" else None,  # Claude Code's plugins need no key
    }
    for key, section in sections.items():
        entries = {
            name: entry for name, entry in as_object(section).items() if isinstance(entry, dict) and entry
        }
        if entries:
            return key, entries
    raise UsageError(
        "it names no server under mcpServers, servers, mcp_servers, context_servers or mcp", str(path)
    )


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


def _syntax_of(path: Path, key: str) -> VariableSyntax:
    if key in ("mcp_servers", "context_servers") or path.name == "claude_desktop_config.json":
        return VariableSyntax.NONE
    if key == "mcp":
        return VariableSyntax.OPENCODE
    is_gemini = key == "mcpServers" and path.name == "settings.json"
    return VariableSyntax.SHELL if is_gemini else VariableSyntax.BRACED


class _ConfigEntry:
    def __init__(
        self, name: str, fields: JsonObject, path: Path, workspace: Path, variables: VariableExpander
    ) -> None:
        self._name = name
        self._fields = fields
        self._path = path
        self._workspace = workspace
        self._variables = variables

    def target(self, is_project_file: bool) -> Target:
        url = next((field for field in _URL_FIELDS if self._fields.get(field)), None)
        if url and self._fields.get("command"):
            raise self._error("has both a command and a URL")
        if url:
            return self._endpoint(url)
        if not self._fields.get("command"):
            raise self._error("has neither a command nor a URL, so only its host can start it")
        return self._command(is_project_file)

    def _command(self, is_project_file: bool) -> Command:
        if isinstance(nested := self._fields["command"], dict):  # older Zed
            self._fields = self._fields | nested | {"command": nested.get("path")}
        fields, command = self._fields, self._fields["command"]
        arguments = [*(command if isinstance(command, list) else [command]), *self._field("args", list)]
        env = {}
        if fields.get("envFile"):
            env = read_env_file(self._workspace / self._text(fields["envFile"], "envFile"))
        for inherited in self._field("env_vars", list):
            name = as_text(as_object(inherited).get("name") or inherited)
            env[name] = self._variables.environment(name)
        env |= self._mapping("env") | self._mapping("environment")
        cwd = self._workspace if is_project_file else None
        if fields.get("cwd"):
            cwd = self._workspace / user_path(self._text(fields["cwd"], "cwd"))
        argv = tuple(self._text(argument, "command or args") for argument in arguments)
        return Command(argv=argv, env=env, cwd=str(cwd) if cwd else None)

    def _endpoint(self, field: str) -> Endpoint:
        fields, variables = self._fields, self._variables
        url = self._text(fields[field], field)
        if not url.lower().startswith(("http://", "https://")):
            raise self._error("has a URL that is not http or https, which mcprig does not speak")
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
        return self._variables.expand(value) if isinstance(value, str) else compact(value)

    def _error(self, problem: str) -> UsageError:
        return UsageError(f"the server {self._name!r} {problem}", str(self._path))
