"""Does the server take a request in every form that the protocol allows?"""

from mcprig.core.evidence import SpellingsCompared
from mcprig.core.text import one_line
from mcprig.rules.access import GATEWAY_STATUSES
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, WARNING, ProtocolRule, Violation, Violations
from mcprig.rules.tool_results import error_text_of

SPELLINGS_ACCEPTED = ProtocolRule(
    "spellings-accepted",
    "A request that is served is also served in its other legal forms: with or without _meta, with optional "
    "parts left out, with 10.0 for 10, and with other spacing, escapes and media type parameters.",
    ERROR,
    "Treat both forms alike. Hosts differ in which one they send, and their users cannot choose.",
    spec="basic#messages",
    exceptions="Only a call with or without _meta is an error. The forms that fewer hosts send are warnings.",
)


@SPELLINGS_ACCEPTED.on(SpellingsCompared)
def _spellings_accepted(compared: SpellingsCompared, context: RuleContext) -> Violations:
    refused = compared.other[-1]
    if refused.status in GATEWAY_STATUSES:
        return
    if max(each.standing for each in compared.other) < min(each.standing for each in compared.served):
        said = f": {one_line(error_text_of(refused))}" if refused.result else ""
        message = f"{refused.method} is served, but {compared.difference} it got {refused.outcome}{said}"
        level = ERROR if compared.is_everyday else WARNING
        yield Violation(message, refused, cause=compared.difference, level=level)
