"""Names a run's servers after the specs that define them, and finds them in a baseline."""

from contextlib import suppress
from pathlib import Path

from msgspec import structs

from mcprig.core.credentials import merged
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import compact
from mcprig.core.settings import BaselineEntry
from mcprig.core.target import Server
from mcprig.specs.discover import read_spec
from mcprig.specs.spec import Spec


class ServerNames:
    """Files that define the same server share its name, and so its coverage and its accepted findings."""

    def __init__(self) -> None:
        self.servers: dict[str, Server] = {}
        self._by_definition: dict[str, str] = {}

    @property
    def all(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._by_definition.values()))

    def add(self, spec: Spec, in_spec: str, server: Server, secrets: dict[str, str]) -> str:
        same = (
            name
            for name, known in self.servers.items()
            if structs.replace(known, secrets=server.secrets) == server
        )
        name = next(same, _name_of(spec, in_spec))
        known = self.servers.get(name, server)
        self.servers[name] = structs.replace(known, secrets=merged(server.secrets, known.secrets, secrets))
        self._by_definition[_definition(spec, in_spec)] = name
        return name

    def add_unused(self, spec: Spec) -> None:
        """The servers of a file with no selected test. They are not resolved, so they need no variable."""
        for in_spec in spec.servers:
            self._by_definition.setdefault(_definition(spec, in_spec), _name_of(spec, in_spec))

    def in_own_names(
        self, baseline: frozenset[BaselineEntry], specs: dict[str, Spec]
    ) -> frozenset[BaselineEntry]:
        """Keeps each entry only for the server that had the finding."""
        own = {other: self._matching(other, specs) for other in {entry[3] for entry in baseline}}
        return frozenset((*entry[:3], name) for entry in baseline for name in own[entry[3]])

    def _matching(self, other: str | None, specs: dict[str, Spec]) -> set[str | None]:
        if other is None:
            return {None}
        file, _, only = (other, "", "") if other in specs else other.partition("#")
        with suppress(UsageError):
            if spec := specs.get(file) or (read_spec(Path(file)) if Path(file).is_file() else None):
                names = [only] if only in spec.servers else [] if only else list(spec.servers) or [""]
                definitions = self._by_definition.keys() & {_definition(spec, name) for name in names}
                return {self._by_definition[each] for each in definitions}
        return {*self.all} if len(self.all) == 1 else set()  # among several, it could be any one's


def _name_of(spec: Spec, in_spec: str) -> str:
    return f"{spec.suite.file}#{in_spec}" if len(spec.servers) > 1 else spec.suite.file


def _definition(spec: Spec, in_spec: str) -> str:
    """Equal for two entries that start or reach the same server, whatever their variables hold."""
    if (named := spec.servers.get(in_spec)) is None:
        return ""  # the command line names it
    entry = named.entry
    is_started = entry.command or entry.object or entry.config
    folder = str((spec.source.path.parent / (entry.cwd or "")).resolve()) if is_started else None
    return compact(structs.replace(entry, cwd=folder))
