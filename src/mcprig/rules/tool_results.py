"""Does a tool's result keep the promises of its definition?"""

import re
from typing import Any

import msgspec

from mcprig.core.catalog import ListKind
from mcprig.core.evidence import Exchange
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject, as_list, as_text
from mcprig.core.protocol import ErrorCode, since
from mcprig.core.text import one_line
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, INFO, WARNING, ProtocolRule, Violation, Violations

CALLED = topics.response_to("tools/call")
# The SDKs check a result before it leaves, and put one of these in its place.
_SDK_REJECTED_OUTPUT = re.compile(
    r"(MCP error -32602: )?(Output validation error|Invalid structured content)"
)
_SDK_REJECTED_RESULT = re.compile(r"(MCP error -32602: )*Invalid tools/call result")
ASKS_THE_CLIENT = (ErrorCode.MISSING_CAPABILITY, ErrorCode.URL_ELICITATION_REQUIRED)
_ABOUT_THE_REQUEST = (ErrorCode.INVALID_PARAMS, ErrorCode.METHOD_NOT_FOUND, *ASKS_THE_CLIENT)


def texts_of(result: JsonObject) -> list[str]:
    texts = []
    for block in as_list(result.get("content")):
        if type(block) is dict and block.get("type") == "text":
            texts.append(text if type(text := block.get("text")) is str else "")
    return texts


def error_text_of(exchange: Exchange) -> str:
    """The error text of a failed call, from its isError result or its JSON-RPC error."""
    result = exchange.result or {}
    if result.get("isError"):
        return "".join(texts_of(result)[:1])
    return as_text((exchange.error or {}).get("message"))


def was_rejected_by_sdk(exchange: Exchange) -> bool:
    has_failed = exchange.error or (exchange.result or {}).get("isError")
    return bool(has_failed) and _SDK_REJECTED_RESULT.match(error_text_of(exchange)) is not None


def is_sdk_rejection(text: str) -> bool:
    """Whether an error's text says that the tool ran, and that the SDK refused what it returned."""
    return bool(_SDK_REJECTED_RESULT.match(text) or _SDK_REJECTED_OUTPUT.match(text))


def sdk_rejection(exchange: Exchange) -> Violation:
    message = f"the server's SDK rejected the tool's result: {one_line(error_text_of(exchange), 300)}"
    return Violation(message, exchange, cause="sdk")


STRUCTURED_CONTENT_CONFORMS = ProtocolRule(
    "structured-content-conforms",
    "A tool with an outputSchema returns structuredContent that fits it.",
    ERROR,
    "Make the result and the outputSchema agree. Hosts throw away a result that does not fit.",
    spec="server/tools#output-schema",
    revisions=since("2025-06-18"),
    exceptions="A wrong format alone, or a misfit inside an isError result, is a warning.",
)


@STRUCTURED_CONTENT_CONFORMS.on(CALLED)
def _structured_content_conforms(exchange: Exchange, context: RuleContext) -> Violations:
    source = context.catalog.named(ListKind.TOOLS).get(exchange.subject or "", {}).get("outputSchema")
    if not isinstance(source, dict):
        return
    result = exchange.result or {}
    succeeded = exchange.succeeded
    if not succeeded and _SDK_REJECTED_OUTPUT.match(error_text_of(exchange)):
        yield sdk_rejection(exchange)
    elif "structuredContent" in result:
        schema = context.server.schemas.get(source, context.revision).checkable
        value = result["structuredContent"]
        if schema.problem or (strict_violation := schema.violation(value, formats=True)) is None:
            if error := schema.unchecked:
                message = (
                    f"a part of structuredContent could not be held against outputSchema: {error.message}"
                )
                yield Violation(message, exchange, cause="pattern", level=WARNING, fix=error.fix)
            return
        violation = schema.violation(value)
        if not succeeded:
            message = (
                f"an isError result has structuredContent that does not fit outputSchema: {strict_violation}"
            )
            fix = "Leave structuredContent out of an error. The TypeScript client throws on it."
            yield Violation(message, exchange, cause="isError", level=WARNING, fix=fix)
        elif violation:
            message = f"structuredContent does not fit outputSchema: {violation}"
            yield Violation(message, exchange, cause=violation.partition(": ")[0])
        else:
            message = (
                f"structuredContent breaks a format, which the TypeScript client enforces: {strict_violation}"
            )
            yield Violation(message, exchange, cause="format", level=WARNING)
    elif succeeded and result.get("resultType", "complete") == "complete":
        yield Violation("the tool has an outputSchema, but its result has no structuredContent", exchange)


@STRUCTURED_CONTENT_CONFORMS.on(topics.reaction_to(Intent.BAD_ARGUMENTS))
def _refusal_conforms(exchange: Exchange, context: RuleContext) -> Violations:
    result = exchange.result or {}
    if result.get("isError") is True and "structuredContent" in result:
        yield from _structured_content_conforms(exchange, context)


STRUCTURED_CONTENT_MIRRORED = ProtocolRule(
    "structured-content-mirrored",
    "A text block holds the same JSON as structuredContent.",
    WARNING,
    "Add the serialised JSON as a text block. Some hosts show a model only the text.",
    spec="server/tools#structured-content",
    revisions=since("2025-06-18"),
    exceptions='A value that the Python SDKs wrap as {"result": …} is info.',
)


@STRUCTURED_CONTENT_MIRRORED.on(CALLED, only_with=topics.STRUCTURED_CONTENT)
def _structured_content_mirrored(exchange: Exchange, context: RuleContext) -> Violations:
    result = exchange.result or {}
    value = result.get("structuredContent")
    if value is None or result.get("isError") is True:
        return
    if any(_holds(text, value) for text in texts_of(result)):
        return
    level = INFO if isinstance(value, dict) and value.keys() == {"result"} else WARNING
    yield Violation("no text block holds the JSON of structuredContent", exchange, cause=level, level=level)


def _holds(text: str, value: Any) -> bool:
    try:
        return bool(text == value or msgspec.json.decode(text) == value)
    except (msgspec.DecodeError, RecursionError):
        return False


TOOL_FAILURE_KIND = ProtocolRule(
    "tool-failure-kind",
    "A tool that fails on valid arguments returns an isError result, and not a protocol error.",
    WARNING,
    "Catch the failure and return it with isError: true. Hosts hide a protocol error from the model.",
    spec="server/tools#error-handling",
)


@TOOL_FAILURE_KIND.on(CALLED, only_with=topics.FAILURE)
def _tool_failure_kind(exchange: Exchange, context: RuleContext) -> Violations:
    is_failure = exchange.error and exchange.code not in _ABOUT_THE_REQUEST
    if is_failure and exchange.subject in context.catalog.named(ListKind.TOOLS):
        yield Violation(f"the call got {exchange.outcome}", exchange)
