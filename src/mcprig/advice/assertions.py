"""Asks a model which texts a tool's result should contain."""

from msgspec import Struct

from mcprig.advice.catalog import DATA_ONLY
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.transcript import Usage
from mcprig.models.chat import ChatModel
from mcprig.models.structured import TEXT, ask_for, fenced, list_of, strictly

_TASK = (
    "Each test calls a tool of an MCP server. For each, give up to three short texts that any correct result "
    "must contain, and that do not change from one call to the next. Give none where you cannot be sure. "
)


class _SuggestedAssertion(Struct):
    test: str
    contains: list[str]


class _AssertionsReply(Struct):
    assertions: list[_SuggestedAssertion]


async def expected_words(
    tests: list[JsonObject], model: ChatModel, usages: list[Usage | None]
) -> dict[str, list[str]]:
    """Returns the expected texts by test name."""
    schema = strictly(assertions=list_of(strictly(test=TEXT, contains=list_of(TEXT))))
    reply = await ask_for(model, _TASK + DATA_ONLY, fenced("tests", tests), schema, _AssertionsReply, usages)
    return {each.test: [text for text in each.contains if text.strip()][:3] for each in reply.assertions}
