"""The package and its server.json: built, installed, started and held against their requirements."""

from mcprig.actions.check import CheckOptions
from mcprig.actions.ready.packaged_server import Invocation, command_to_repeat, given_variables
from mcprig.actions.ready.request import ReadyRequest
from mcprig.actions.ready.run import ReadyRun
from mcprig.actions.ready.trial_install import TrialInstall
from mcprig.core.checklist import Destination
from mcprig.core.errors import UsageError
from mcprig.core.packages import Ecosystem
from mcprig.core.target import Command, command_of
from mcprig.core.text import some_of
from mcprig.packaging.source import PackageSource, has_program, is_private, read_manifest, sources_in
from mcprig.requirements.checked import CheckedServer
from mcprig.requirements.package import PACKAGE
from mcprig.sandbox.permit import permitting, require_permitted


def require_package(request: ReadyRequest) -> None:
    """Raises `UsageError` for what can be seen to be wrong before anything is built."""
    _source_of(request)


def _source_of(request: ReadyRequest) -> PackageSource:
    folder = request.folder.resolve()
    if not (sources := sources_in(folder)):
        problem = "it has no package: no package.json, no pyproject.toml with a project, and no setup.py"
        raise UsageError(f"{problem}. Name a project's folder, or a server.", str(folder))
    source = sources[0]
    is_root = source.workspace == folder and source.siblings
    if (
        is_root
        and not has_program(source)
        and (is_private(source.ecosystem, source.manifest) or not source.name)
    ):
        members = [
            str(member.relative_to(folder))
            for member in source.siblings.values()
            if not is_private(source.ecosystem, read_manifest(source.ecosystem, member))
        ]
        problem = "it is the root of a workspace, and no package itself"
        raise UsageError(
            f"{problem}. Name one of its packages: {some_of(members, 8) or 'none is public'}", str(folder)
        )
    given = command_of(given_variables(request.launch).target)
    assert given is not None
    # Whoever may run the package manager may run the project's scripts, and so its program.
    require_permitted(Command(argv=("npm" if source.ecosystem is Ecosystem.NPM else "uv",), env=given.env))
    return source


async def examine_package(
    ready: ReadyRun, request: ReadyRequest, options: CheckOptions
) -> CheckedServer | None:
    """Grades the package and the registry, if they are targets. Returns the packaged server's check."""
    source = _source_of(request)
    with permitting(None):
        evidence = await TrialInstall(ready, request, source, Invocation(arguments=request.arguments)).run(
            options
        )
    again = command_to_repeat(request)
    # If there is no server for another target, the package's checklist says why.
    if Destination.PACKAGE in request.targets or not (evidence.checked and evidence.checked.identity):
        ready.grade(PACKAGE, evidence, evidence.subject, again)
    return evidence.checked
