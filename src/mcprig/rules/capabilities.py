"""Do the declared capabilities and the behaviour agree, on both sides?"""

import re

from mcprig.core.catalog import KIND_USED_BY, LISTED_BY, ListKind, is_read_only, is_task_only
from mcprig.core.evidence import Exchange, Frame, Listing
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, compact
from mcprig.core.protocol import CLIENT_CAPABILITY, SUBJECT_PARAM, TASKS_REVISION, ErrorCode, since
from mcprig.core.text import count, one_line
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, WARNING, ProtocolRule, Violation, Violations
from mcprig.rules.task_states import tool_of
from mcprig.rules.tool_results import error_text_of

_MAX_COMPLETIONS = 100

DECLARED_CAPABILITIES_WORK = ProtocolRule(
    "declared-capabilities-work",
    "The methods of each declared capability answer.",
    ERROR,
    "Serve the method, or stop declaring its capability.",
    spec="server/tools#capabilities",
    exceptions="Templates, subscriptions, and a resource list with any error but -32601 are warnings. "
    "So is a listed tool or prompt that is called unknown after a writing tool has run.",
)


@DECLARED_CAPABILITIES_WORK.on(topics.LISTING)
def _lists_answer(listing: Listing, context: RuleContext) -> Violations:
    kind, page = listing.kind, listing.pages[-1]
    if page.error is None or not context.declares(kind.capability):
        return
    is_missing = page.code == ErrorCode.METHOD_NOT_FOUND
    # Hosts carry on without templates, and a list of resources often needs a service that may be down.
    is_minor = kind is ListKind.TEMPLATES or (kind is ListKind.RESOURCES and not is_missing)
    message = f"{kind.capability} is declared, but {kind.method} got {page.outcome}"
    violation = Violation(message, page, cause=kind.capability, level=WARNING if is_minor else ERROR)
    if not is_missing:
        violation.fix = f"Repair the handler of {kind.method}: hosts see no {kind.noun}s without it."
        violation.stderr = context.stderr_tail()
    yield violation


class _WritersCalled(set[str]):
    """The tools that have run, and may have changed the list."""


@DECLARED_CAPABILITIES_WORK.on(*map(topics.response_to, KIND_USED_BY))
def _listed_items_are_served(exchange: Exchange, context: RuleContext) -> Violations:
    kind = KIND_USED_BY[exchange.method]
    name, writers = exchange.subject or "", context.state(_WritersCalled)
    if (item := context.catalog.named(kind).get(name)) is None:
        return
    if exchange.succeeded:
        if kind is ListKind.TOOLS and not is_read_only(item):
            writers.add(name)
        return
    if is_task_only(item) and "task" not in exchange.params and exchange.task is None:
        if context.revision == TASKS_REVISION and context.identity and not context.identity.runs_tasks:
            message = "the tool runs only as a task, but tasks.requests.tools.call is not declared"
            yield Violation(message, exchange, cause="tasks", fix="Declare it. Hosts cannot call the tool.")
    elif exchange.code == ErrorCode.METHOD_NOT_FOUND or says_it_is_unknown(exchange):
        said = "" if exchange.error else f": {one_line(error_text_of(exchange))}"
        message = f"the {kind.noun} is listed, but {exchange.method} got {exchange.outcome}{said}"
        may_be_withdrawn = writers and exchange.code != ErrorCode.METHOD_NOT_FOUND
        level, fix = WARNING if may_be_withdrawn else ERROR, "Serve it, or take it off the list."
        yield Violation(message, exchange, cause=exchange.method, level=level, fix=fix)


def says_it_is_unknown(exchange: Exchange) -> bool:
    """A tool that looks up other tools may say the same of a name in its arguments."""
    name, noun = exchange.subject or "", KIND_USED_BY[exchange.method].noun
    if exchange.method == "resources/read" or name in compact(exchange.params.get("arguments")):
        return False
    named = rf"""['"`]?{re.escape(name)}['"`]?"""
    return bool(
        re.search(
            rf"(?i)unknown {noun}:? {named}\.?$|\b{noun}:? {named} not found\.?$", error_text_of(exchange)
        )
    )


@DECLARED_CAPABILITIES_WORK.on(topics.response_to("resources/subscribe"))
def _subscribe_answers(exchange: Exchange, context: RuleContext) -> Violations:
    is_declared = context.identity and context.identity.supports("resources", "subscribe")
    if is_declared and exchange.code == ErrorCode.METHOD_NOT_FOUND:
        message = f"resources.subscribe is declared, but resources/subscribe got {exchange.outcome}"
        yield Violation(message, exchange, cause="subscribe", level=WARNING)


CAPABILITIES_DECLARED = ProtocolRule(
    "capabilities-declared",
    "A list that returns items has its capability declared.",
    ERROR,
    "Declare the capability. Hosts do not ask for a list without it.",
    spec="server/tools#capabilities",
)


@CAPABILITIES_DECLARED.on(topics.reaction_to(Intent.UNDECLARED_LIST))
def _capabilities_declared(exchange: Exchange, context: RuleContext) -> Violations:
    kind = LISTED_BY[exchange.method]
    if items := as_list((exchange.result or {}).get(kind.field)):
        returned = count(len(items), kind.noun)
        message = f"{kind.method} returns {returned}, but {kind.capability} is not declared"
        yield Violation(message, exchange, cause=kind.capability)


CLIENT_CAPABILITIES_RESPECTED = ProtocolRule(
    "client-capabilities-respected",
    "The server asks for sampling, elicitation or roots only if the client declared it.",
    ERROR,
    "Look at the client's capabilities first, and do without or say what is missing.",
    spec="basic#meta",
    legacy_spec="basic/lifecycle#operation",
    exceptions="A warning before 2025-06-18, and for a roots/list request, whose refusal hosts survive.",
)


@CLIENT_CAPABILITIES_RESPECTED.on(topics.SERVER_REQUEST)
def _requests_are_declared(frame: Frame, context: RuleContext) -> Violations:
    if context.is_modern or not context.sent_initialized:
        return  # no-server-requests and quiet-before-initialized report these
    for violation in _unless_declared(frame.method, {}, frame, context):
        request = context.last_request if context.in_flight else None
        violation.subject = request.subject if request else None
        is_minor = context.revision < "2025-06-18" or frame.method == "roots/list"
        violation.level = WARNING if is_minor else ERROR
        yield violation


@CLIENT_CAPABILITIES_RESPECTED.on(topics.ANY_RESULT, only_with=topics.INPUT_REQUESTS)
def _inputs_are_declared(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.method != "tasks/get" and (exchange.intent or exchange.method not in SUBJECT_PARAM):
        return
    for request in as_object((exchange.result or {}).get("inputRequests")).values():
        method = as_text(as_object(request).get("method"))
        for violation in _unless_declared(method, exchange.params, exchange, context):
            violation.subject = tool_of(exchange, context)
            yield violation


def _unless_declared(
    method: str, params: JsonObject, evidence: Frame | Exchange, context: RuleContext
) -> Violations:
    capability = CLIENT_CAPABILITY.get(method)
    if capability and context.client_capability(capability, params) is None:
        message = f"the server asked for {method}, but the client had not declared {capability}"
        yield Violation(message, evidence, cause=capability)


COMPLETION_VALID = ProtocolRule(
    "completion-valid",
    f"If completions is declared, completion/complete answers, with at most {_MAX_COMPLETIONS} values.",
    ERROR,
    f"Return at most {_MAX_COMPLETIONS} values and set hasMore; return none where you have no suggestion.",
    spec="server/utilities/completion",
    revisions=since("2025-03-26"),
    exceptions="An error other than -32601 is a warning.",
)


@COMPLETION_VALID.on(topics.response_to("completion/complete"))
def _completion_valid(exchange: Exchange, context: RuleContext) -> Violations:
    values = as_list(as_object((exchange.result or {}).get("completion")).get("values"))
    if len(values) > _MAX_COMPLETIONS:
        yield Violation(f"completion/complete returns {len(values):,} values", exchange, cause="size")
    elif exchange.error and context.declares("completions"):
        level = ERROR if exchange.code == ErrorCode.METHOD_NOT_FOUND else WARNING
        yield Violation(f"completions is declared, but it got {exchange.outcome}", exchange, level=level)
