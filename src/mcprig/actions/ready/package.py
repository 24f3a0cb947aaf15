"""The package and its server.json: built, installed, started and held against their requirements."""

from msgspec import Struct

from mcprig.actions.check import CheckOptions
from mcprig.actions.ready.packaged_server import command_to_repeat, given_variables
from mcprig.actions.ready.request import ReadyRequest
from mcprig.actions.ready.run import ReadyRun
from mcprig.actions.ready.trial_install import TrialInstall
from mcprig.core.checklist import Destination
from mcprig.core.errors import UsageError
from mcprig.core.packages import Ecosystem
from mcprig.core.server_json import JsonPlace, ListedPackage, ServerJson
from mcprig.core.target import Command
from mcprig.packaging.server_json import listed_sources, read_server_json
from mcprig.packaging.source import PackageSource, package_in
from mcprig.requirements.checked import CheckedServer
from mcprig.requirements.package import PACKAGE
from mcprig.requirements.package.evidence import PackageEvidence
from mcprig.requirements.registry import MCP_REGISTRY
from mcprig.requirements.registry.evidence import RegistryEvidence
from mcprig.sandbox.permit import permitting, require_permitted


class _Projects(Struct):
    listing: ServerJson | None = None
    listed: dict[JsonPlace, PackageSource] = {}
    main: PackageSource | None = None  # whose server gets the whole check

    def all(self) -> list[PackageSource]:
        sources = filter(None, [self.main, *self.listed.values()])
        return list({(each.ecosystem, each.folder): each for each in sources}.values())

    def entries_of(self, source: PackageSource) -> list[ListedPackage]:
        """Those over stdio come first."""
        entries = self.listing.packages if self.listing else []
        own = (each for each in entries if self.listed.get(each.place) == source)
        return sorted(own, key=lambda each: each.transport.get("type") != "stdio")


def require_package(request: ReadyRequest) -> None:
    """Raises `UsageError` for what can be seen to be wrong before anything is built."""
    env = given_variables(request.launch)
    for source in _projects_of(request).all():
        # Whoever may run the package manager may run the project's scripts, and so its program.
        require_permitted(Command(argv=("npm" if source.ecosystem is Ecosystem.NPM else "uv",), env=env))


def _projects_of(request: ReadyRequest) -> _Projects:
    projects = _Projects()
    if Destination.REGISTRY in request.targets:
        if request.server_json is None:
            problem = "it has no server.json. `mcp-publisher init` writes one, or name the file."
            raise UsageError(problem, str(request.folder.resolve()))
        projects.listing = read_server_json(request.server_json)
        projects.listed = listed_sources(projects.listing, request.folder)
    if Destination.PACKAGE in request.targets or (request.directories and request.server is None):
        # A monorepo's server.json is often at its root, and says which of its packages is the server.
        listed = sorted(projects.listed.values(), key=lambda each: each.folder != request.folder.resolve())
        projects.main = listed[0] if listed else package_in(request.folder)
    return projects


async def examine_package(
    ready: ReadyRun, request: ReadyRequest, options: CheckOptions
) -> CheckedServer | None:
    """Grades the package and the registry, if they are targets. Returns the packaged server's check."""
    projects, again = _projects_of(request), command_to_repeat(request)
    starts: list[PackageEvidence] = []
    by_place: dict[JsonPlace, PackageEvidence] = {}
    for source in projects.all():
        entries = projects.entries_of(source)
        with permitting(None):
            own = await TrialInstall(ready, request, source, again).run(
                entries, options if source == projects.main else None
            )
        starts += own
        by_place |= {entry.place: evidence for entry, evidence in zip(entries, own, strict=False)}
    # If there is no server for a directory, the package's checklist says why.
    if projects.main and (Destination.PACKAGE in request.targets or not starts[0].has_opened):
        starts[0].is_graded = True
        ready.grade(PACKAGE, starts[0], starts[0].subject, again)
    if projects.listing:
        evidence = RegistryEvidence(projects.listing, by_place, list(given_variables(request.launch)))
        ready.grade(MCP_REGISTRY, evidence, evidence.subject, again)
    return starts[0].checked if projects.main else None
