"""The package and its server.json: built, installed, started and held against their requirements."""

from mcprig.actions.check import CheckOptions
from mcprig.actions.ready.request import ReadyRequest
from mcprig.actions.ready.run import ReadyRun
from mcprig.requirements.checked import CheckedServer


def require_package(request: ReadyRequest) -> None:
    """Raises `UsageError` for what can be seen to be wrong before anything is built."""


async def examine_package(
    ready: ReadyRun, request: ReadyRequest, options: CheckOptions
) -> CheckedServer | None:
    """Grades the package and the registry, if they are targets. Returns the packaged server's check."""
    raise NotImplementedError
