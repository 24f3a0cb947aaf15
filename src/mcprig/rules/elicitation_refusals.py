"""Does the server take no for an answer when it has asked the user?"""

import re
from itertools import takewhile

from mcprig.core.evidence import Exchange, Frame, stderr_since
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, objects_in
from mcprig.core.protocol import SUBJECT_PARAM, since
from mcprig.core.record import EvidenceRecord
from mcprig.core.text import one_line
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.elicitation import ELICITATION_PAGE
from mcprig.rules.rule import ERROR, INFO, ProtocolRule, Violation, Violations
from mcprig.rules.runtime_errors import plain_bug
from mcprig.rules.tool_results import error_text_of

_REFUSALS = ("decline", "cancel")
_MISSING_CONTENT = r"undefined|null|None|\bnil\b|KeyError|(?:Declined|Cancelled)Elicitation"

ELICITATION_REFUSAL_HANDLED = ProtocolRule(
    "elicitation-refusal-handled",
    "When the user declines or cancels, the server answers without tripping over the missing content.",
    ERROR,
    'Read `action` first. Only "accept" comes with content: else say that nothing was done.',
    spec=f"{ELICITATION_PAGE}#error-handling",
    legacy_spec=f"{ELICITATION_PAGE}#response-actions",
    revisions=since("2025-06-18"),
    exceptions="Asking the same again after each of many refusals, as an SDK's own example does, is info.",
)
_MANY_REFUSALS = 10


def _answers_in(message: JsonObject) -> list[JsonObject]:
    responses = as_object(as_object(message.get("params")).get("inputResponses"))
    return objects_in([message.get("result"), *responses.values()])


def _refusals_during(exchange: Exchange, context: RuleContext) -> list[str]:
    began, end = exchange.request.at, exchange.request.at + exchange.duration
    sent = (each for each in context.records if type(each) is Frame and each.sent and began <= each.at <= end)
    actions = (answer.get("action") for frame in sent for answer in _answers_in(as_object(frame.message)))
    return [as_text(action) for action in actions if action in _REFUSALS]


@ELICITATION_REFUSAL_HANDLED.on(*map(topics.response_to, SUBJECT_PARAM), only_with=topics.FAILURE)
def _refusal_is_no_bug(exchange: Exchange, context: RuleContext) -> Violations:
    if context.client_capability("elicitation", exchange.params) is None:
        return
    if refusals := _refusals_during(exchange, context):
        stderr = _stderr_of(exchange, context)
        if bug := plain_bug(error_text_of(exchange), stderr):
            wrapped = stderr.rpartition(bug)[2].splitlines()[1:3] if bug in stderr else []  # by a logger
            bug = one_line(" ".join([bug, *takewhile(lambda line: line.startswith(" " * 8), wrapped)]))
            if re.search(_MISSING_CONTENT, bug):
                yield Violation(f"after the answer {refusals[-1]}, it failed with a bug: {bug}", exchange)


def _stderr_of(exchange: Exchange, context: RuleContext) -> str:
    """Up to the next request of ordinary use."""

    def is_own(record: EvidenceRecord) -> bool:
        return not (
            type(record) is Frame and record.sent and record.subject and record.at > exchange.request.at
        )

    return stderr_since(exchange, takewhile(is_own, context.records))


@ELICITATION_REFUSAL_HANDLED.on(*map(topics.response_to, SUBJECT_PARAM), only_with=topics.INPUT_REQUESTS)
def _refusal_is_taken(exchange: Exchange, context: RuleContext) -> Violations:
    asked = (exchange.result or {}).get("inputRequests")
    if not asked or not _refusals_during(exchange, context):
        return
    rounds: list[Exchange] = []  # since the call began
    for each in context.exchanges():
        if each.subject == exchange.subject and each.request.at <= exchange.request.at:
            rounds = [*rounds, each] if "inputResponses" in each.params else []
    if sum((each.result or {}).get("inputRequests") == asked for each in rounds) == _MANY_REFUSALS:
        message = f"the same question came again after each of {_MANY_REFUSALS} refusals"
        fix = "End the call when the user says no. A host would show the question without end."
        yield Violation(message, exchange, cause="again", level=INFO, fix=fix)
