"""`--spec`: a spec's server, services, upstream, client and tools, for any command that takes a server."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from msgspec import structs

from mcprig.core.errors import Unavailable, UsageError, did_you_mean
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server, ServerFlags
from mcprig.core.templates import ENV, fill
from mcprig.core.upstream import UpstreamMode
from mcprig.engine.failures import StepFailure
from mcprig.engine.spec.services import Services
from mcprig.planning.spec_servers import flags_of, in_place_of, require_variables
from mcprig.planning.upstreams import made_up_variables
from mcprig.specs.discover import parse_spec
from mcprig.specs.files import user_path
from mcprig.specs.source import SpecSource
from mcprig.specs.spec import Spec, SpecServer
from mcprig.system import shell
from mcprig.system.variables import over_environment


class NamedSpec:
    def __init__(
        self,
        file: str,
        server: str | None,
        mode: UpstreamMode | None,
        variables: Mapping[str, str] = {},
        parsed: Spec | None = None,
    ) -> None:
        """`variables` are laid over the environment's."""
        self.spec = spec = parsed or parse_spec(SpecSource(user_path(file)), needs_tests=False)
        self._file, self._server = file, server
        own, given = spec.suite.upstream, over_environment(variables)
        self._made_up = made_up_variables(own, mode or UpstreamMode.REPLAY, given)
        self._known = given | self._made_up
        require_variables(spec, spec.variables, self._known)

    def server_flags(self, given: ServerFlags) -> ServerFlags:
        """A server on the command line replaces the spec's. Other flags are laid over the spec's."""
        words = shell.join(["--spec", self._file, *(("--server", self._server) if self._server else ())])
        if given.names_a_server:
            return structs.replace(given, sandbox=given.sandbox or self.spec.is_sandboxed, spec=words)
        flags, _ = flags_of(self.spec, self._named(), given.sandbox, self._known)
        own = {name: value for name, value in structs.asdict(given).items() if value and name != "server"}
        own |= {
            name: getattr(flags, name) + own[name]
            for name in ("env", "env_file", "header", "input")
            if name in own
        }
        return structs.replace(flags, **own, spec=words, beside_spec=structs.replace(given, server=None))

    def in_place_of_own(self, server: Server) -> Server:
        return in_place_of(self.spec, server)

    def settings(self, given: RunSettings) -> RunSettings:
        spec = self.spec
        protocol = self._named().entry.protocol if len(spec.servers) == 1 or self._server else None
        upstream = spec.suite.upstream
        if upstream:
            upstream = structs.replace(
                upstream, entry=fill(upstream.entry, self._value_of), made_up=self._made_up
            )
        return structs.replace(
            given.over(spec.tools),
            protocol=given.protocol or (protocol if protocol and protocol[0].isdigit() else None),
            limits=structs.replace(given.limits, timeout=given.limits.timeout or spec.suite.timeout),
            client=fill(spec.script, self._value_of),
            upstream=structs.replace(given.upstream, spec=given.upstream.over(upstream)),
        )

    @property
    def has_services(self) -> bool:
        return bool(self.spec.suite.services)

    @asynccontextmanager
    async def running_services(self) -> AsyncIterator[None]:
        services = Services(self.spec.source.path.parent)
        try:
            for index, service in enumerate(self.spec.suite.services):
                try:
                    await services.start(fill(service, self._value_of))
                except StepFailure as failure:
                    line = self.spec.source.lines.of(("services", index))
                    raise Unavailable(f"{failure}. {failure.findings[0].fix}", self._file, line) from None
            yield
        finally:
            await services.stop()

    def _value_of(self, name: str) -> str:
        return self._known.get(name.removeprefix(ENV), "*")  # no step has saved a value, so any will do

    def _named(self) -> SpecServer:
        servers, name = self.spec.servers, self._server
        if not servers:
            raise UsageError("it has no `server`. Add one, or name one on the command line.", self._file)
        if name is None and len(servers) > 1:
            raise UsageError(
                f"it has several servers. Name one with --server: {', '.join(servers)}", self._file
            )
        if name is not None and name not in servers:
            hint = did_you_mean(name, servers) or f" It has: {', '.join(servers)}."
            raise UsageError(f"it has no server {name!r}.{hint}", self._file)
        return servers[name] if name else next(iter(servers.values()))
