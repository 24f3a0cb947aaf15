"""A crash, or a mix-up of clients or calls, breaks other rules too. Only the finding of the cause is kept."""

from mcprig.core.finding import Finding, Level
from mcprig.rules.access import SERVER_REACHABLE
from mcprig.rules.framing import ENVELOPE_VALID, RESPONSE_ID, STDOUT_CLEAN
from mcprig.rules.http import HTTP_NOTIFICATION_202
from mcprig.rules.interruptions import HTTP_RESUME
from mcprig.rules.isolation import CALLS_ISOLATED, SESSIONS_ISOLATED
from mcprig.rules.liveness import REQUEST_ANSWERED, SERVER_STAYS_UP, SURVIVES_BAD_INPUT
from mcprig.rules.notifications import LOG_MESSAGES_ALLOWED, PROGRESS_VALID
from mcprig.rules.overlap import STDIN_KEPT
from mcprig.rules.startup import SERVER_STARTS

_OF_A_MIX_UP = (REQUEST_ANSWERED, RESPONSE_ID, PROGRESS_VALID, LOG_MESSAGES_ALLOWED, ENVELOPE_VALID)
_SIDE_EFFECTS = {
    SESSIONS_ISOLATED.id: (*_OF_A_MIX_UP, SERVER_STAYS_UP, SURVIVES_BAD_INPUT, SERVER_REACHABLE, HTTP_RESUME),
    CALLS_ISOLATED.id: (*_OF_A_MIX_UP, STDOUT_CLEAN),
    HTTP_RESUME.id: (RESPONSE_ID, PROGRESS_VALID),
    STDIN_KEPT.id: (REQUEST_ANSWERED, RESPONSE_ID),  # the server may have been left half a line
    SERVER_STAYS_UP.id: (SERVER_REACHABLE,),
}
FOLLOW_FROM_A_CRASH = {  # in the sessions that were opening or waiting for an answer then
    rule.id
    for rule in (SERVER_STAYS_UP, SERVER_STARTS, SERVER_REACHABLE, REQUEST_ANSWERED, HTTP_NOTIFICATION_202)
}


def without_side_effects(findings: list[Finding]) -> list[Finding]:
    """Of one trial's findings."""
    causes = (
        each.rule for each in findings if each.level is Level.ERROR or each.rule == SESSIONS_ISOLATED.id
    )
    explained = {rule.id for cause in causes for rule in _SIDE_EFFECTS.get(cause, ())}
    return [finding for finding in findings if finding.rule not in explained]
