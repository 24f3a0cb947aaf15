"""Asks a model which texts a tool's result should contain."""

from msgspec import Struct

from mcprig.advice.catalog import UNTRUSTED_DATA_NOTICE
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.transcript import Usage
from mcprig.models.chat import ChatModel
from mcprig.models.structured import TEXT, ask_for_json, fenced, list_of, strict_object

_TASK = (
    "Each test calls a tool of an MCP server. For each, give up to three short texts that any correct result "
    "must contain, and that do not change from one call to the next. Give none where you cannot be sure. "
)


class _SuggestedAssertion(Struct):
    test: str
    contains: list[str]


class _AssertionsReply(Struct):
    assertions: list[_SuggestedAssertion]


async def suggest_expected_texts(
    tests: list[JsonObject], model: ChatModel, usages: list[Usage | None]
) -> dict[str, list[str]]:
    """Returns the expected texts by test name."""
    schema = strict_object(assertions=list_of(strict_object(test=TEXT, contains=list_of(TEXT))))
    reply = await ask_for_json(
        model, _TASK + UNTRUSTED_DATA_NOTICE, fenced("tests", tests), schema, _AssertionsReply, usages
    )
    return {each.test: [text for text in each.contains if text.strip()][:3] for each in reply.assertions}
