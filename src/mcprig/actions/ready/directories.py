"""A checked server, held against the requirements of the directories."""

from mcprig.actions.check import CheckOptions
from mcprig.actions.ready.request import ReadyRequest
from mcprig.actions.ready.run import ReadyRun
from mcprig.requirements.checked import CheckedServer


def options_for_directories(request: ReadyRequest) -> CheckOptions:
    """The check that gathers what their requirements read."""
    return request.check


async def examine_directories(ready: ReadyRun, request: ReadyRequest, checked: CheckedServer | None) -> None:
    """`checked` is None if there is no server, since its package could not be built or installed."""
