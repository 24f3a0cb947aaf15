"""Does the server refuse wrong and unknown requests, and with the right code?"""

from typing import Any

from mcprig.core.evidence import Exchange, Frame, NoResponseReason
from mcprig.core.finding import Level
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import as_object
from mcprig.core.protocol import ErrorCode, since
from mcprig.core.text import one_line
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.framing import answers_a_notification
from mcprig.rules.rule import ERROR, INFO, WARNING, ProtocolRule, Violation, Violations
from mcprig.rules.runtime_errors import shows_a_bug
from mcprig.rules.tool_results import error_text_of

_JSON_RPC_ERRORS = "https://www.jsonrpc.org/specification#error_object"
_UNHANDLED = (0, ErrorCode.INTERNAL_ERROR)  # what the SDKs make of an exception


def unless_code(exchange: Exchange, code: ErrorCode, level: Level | None = None) -> Violations:
    if exchange.code != code:
        message = f"{exchange.summary}, not error {code.value}"
        yield Violation(message, exchange, cause=str(level), level=level)


def unless_status(exchange: Exchange, status: int, **fields: Any) -> Violations:
    if exchange.status not in (None, status):
        yield Violation(f"{exchange.asked} got HTTP {exchange.status}, not {status}", exchange, **fields)


NOTIFICATION_UNANSWERED = ProtocolRule(
    "notification-unanswered",
    "A notification gets no reply, even an unknown one or the cancellation of an unknown request.",
    ERROR,
    'Never answer a message that has no "id". Ignore the notifications that you do not know.',
    spec="basic#notifications",
)


@NOTIFICATION_UNANSWERED.on(topics.STRAY_RESPONSE)
def _notification_unanswered(frame: Frame, context: RuleContext) -> Violations:
    if not context.sent_malformed and answers_a_notification(frame, context):
        exchange = context.exchange_of(frame)
        message = f"{exchange.asked if exchange else 'a notification'} got a response"
        yield Violation(message, exchange or frame)


UNKNOWN_METHOD = ProtocolRule(
    "unknown-method",
    "A request for an unknown method gets error -32601.",
    ERROR,
    "Answer every unknown method with -32601: that is how hosts find out what a server supports.",
    spec=_JSON_RPC_ERRORS,
    exceptions="Another error is a warning; -32602, which the Python SDK 1.x gives, is info.",
)


@UNKNOWN_METHOD.on(topics.reaction_to(Intent.UNKNOWN_METHOD))
def _unknown_method(exchange: Exchange, context: RuleContext) -> Violations:
    refused = exchange.error is not None or 400 <= (exchange.status or 0) < 500
    level = INFO if exchange.code == ErrorCode.INVALID_PARAMS else WARNING if refused else ERROR
    yield from unless_code(exchange, ErrorCode.METHOD_NOT_FOUND, level)


PARSE_ERROR = ProtocolRule(
    "parse-error",
    "Broken JSON gets error -32700.",
    WARNING,
    'Answer with code -32700 and "id": null.',
    spec=_JSON_RPC_ERRORS,
    exceptions="Silence over stdio and a bare HTTP 400, as from the SDKs, are info.",
)


@PARSE_ERROR.on(topics.reaction_to(Intent.BROKEN_JSON))
def _parse_error(exchange: Exchange, context: RuleContext) -> Violations:
    is_default = exchange.status == 400 or exchange.failure is NoResponseReason.IGNORED
    yield from unless_code(exchange, ErrorCode.PARSE_ERROR, INFO if is_default else WARNING)


INVALID_REQUEST = ProtocolRule(
    "invalid-request",
    "A request with no method, a wrong jsonrpc, a null id or a string for params gets error -32600.",
    WARNING,
    "Check the envelope before you dispatch, and answer with code -32600.",
    spec=_JSON_RPC_ERRORS,
    exceptions="Silence and any other refusal, as from the SDKs, are info.",
)


@INVALID_REQUEST.on(topics.reaction_to(Intent.INVALID_REQUEST))
def _invalid_request(exchange: Exchange, context: RuleContext) -> Violations:
    is_served = exchange.result is not None or (exchange.status or 0) >= 500
    yield from unless_code(exchange, ErrorCode.INVALID_REQUEST, WARNING if is_served else INFO)


INVALID_PARAMS = ProtocolRule(
    "invalid-params",
    "tools/call with no name gets error -32602.",
    WARNING,
    "Validate params, and answer with code -32602.",
    spec="server/tools#error-handling",
    exceptions="-32603, which the TypeScript SDK 1.x gives, is info.",
)


@INVALID_PARAMS.on(topics.reaction_to(Intent.MISSING_PARAMS))
def _invalid_params(exchange: Exchange, context: RuleContext) -> Violations:
    level = INFO if exchange.code == ErrorCode.INTERNAL_ERROR else WARNING
    yield from unless_code(exchange, ErrorCode.INVALID_PARAMS, level)


BATCH_ACCEPTED = ProtocolRule(
    "batch-accepted",
    "Each request in a JSON-RPC batch is answered.",
    WARNING,
    "Answer every request in an array, or move to a later revision, which has no batches.",
    spec="basic#batching",
    revisions=("2025-03-26",),
    exceptions="Silence and a refusal of the whole batch, as from the SDKs, are info.",
)


@BATCH_ACCEPTED.on(topics.reaction_to(Intent.BATCH))
def _batch_accepted(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.response and not exchange.response.stray:
        return
    ids = [request["id"] for request in exchange.request.message]
    if any(as_object(frame.message).get("id") in ids for frame in context.received_frames()):
        yield Violation("only some requests of a batch were answered", exchange, cause="partly")
    else:
        yield Violation(exchange.summary, exchange, level=INFO)


INVALID_CURSOR = ProtocolRule(
    "invalid-cursor",
    "A cursor that the server never gave out gets error -32602.",
    WARNING,
    "Answer a cursor that you do not recognise with code -32602.",
    spec="server/utilities/pagination#error-handling",
    exceptions="Ignoring the cursor, as the SDKs do, is info.",
)


@INVALID_CURSOR.on(topics.reaction_to(Intent.BAD_CURSOR))
def _invalid_cursor(exchange: Exchange, context: RuleContext) -> Violations:
    yield from unless_code(exchange, ErrorCode.INVALID_PARAMS, WARNING if exchange.result is None else INFO)


LOG_LEVEL = ProtocolRule(
    "log-level",
    "If logging is declared, a real level is accepted and a made-up one gets error -32602.",
    WARNING,
    "Accept the eight syslog levels and refuse others with -32602, or do not declare logging.",
    spec="server/utilities/logging#error-handling",
    exceptions="Refusing a made-up level with -32603, as the TypeScript SDK 1.x does, is info.",
)


@LOG_LEVEL.on(topics.reaction_to(Intent.LOG_LEVEL))
def _real_level(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.result is None:
        yield Violation(f"logging is declared, but {exchange.summary}", exchange, cause="real")


@LOG_LEVEL.on(topics.reaction_to(Intent.BAD_LOG_LEVEL))
def _made_up_level(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.code != ErrorCode.METHOD_NOT_FOUND:  # the check of a real level reports that
        level = INFO if exchange.code == ErrorCode.INTERNAL_ERROR else WARNING
        yield from unless_code(exchange, ErrorCode.INVALID_PARAMS, level)


UNKNOWN_TOOL = ProtocolRule(
    "unknown-tool",
    "A call to a tool that does not exist gets error -32602.",
    WARNING,
    "Answer an unknown tool name with error -32602. A model takes a normal result for success.",
    spec="server/tools#error-handling",
    exceptions="An isError result or an unhandled exception's code, as from the SDKs, is info.",
)


@UNKNOWN_TOOL.on(topics.reaction_to(Intent.UNKNOWN_NAME))
def _unknown_tool(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.method == "tools/call":
        is_default = (exchange.result or {}).get("isError") is True or exchange.code in _UNHANDLED
        yield from unless_code(exchange, ErrorCode.INVALID_PARAMS, INFO if is_default else WARNING)


UNKNOWN_RESOURCE = ProtocolRule(
    "unknown-resource",
    "Reading a resource that does not exist is an error: -32602, or -32002 before 2026-07-28.",
    WARNING,
    "Answer an unknown URI with that error, never with empty contents.",
    spec="server/resources#error-handling",
    exceptions="Empty contents is an error from 2026-07-28. Before it, another code is info.",
)


@UNKNOWN_RESOURCE.on(topics.reaction_to(Intent.UNKNOWN_NAME))
def _unknown_resource(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.method != "resources/read" or exchange.code == ErrorCode.METHOD_NOT_FOUND:
        return
    if not context.is_modern:
        yield from unless_code(exchange, ErrorCode.RESOURCE_NOT_FOUND, INFO if exchange.error else WARNING)
    elif exchange.code != ErrorCode.RESOURCE_NOT_FOUND:  # reserved-error-codes reports that code
        is_empty = (exchange.result or {}).get("contents") == []
        yield from unless_code(exchange, ErrorCode.INVALID_PARAMS, ERROR if is_empty else WARNING)


PROMPT_ERRORS = ProtocolRule(
    "prompt-errors",
    "An unknown prompt, or a missing required argument, gets error -32602.",
    WARNING,
    "Check the name and the required arguments, and answer with code -32602.",
    spec="server/prompts#error-handling",
    exceptions="An unhandled exception's code, as from the Python SDKs, is info.",
)


@PROMPT_ERRORS.on(topics.reaction_to(Intent.UNKNOWN_NAME), topics.reaction_to(Intent.BAD_ARGUMENTS))
def _prompt_errors(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.method == "prompts/get" and exchange.code != ErrorCode.METHOD_NOT_FOUND:
        level = INFO if exchange.code in _UNHANDLED else WARNING
        yield from unless_code(exchange, ErrorCode.INVALID_PARAMS, level)


ARGUMENTS_VALIDATED = ProtocolRule(
    "arguments-validated",
    "A tool refuses a missing or mistyped argument.",
    WARNING,
    "Validate arguments against inputSchema before the tool runs, and answer with isError: true.",
    spec="server/tools#security-considerations",
    exceptions="No answer at all is an error.",
)


@ARGUMENTS_VALIDATED.on(topics.reaction_to(Intent.BAD_ARGUMENTS))
def _arguments_validated(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.method != "tools/call":
        return
    if exchange.failure in (NoResponseReason.IGNORED, NoResponseReason.TIMEOUT):
        yield Violation(exchange.summary, exchange, cause="silence", level=ERROR)
    elif exchange.succeeded:
        yield Violation(f"{exchange.asked} succeeded", exchange)
    elif shows_a_bug(text := error_text_of(exchange)):
        message = f"{exchange.asked} got an unhandled exception in place of a refusal: {one_line(text)}"
        yield Violation(message, exchange, cause="exception")


ARGUMENT_ERROR_KIND = ProtocolRule(
    "argument-error-kind",
    "Bad arguments get an isError result, which a model can read, and not a protocol error.",
    WARNING,
    "Return the validation message as a result with isError: true, so that the model can correct its call.",
    spec="server/tools#error-handling",
    revisions=since("2025-11-25"),
)


@ARGUMENT_ERROR_KIND.on(topics.reaction_to(Intent.BAD_ARGUMENTS))
def _argument_error_kind(exchange: Exchange, context: RuleContext) -> Violations:
    if "task" in exchange.params:
        return  # the only result that may answer this is a task
    is_about_more = exchange.code in (ErrorCode.HEADER_MISMATCH, ErrorCode.MISSING_CAPABILITY)
    if exchange.method == "tools/call" and exchange.error and not is_about_more:
        yield Violation(exchange.summary, exchange)
