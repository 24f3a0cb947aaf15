"""The servers that a project's own files name: its specs, and its hosts' config files."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import as_object, as_words
from mcprig.core.target import ServerFlags
from mcprig.specs.discover import parse_spec
from mcprig.specs.files import read_json, read_toml
from mcprig.specs.host_config import entries_in, read_host_config
from mcprig.specs.source import SpecSource

_CONFIG_FILES = (
    *(".mcp.json", "mcp.json", ".vscode/mcp.json", ".cursor/mcp.json", ".gemini/settings.json"),
    *(".zed/settings.json", ".codex/config.toml", "opencode.json", "opencode.jsonc"),
)


class ProjectServer(Struct, frozen=True):
    how: str  # spec or config
    file: str
    name: str  # in that file. Empty for a spec's only server
    label: str = ""  # as the file has it, with its variables not filled in


def project_servers(specs: Iterable[str]) -> Iterator[ProjectServer]:
    """A file that cannot be read is left out: its own page, or connecting to it, says why."""
    for file in specs:
        with suppress(UsageError):
            servers = parse_spec(SpecSource(Path(file)), needs_tests=False).servers
            for name, server in servers.items():
                entry = server.entry
                command = entry.command if isinstance(entry.command, list) else [entry.command or ""]
                given = " ".join(map(as_words, (*command, *entry.args))).split()
                words = [word for word in given if not word.startswith("-")][:2]  # a program and its script
                label = " ".join(Path(word).name for word in words) or entry.object or entry.config or "a URL"
                yield ProjectServer("spec", file, name if len(servers) > 1 else "", label)
    for path in filter(Path.is_file, map(Path, _CONFIG_FILES)):
        with suppress(UsageError):
            document = as_object(read_toml(path) if path.suffix == ".toml" else read_json(path))
            for name, fields in entries_in(document, path)[1].items():
                if fields.get("enabled") is not False and not fields.get("disabled"):
                    yield ProjectServer("config", path.as_posix(), name)


def config_flags(file: str, server: str | None, variables: Mapping[str, str]) -> ServerFlags:
    """The server is given only those of `variables` that its entry refers to."""
    used = dict(read_host_config(Path(file), server, {}, variables).variables)
    env = tuple(f"{name}={value}" for name, value in variables.items() if name in used)
    return ServerFlags(config=file, server=server, env=env)
