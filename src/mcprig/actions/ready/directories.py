"""A checked server, held against the requirements of the directories."""

from msgspec import structs

from mcprig.actions.check import CheckOptions
from mcprig.actions.ready.request import ReadyRequest
from mcprig.actions.ready.run import ReadyRun
from mcprig.actions.ready.submission import write_submission
from mcprig.core.apps import Profile
from mcprig.core.checklist import Destination
from mcprig.core.results import Report
from mcprig.core.secrets import redacted
from mcprig.core.text import clip
from mcprig.requirements.checked import CheckedServer
from mcprig.requirements.directories.candidate import Candidate
from mcprig.requirements.directories.chatgpt import CHATGPT
from mcprig.requirements.directories.claude import CLAUDE

_PROFILES = {Destination.CLAUDE: CLAUDE, Destination.CHATGPT: CHATGPT}
_APP_HOSTS: dict[Destination, Profile] = {Destination.CLAUDE: "claude", Destination.CHATGPT: "chatgpt"}


def options_for_directories(request: ReadyRequest) -> CheckOptions:
    """The check that gathers what their requirements read."""
    hosts = tuple(_APP_HOSTS[target] for target in request.directories if request.check.shows_apps)
    return structs.replace(request.check, app_hosts=hosts)


async def examine_directories(ready: ReadyRun, request: ReadyRequest, checked: CheckedServer | None) -> None:
    """`checked` is None if there is no server, since its package could not be built or installed."""
    candidate = Candidate(checked, request.check.shows_apps, ready.has_replaced)
    identity = checked.identity if checked else None
    subject = clip(f"{identity.name} {identity.version}".strip() if identity else "", 80) or request.label
    for target in request.directories:
        ready.grade(_PROFILES[target], candidate, subject)
    hints = [redacted(each, ready.redactor) for each in candidate.hints]
    notes = (
        write_submission(request, request.submission, candidate, ready.redactor) if request.submission else []
    )

    def amend(report: Report) -> None:
        report.hints = hints
        report.notes += map(ready.redactor.text, notes)

    ready.amendments.append(amend)
