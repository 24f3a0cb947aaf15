"""Does a well-formed result tell the model what the tool meant?"""

import re
from collections.abc import Iterator

import msgspec

from mcprig.core.evidence import Exchange
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import as_object, as_text, compact, is_number, json_path, leaves_of, objects_in
from mcprig.core.text import one_line, quote
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.error_texts import is_obstacle, is_servers_failure
from mcprig.rules.rule import WARNING, ProtocolRule, Violation, Violations
from mcprig.rules.tool_results import CALLED, error_text_of, texts_of

_MAX_FAILURE_LENGTH = 1000  # a longer text is more likely a file or a log that the tool was asked for
_FAILURE_TEXT = re.compile(
    r"\W{0,4}(?:(?:[A-Z]\w*)?(?:Error|Exception):|(?:ERROR|error):|Error (?:\w+ing|while)\b.*:|Failed to \w"
    r"|An? (?:\w+ )?error occurred|HTTP (?:[Ee]rror )?[45]\d\d\b|Request failed"
    r"|(?:\w+ )?(?:API|HTTP|Network|Connection|Database|Authentication|Unexpected|Internal) [Ee]rror:"
    r"|Traceback \(most recent call last\))"
)
_STATUS_KEYS = ("status", "statusCode", "status_code")
_FAILURE_KEYS = {*_STATUS_KEYS, "error", "errors", "message", "code", "success", "ok", "detail", "details"}

TOOL_FAILURE_CLEAR = ProtocolRule(
    "tool-failure-clear",
    "A result that tells of a failure has isError, and an isError result says what went wrong.",
    WARNING,
    "Return the failure with isError: true and its reason as text. Hosts take the rest for successes.",
    spec="server/tools#error-handling",
    exceptions="It rests on wording: a short text that starts as an error does, or JSON that is only one. "
    "A resource or a prompt counts if that text tells of a bug or a missing service.",
)


@TOOL_FAILURE_CLEAR.on(CALLED)
def _failure_is_marked(exchange: Exchange, context: RuleContext) -> Violations:
    if text := unmarked_failure(exchange):
        if context.has_only_failed_requests(exchange):
            return  # upstream-failure-reported says more
        yield Violation(f"a result without isError tells of a failure: {one_line(text)}", exchange)
    elif exchange.succeeded and (exchange.result or {}).get("is_error") is True:
        yield Violation("the result has is_error, where hosts read only isError", exchange, cause="spelling")


@TOOL_FAILURE_CLEAR.on(topics.response_to("resources/read"), topics.response_to("prompts/get"))
def _failure_is_an_error(exchange: Exchange, context: RuleContext) -> Violations:
    if text := unmarked_failure(exchange):
        fix = "Answer with a JSON-RPC error. Hosts take this text for the content that was asked for."
        yield Violation(f"the result tells of a failure: {one_line(text)}", exchange, cause="text", fix=fix)


def unmarked_failure(exchange: Exchange) -> str | None:
    """The text of a result that tells of a failure, though it is not marked as one."""
    if not exchange.succeeded:
        return None
    if exchange.method == "tools/call":
        texts = texts_of(exchange.result or {})
    elif re.search(r"(?i)(?<![a-z])logs?(?![a-z])|error|stderr|crash", exchange.subject or ""):
        return None  # errors are its content
    else:  # a document may start like an error, so it must also tell of a fault of the server's
        texts, arguments = _texts_of_resource_or_prompt(exchange), exchange.params.get("arguments")
        start = "".join(texts[:1])[:_MAX_FAILURE_LENGTH]
        if not (is_servers_failure(start, arguments) or is_obstacle(start, arguments)):
            return None
    if len(texts) != 1 or len(text := texts[0]) > _MAX_FAILURE_LENGTH:
        return None
    if not (_FAILURE_TEXT.match(text) or _is_only_an_error(text)):
        return None
    sent = (value for _, value in leaves_of(exchange.params.get("arguments")) if isinstance(value, str))
    # It may be an echo, or a message of the level that was asked for.
    return None if any(text.strip() in value or value.lower() == "error" for value in sent) else text


def _is_only_an_error(text: str) -> bool:
    if not text.startswith("{"):
        return False
    try:
        body = as_object(msgspec.json.decode(text))
    except (msgspec.DecodeError, RecursionError):
        return False
    if body.get("error") and (body.get("success") is False or body.get("ok") is False):
        return True
    if not body.keys() <= _FAILURE_KEYS or body.get("success") is True or body.get("ok") is True:
        return False
    has_bad_status = any(is_number(body.get(key)) and 400 <= body[key] < 600 for key in _STATUS_KEYS)
    has_failed = has_bad_status or body.get("success") is False or body.get("status") == "error"
    return bool(body.get("error") or (has_failed and (body.get("message") or body.get("errors"))))


@TOOL_FAILURE_CLEAR.on(CALLED, topics.reaction_to(Intent.BAD_ARGUMENTS), only_with=topics.FAILURE)
def _failure_has_a_reason(exchange: Exchange, context: RuleContext) -> Violations:
    result = exchange.result or {}
    if result.get("isError") is True and not result.get("structuredContent"):
        texts = texts_of(result)
        if result.get("content") == [] or (texts and not "".join(texts).strip()):
            yield Violation("an isError result does not say what went wrong", exchange, cause="empty")


_RESULT_KEYS = {"content", "isError", "_meta", "resultType", "structuredContent"}
# What JavaScript and Python print for a value that was not serialised or awaited. JavaScript's
# may be spoken of, in quotes or in a sentence. Python's has an address, and its SDK puts it in quotes.
_PLACEHOLDER = re.compile(
    r"(?:^|[:=,] ?|^- )(\[object Object\](?=$|[,.])|\[object Promise\])"
    r"|(<(?:coroutine|generator) object [\w.<>]+ at 0x\w+>)",
    re.MULTILINE,
)

RESULT_HAS_DATA = ProtocolRule(
    "result-has-data",
    "A tool's data is in content or structuredContent, and is not printed as [object Object] or the like. "
    "Nor is a resource's or a prompt's.",
    WARNING,
    "Await the value, and return it as JSON in a text block.",
    spec="server/tools#tool-result",
)


@RESULT_HAS_DATA.on(CALLED)
def _result_has_data(exchange: Exchange, context: RuleContext) -> Violations:
    if not exchange.succeeded:
        return
    result = exchange.result or {}
    is_empty = result.get("content") == [] and result.get("structuredContent") is None
    if is_empty and (stray := sorted(result.keys() - _RESULT_KEYS)):
        message = f"content is empty, and a model is not shown what is under {quote(stray[0])}"
        fix = 'Return {content: [{type: "text", text: JSON.stringify(data)}]}, and not the data itself.'
        yield Violation(message, exchange, cause="stray", fix=fix)
    yield from _placeholders(texts_of(result)[:1], exchange)


@RESULT_HAS_DATA.on(topics.response_to("resources/read"), topics.response_to("prompts/get"))
def _text_has_data(exchange: Exchange, context: RuleContext) -> Violations:
    return _placeholders(_texts_of_resource_or_prompt(exchange), exchange)


def _texts_of_resource_or_prompt(exchange: Exchange) -> list[str]:
    result = exchange.result or {}
    blocks = [as_object(message.get("content")) for message in objects_in(result.get("messages"))]
    blocks += objects_in(result.get("contents"))
    return [as_text(block.get("text")) for block in blocks]


def _placeholders(texts: list[str], exchange: Exchange) -> Violations:
    for text in texts:
        found = _PLACEHOLDER.search(text) if len(text) <= _MAX_FAILURE_LENGTH else None
        if found and (printed := found[1] or found[2]) not in compact(exchange.params):
            printed = re.sub(r" at 0x\w+", "", printed)  # it differs with each call
            yield Violation(f"the result has {printed} in place of a value", exchange, cause="placeholder")
            return


_MAX_SAFE_INTEGER = 2**53
_LARGE_ARGUMENT = 2**31  # a tool that is given such a number may rightly work out a larger one
_LONG_NUMBER = re.compile(rb"\d{16}")

INTEGERS_SAFE = ProtocolRule(
    "integers-safe",
    "No integer in structuredContent is beyond 2^53, where JavaScript rounds it.",
    WARNING,
    "Send such an id as a string. A host written in JavaScript shows the model another number.",
    spec="https://www.rfc-editor.org/rfc/rfc8259#section-6",
)


@INTEGERS_SAFE.on(CALLED, only_with=topics.STRUCTURED_CONTENT)
def _integers_safe(exchange: Exchange, context: RuleContext) -> Violations:
    data = (exchange.result or {}).get("structuredContent")
    if data is None or not (exchange.response and _LONG_NUMBER.search(exchange.response.raw)):
        return
    if any(is_number(value) and abs(value) >= _LARGE_ARGUMENT for _, value in leaves_of(exchange.params)):
        return
    for path, value in leaves_of(data):
        if type(value) is int and abs(value) > _MAX_SAFE_INTEGER:
            yield Violation(f"{json_path(path)} is {quote(value)}, which JavaScript rounds", exchange)
            return


_NOT_ASCII = re.compile(r"([A-Za-z]{0,3})([^\x00-\x7f]{1,8})([A-Za-z]{0,3})")
_MAX_SAMPLES = 5

TEXT_INTACT = ProtocolRule(
    "text-intact",
    "Text in other scripts comes back from a tool as it was sent, if it comes back at all.",
    WARNING,
    "Read and write UTF-8 whatever the system's code page is, and do not decode a request piece by piece.",
    spec="basic/transports",
)


@TEXT_INTACT.on(CALLED)
def _text_intact(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.request.raw.isascii():
        return
    sent = compact(exchange.params.get("arguments"))
    answer = "".join(texts_of(exchange.result or {})) or error_text_of(exchange)
    for before, letters, after in _NOT_ASCII.findall(sent)[:_MAX_SAMPLES]:
        if letters in answer:
            continue
        for garbled in _garbled(before, letters, after):
            if garbled in answer and garbled not in sent:
                message = f"{quote(before + letters + after)} in an argument came back as {quote(garbled)}"
                yield Violation(message, exchange)
                return


def _garbled(before: str, letters: str, after: str) -> Iterator[str]:
    """What the common mistakes make of the letters. A "?" proves something only inside a word."""
    encoded = letters.encode(errors="replace")
    for encoding in ("latin-1", "cp1252", "cp437"):
        yield before + encoded.decode(encoding, "replace") + after
    if before and after:
        for mark in "?\ufffd":
            yield from (before + mark * length + after for length in (len(letters), len(encoded)))
