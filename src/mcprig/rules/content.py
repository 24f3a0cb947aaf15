"""Can resources and prompts be fetched, and is all content well-formed?"""

import re
from base64 import b64decode
from contextlib import suppress
from typing import Any

from mcprig.core.catalog import ListKind, required_arguments
from mcprig.core.evidence import Exchange, stderr_in
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, objects_in
from mcprig.core.protocol import ErrorCode
from mcprig.core.text import one_line, quote, without_colour
from mcprig.rules import topics
from mcprig.rules.capabilities import says_it_is_unknown
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, WARNING, ProtocolRule, Violation, Violations
from mcprig.rules.runtime_errors import logged_exception
from mcprig.rules.tool_results import (
    ASKS_THE_CLIENT,
    CALLED,
    error_text_of,
    sdk_rejection,
    was_rejected_by_sdk,
)
from mcprig.wire import shapes

_READ = topics.response_to("resources/read")
_PROMPTED = topics.response_to("prompts/get")
_REPORTED_ELSEWHERE = (ErrorCode.METHOD_NOT_FOUND, *ASKS_THE_CLIENT)

CONTENT_VALID = ProtocolRule(
    "content-valid",
    "Content blocks have a type that the revision knows, base64 that decodes, and a MIME type for media.",
    ERROR,
    "Build the block as the specification shows: text, image, audio, resource_link or resource.",
    spec="server/tools#tool-result",
    exceptions="A type from a later revision, which the SDKs pass on to older clients, is a warning.",
)


@CONTENT_VALID.on(CALLED, _PROMPTED)
def _blocks_valid(exchange: Exchange, context: RuleContext) -> Violations:
    result = exchange.result or {}
    if was_rejected_by_sdk(exchange):
        yield sdk_rejection(exchange)
    blocks = objects_in(result.get("content")) or objects_in(
        [message.get("content") for message in objects_in(result.get("messages"))]
    )
    for block in blocks:
        if len(block) == 2 and block.get("type") == "text" and type(block.get("text")) is str:
            continue  # by far the most common
        kind = as_text(block.get("type"))
        if kind not in shapes.BLOCKS:
            message = f"a content block has the unknown type {quote(block.get('type'))}"
            yield Violation(message, exchange, cause=kind)
            continue
        shape, first_revision = shapes.BLOCKS[kind]
        if fault := shapes.mismatch(block, shape) or _payload_fault(kind, block):
            yield Violation(f"a block of type {kind} is malformed: {fault}", exchange, cause=fault)
        elif context.revision < first_revision:
            message = f"{context.revision} has no content of type {kind}"
            yield Violation(
                message, exchange, cause=kind, level=WARNING, fix="Send text to a client this old."
            )


@CONTENT_VALID.on(topics.reaction_to(Intent.BAD_ARGUMENTS), topics.reaction_to(Intent.UNKNOWN_NAME))
def _refusal_blocks_valid(exchange: Exchange, context: RuleContext) -> Violations:
    if (exchange.result or {}).get("isError") is True and not was_rejected_by_sdk(exchange):
        yield from _blocks_valid(exchange, context)


@CONTENT_VALID.on(_READ)
def _contents_valid(exchange: Exchange, context: RuleContext) -> Violations:
    for contents in objects_in((exchange.result or {}).get("contents")):
        if fault := _contents_fault(contents):
            fix = 'Give each item of contents a "text" string or a base64 "blob".'
            yield Violation(f"the resource's contents are malformed: {fault}", exchange, cause=fault, fix=fix)


def _payload_fault(kind: str, block: JsonObject) -> str | None:
    if kind == "resource":
        return _contents_fault(as_object(block.get("resource")))
    if kind not in ("image", "audio"):
        return None
    type_fault = None if "/" in block["mimeType"] else "mimeType is no MIME type"
    return _base64_fault("data", block["data"]) or type_fault


def _contents_fault(contents: JsonObject) -> str | None:
    if isinstance(contents.get("text"), str):
        return None
    return _base64_fault("blob", contents["blob"]) if "blob" in contents else "it has neither text nor blob"


def _base64_fault(field: str, value: Any) -> str | None:
    if isinstance(value, str):
        bare = "".join(value.split())  # as atob() reads it
        with suppress(ValueError):
            b64decode(bare + "=" * (-len(bare) % 4), validate=True)
            return None
        if value.startswith("data:"):
            return f"{field} is a data: URL, not bare base64"
    return f"{field} is not base64"


RESOURCE_READABLE = ProtocolRule(
    "resource-readable",
    "A listed resource can be read.",
    WARNING,
    "Serve the resource, or leave it off the list while it cannot be read.",
    spec="server/resources#reading-resources",
    exceptions="Only a warning, since the service behind it may be down.",
)


@RESOURCE_READABLE.on(_READ)
def _resource_readable(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.subject not in context.catalog.named(ListKind.RESOURCES):
        return
    if exchange.error and exchange.code not in _REPORTED_ELSEWHERE:
        yield _failure("the resource is listed, but reading it", exchange, context)
    elif (exchange.result or {}).get("contents") == []:
        yield Violation("the resource is listed, but its contents are an empty list", exchange, cause="empty")


PROMPT_GETTABLE = ProtocolRule(
    "prompt-gettable",
    "A listed prompt takes its arguments as text, and returns messages if it requires none.",
    WARNING,
    "Serve the prompt, or mark the arguments that it needs as required.",
    spec="server/prompts#getting-a-prompt",
    exceptions="Only a warning, since the service behind it may be down.",
)
_REFUSES_TEXT = r"(?i)expected (?:number|boolean|array|object|date|bigint), received string"  # zod's words
_TAKE_TEXT = (
    "Hosts send a prompt's arguments as strings. Take a string and convert it, as with z.coerce.number()."
)


@PROMPT_GETTABLE.on(_PROMPTED)
def _prompt_gettable(exchange: Exchange, context: RuleContext) -> Violations:
    prompt = context.catalog.named(ListKind.PROMPTS).get(exchange.subject or "")
    if prompt is None or says_it_is_unknown(exchange):  # declared-capabilities-work reports that
        return
    if exchange.error and re.search(_REFUSES_TEXT, error_text_of(exchange)):
        message = f"an argument of the prompt takes no text: getting it got {exchange.outcome}"
        yield Violation(message, exchange, cause="text", fix=_TAKE_TEXT)
    if exchange.params.get("arguments") or required_arguments(prompt):
        return
    if exchange.error and exchange.code not in _REPORTED_ELSEWHERE:
        yield _failure("the prompt requires no argument, but getting it", exchange, context)
    elif (exchange.result or {}).get("messages") == []:
        yield Violation("the prompt has no messages", exchange, cause="empty")


def _failure(what: str, exchange: Exchange, context: RuleContext) -> Violation:
    """An SDK may keep the exception's words for its log."""
    raised = logged_exception(without_colour(stderr_in(context.records)))
    logged = f". Its stderr says: {one_line(raised.line)}" if raised else ""
    return Violation(f"{what} got {exchange.outcome}{logged}", exchange)
