"""The servers that a project's own files name: its specs, and its hosts' config files."""

import os
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, structs

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import as_object, as_words
from mcprig.core.target import ServerFlags
from mcprig.core.upstream import UpstreamMode
from mcprig.planning.spec_flag import NamedSpec
from mcprig.planning.spec_servers import flags_of, require_variables
from mcprig.planning.upstreams import made_up_variables
from mcprig.specs.discover import parse_spec
from mcprig.specs.files import read_json, read_toml
from mcprig.specs.host_config import _entries_in, read_host_config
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
            for name, fields in _entries_in(document, path)[1].items():
                if fields.get("enabled") is not False and not fields.get("disabled"):
                    yield ProjectServer("config", path.as_posix(), name)


def config_flags(file: str, server: str | None, variables: Mapping[str, str]) -> ServerFlags:
    """The server is given only those of `variables` that its entry refers to."""
    used = dict(read_host_config(Path(file), server, {}, variables).variables)
    env = tuple(f"{name}={value}" for name, value in variables.items() if name in used)
    return ServerFlags(config=file, server=server, env=env)


class SpecWithVariables(NamedSpec):
    """As `--spec`, with `variables` laid over the environment's."""

    def __init__(
        self, file: str, server: str | None, mode: UpstreamMode | None, variables: Mapping[str, str]
    ) -> None:
        self._spec = spec = parse_spec(SpecSource(Path(file)), needs_tests=False)
        self._file, self._server, given = file, server, {**os.environ, **variables}
        self._made_up = made_up_variables(spec.suite.upstream, mode or UpstreamMode.REPLAY, given)
        self._known = given | self._made_up
        require_variables(spec, spec.variables, self._known)

    def server_flags(self, given: ServerFlags) -> ServerFlags:
        words = shlex.join(["--spec", self._file, *(("--server", self._server) if self._server else ())])
        flags, _ = flags_of(self._spec, self._named(), given.sandbox, self._known)
        return structs.replace(flags, spec=words, beside_spec=given)
