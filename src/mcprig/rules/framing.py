"""Is each frame one well-formed message, of the right shape, in answer to the right request?"""

from codecs import BOM_UTF8

from mcprig.core.catalog import LISTED_BY
from mcprig.core.evidence import Exchange, Frame, FrameFlaw, NoResponseReason, StrayReason
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, is_integer, objects_in
from mcprig.core.text import quote
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, INFO, STDIO_ONLY, WARNING, ProtocolRule, Violation, Violations
from mcprig.wire import shapes

_OVER_A_LIMIT = (FrameFlaw.TOO_LARGE, FrameFlaw.TOO_DEEP)
_FORM_FIX = (
    "Keep a form flat: each field is a string, a number, a boolean or a choice. "
    "Leave an optional one out of required, and give it no null."
)

STDOUT_CLEAN = ProtocolRule(
    "stdout-clean",
    "Each line on stdout is one UTF-8 JSON-RPC message.",
    ERROR,
    "Write logs to stderr: console.error() in Node, print(…, file=sys.stderr) in Python.",
    spec="basic/transports/stdio",
    legacy_spec="basic/transports#stdio",
    transports=STDIO_ONLY,
    exceptions="A blank line, or one written while the server shuts down, is a warning.",
)


@STDOUT_CLEAN.on(topics.MALFORMED_FRAME)
def _stdout_clean(frame: Frame, context: RuleContext) -> Violations:
    line = quote(frame.excerpt(80), 100)
    if frame.flaw is FrameFlaw.BLANK:
        message = "stdout has a blank line"
        yield Violation(message, cause="blank", level=WARNING, fix="End each message with one LF.")
    elif frame.flaw is FrameFlaw.NOT_UTF8:
        fix = "Write stdout as UTF-8, whatever the system's code page is."
        yield Violation("a line on stdout is not valid UTF-8", frame, fix=fix)
    elif frame.raw.startswith(BOM_UTF8):
        fix = "Write UTF-8 with no byte order mark."
        yield Violation("a line on stdout starts with a byte order mark", frame, fix=fix)
    elif frame.raw.lower().startswith(b"content-length:"):
        fix = "MCP has no headers over stdio. Write each message on one line, with a newline after it."
        message = "stdout has Content-Length headers, as the Language Server Protocol does"
        yield Violation(message, frame, fix=fix)
    elif frame.flaw is FrameFlaw.UNTERMINATED and frame.raw.startswith(b"{"):
        fix = "End each message with a newline, and flush stdout."
        yield Violation("a message on stdout has no newline after it", frame, fix=fix)
    elif frame.flaw is FrameFlaw.NOT_JSON and frame.raw.startswith(b"{") and b'"jsonrpc"' in frame.raw:
        fix = "Write each message as strict JSON (no NaN or Infinity) on one line."
        yield Violation("a message on stdout is not valid JSON", frame, fix=fix)
    elif frame.flaw not in _OVER_A_LIMIT:
        level = WARNING if context.is_closing else ERROR
        yield Violation(f"stdout has a line that is not a JSON-RPC message: {line}", frame, level=level)


ENVELOPE_VALID = ProtocolRule(
    "envelope-valid",
    'A message has jsonrpc "2.0", and exactly one of a method, a result and a well-formed error.',
    ERROR,
    'Send {"jsonrpc": "2.0", "id": …} with either an object as "result" or {"code", "message"} as "error".',
    spec="basic#messages",
    exceptions="In the body of an HTTP error, a warning.",
)


@ENVELOPE_VALID.on(topics.MESSAGE)
def _envelope_valid(frame: Frame, context: RuleContext) -> Violations:
    fault = _envelope_fault(frame.message)
    if frame.batched and context.revision != "2025-03-26":
        fault = "a message came inside a batch, which only 2025-03-26 allows"
    if fault:
        yield Violation(fault, frame, cause=fault, level=WARNING if (frame.status or 0) >= 400 else None)


def _envelope_fault(message: JsonObject) -> str | None:
    if message.get("jsonrpc") != "2.0":
        return 'a message lacks "jsonrpc": "2.0"'
    if "method" in message:
        if not isinstance(message["method"], str):
            return "a method is not a string"
        if not isinstance(message.get("params", {}), dict):
            return "params is not an object"
        has_good_id = type(message.get("id", 0)) in (int, str)
        return None if has_good_id else "a request's id is neither a string nor an integer"
    if "result" in message:
        if "error" in message:
            return "a response has both a result and an error"
        return None if type(message["result"]) is dict else "a result is not an object"
    if "error" not in message:
        return "a response has neither a result nor an error"
    error = as_object(message["error"])
    is_whole = is_integer(error.get("code")) and isinstance(error.get("message"), str)
    return None if is_whole else "an error lacks an integer code or a string message"


@ENVELOPE_VALID.on(topics.MALFORMED_FRAME)
def _body_is_a_message(frame: Frame, context: RuleContext) -> Violations:
    """Checks over HTTP what stdout-clean checks over stdio."""
    if frame.status is None or frame.flaw in (*_OVER_A_LIMIT, FrameFlaw.UNTERMINATED):
        return
    replies = (exchange.http for exchange in context.exchanges() if exchange.http)
    if any(reply.body is frame and reply.media_type != "application/json" for reply in replies):
        return  # http-content-type reports it
    fault = {
        FrameFlaw.NOT_UTF8: "not valid UTF-8",
        FrameFlaw.NOT_JSON: "not valid JSON",
        None: "not a JSON-RPC message",
    }
    what = fault.get(frame.flaw, "empty")
    yield Violation(f"a body or an event is {what}", frame, cause=what)


RESPONSE_ID = ProtocolRule(
    "response-id",
    "Each request gets one response, with the same id of the same type.",
    ERROR,
    "Answer each request once, and copy its id unchanged. 0 and strings are ids too.",
    spec="basic#responses",
    exceptions="In the body of an HTTP 4xx, where the SDKs make up an id, it is info.",
)


def answers_a_notification(frame: Frame, context: RuleContext) -> bool:
    """Whether a response with no id follows a notification, and was not taken as a request's response."""
    if frame.stray is not StrayReason.NO_ID or not context.sent_notifications or (frame.status or 0) >= 400:
        return False
    exchange = context.exchange_of(frame)
    return exchange is None or "id" not in as_object(exchange.request.message)


@RESPONSE_ID.on(topics.STRAY_RESPONSE)
def _response_id(frame: Frame, context: RuleContext) -> Violations:
    response_id = quote(frame.message.get("id"))
    if frame.stray is StrayReason.REPEATED:
        message = f"the id {response_id} was answered twice: a repeat, or a later answer with the wrong id"
        yield Violation(message, frame, cause="twice")
    elif context.sent_malformed:
        return  # JSON-RPC prescribes a null id for a request that cannot be read
    elif (frame.status or 0) >= 400:
        message = f"the body of an HTTP {frame.status} has the id {response_id}, not the request's"
        yield Violation(message, frame, cause="http", level=INFO)
    elif frame.stray is StrayReason.UNKNOWN_ID:
        yield Violation(f"a response has the id {response_id}, which no request had", frame)
    elif not answers_a_notification(frame, context):
        yield Violation("a response has no id", frame)


@RESPONSE_ID.on(topics.reaction_to(Intent.ODD_ID))
def _odd_id_answered(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.failure not in (None, NoResponseReason.GARBLED):
        yield Violation(exchange.summary, exchange)


MESSAGE_SCHEMA = ProtocolRule(
    "message-schema",
    "Each result, notification and request fits its definition in the revision spoken.",
    ERROR,
    "Correct that field. Leave an optional one out: hosts refuse a message that has null for it.",
    spec="schema",
    exceptions="A notification that the revision does not define is a warning. So is a form's field with a "
    "default of null, which the Python SDKs write for an optional one.",
)


@MESSAGE_SCHEMA.on(topics.ANY_RESULT)
def _result_fits(exchange: Exchange, context: RuleContext) -> Violations:
    method, result = exchange.method, exchange.result or {}
    if method in ("initialize", "server/discover") or result.get("resultType", "complete") != "complete":
        return  # each has a rule of its own
    if exchange.started_a_task:
        return  # task-valid
    shape = shapes.result_shape(method, context.revision)
    if (mismatch := shapes.mismatch(result, shape)) is None:
        return
    has_faulty_item = False
    if kind := LISTED_BY.get(method):
        for item in as_list(result.get(kind.field)):
            if fault := shapes.mismatch({kind.field: [item]}, shape):
                has_faulty_item, fault = True, fault.replace(f"$.{kind.field}[0]", "$")
                message = f"an item of {method} is malformed: {fault}"
                yield Violation(message, exchange, kind.name_of(as_object(item)), cause=method + fault)
    if not has_faulty_item:
        yield Violation(f"the result of {method} is malformed: {mismatch}", exchange, cause=method + mismatch)


@MESSAGE_SCHEMA.on(topics.NOTIFICATION, topics.SERVER_REQUEST)
def _params_fit(frame: Frame, context: RuleContext) -> Violations:
    method = frame.method
    if method in shapes.UNPROMPTED and context.revision in shapes.UNPROMPTED[method][1]:
        yield from _unless_params_fit(method, frame.params, frame, context)
    elif "id" not in frame.message and method.startswith("notifications/"):
        message = f"{context.revision} defines no notification {quote(method)}"
        fix = "Use the name that the specification gives."
        yield Violation(message, frame, cause=method, level=WARNING, fix=fix)


@MESSAGE_SCHEMA.on(topics.ANY_RESULT, only_with=topics.INPUT_REQUESTS)
def _input_requests_fit(exchange: Exchange, context: RuleContext) -> Violations:
    if not (requests := (exchange.result or {}).get("inputRequests")):
        return
    for request in objects_in(list(as_object(requests).values())):
        if (method := as_text(request.get("method"))) in ("elicitation/create", "sampling/createMessage"):
            yield from _unless_params_fit(method, as_object(request.get("params")), exchange, context)


def _unless_params_fit(
    method: str, params: JsonObject, evidence: Frame | Exchange, context: RuleContext
) -> Violations:
    if mismatch := shapes.mismatch(params, shapes.params_shape(method, params, context.revision)):
        yield Violation(
            f"the params of {method} are malformed: {mismatch}", evidence, cause=method + mismatch
        )
    elif method == "elicitation/create" and params.get("mode") != "url":
        for name, field in params["requestedSchema"]["properties"].items():
            if fault := shapes.form_field_mismatch(field, context.revision):
                message = f"in the requestedSchema of {method}, the field {quote(name)} is malformed: {fault}"
                level = WARNING if field.get("default", 0) is None else ERROR
                yield Violation(message, evidence, cause=f"form {level}", level=level, fix=_FORM_FIX)
