"""Does the server treat `requestState` as something that a client can change?"""

import re

from mcprig.core.evidence import Exchange
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import as_object, as_text, objects_in
from mcprig.core.protocol import MODERN
from mcprig.core.text import one_line
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import INFO, WARNING, ProtocolRule, Violation, Violations
from mcprig.rules.runtime_errors import shows_a_bug
from mcprig.rules.tool_results import error_text_of

_LONGEST_LABEL = 16  # characters of a state that may be only the name of a step
_STEP_NAME = r"[a-z]+(?:[-_][a-z]+)+[-_]?\d?|[A-Z]+(?:_[A-Za-z]+)+_?\d?"
_RANDOM_ID = r"(?i)[\da-f]{8}(?:-?[\da-f]{4}){3}-?[\da-f]{12}"

REQUEST_STATE_VERIFIED = ProtocolRule(
    "request-state-verified",
    "A retry whose requestState was changed is refused, or asked anew.",
    WARNING,
    "Sign or encrypt the state, and refuse one that fails with -32602. That may be left out only if a change "
    "can do nothing worse than fail the request.",
    spec="basic/patterns/mrtr#server-requirements-basic-workflow",
    revisions=MODERN,
    exceptions="Taking a state that holds no data, such as a step's name or a UUID, is info. So is taking "
    "one beside the user's refusal, after which it may not have been read.",
)


def _holds_no_data(state: str) -> bool:
    is_short = len(state) <= _LONGEST_LABEL and not state.startswith(("{", "eyJ"))
    return is_short or any(re.fullmatch(each, state) for each in (_STEP_NAME, _RANDOM_ID))


@REQUEST_STATE_VERIFIED.on(topics.reaction_to(Intent.CHANGED_STATE))
def _changed_state_is_refused(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.succeeded and not exchange.goes_on:
        state = as_text(exchange.params.get("requestState"))
        answers = objects_in(list(as_object(exchange.params.get("inputResponses")).values()))
        may_be_unread = any(each.get("action") in ("decline", "cancel") for each in answers)
        level = INFO if _holds_no_data(state) or may_be_unread else WARNING
        yield Violation(f"{exchange.asked} succeeded", exchange, cause=level, level=level)
    elif shows_a_bug(text := error_text_of(exchange)):
        message = f"{exchange.asked} got an unhandled exception in place of a refusal: {one_line(text)}"
        yield Violation(message, exchange, cause="exception")
