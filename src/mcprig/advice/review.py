"""Asks a model to rate tool descriptions and to rewrite them."""

from typing import Annotated

from msgspec import Meta, Struct

from mcprig.advice.catalog import (
    PARAMETERS_SCHEMA,
    UNTRUSTED_DATA_NOTICE,
    ArgumentDescription,
    Tools,
    full_definitions,
    override_for,
    short_descriptions,
)
from mcprig.core.eval_documents import Rating, ToolReview
from mcprig.core.jsonvalue import JsonObject, compact
from mcprig.core.transcript import Usage
from mcprig.models.chat import ChatModel
from mcprig.models.structured import TEXT, UnusableReply, ask_for_json, fenced, strict_object

TOOL_ASPECTS = {
    "purpose": "It says what the tool does, and how that differs from its siblings.",
    "usage": "It says when to use the tool, when not to, and what to use instead.",
    "behaviour": "It discloses side effects, authorization, limits, and what cannot be undone.",
    "parameters": "It gives the parameters a meaning beyond what the schema shows.",
    "completeness": "It says enough for a tool this complex, and says what comes back.",
    "concision": "The key facts come first, and nothing is padding.",
}
SET_ASPECTS = {
    "overlap": "No two tools can be taken for one another.",
    "naming": "The names follow one pattern, and say what the tools do.",
    "size": "There are no more tools than the job needs.",
    "gaps": "Nothing that a user of these tools would expect is missing.",
}
_SCALE = "Rate each aspect from 1 (absent or misleading) to 5 (nothing to add), after one sentence of reason."
_RATING = strict_object(reason=TEXT, score={"type": "integer", "enum": [1, 2, 3, 4, 5]})
_MAX_SIBLINGS = 100


class _AspectRating(Struct):
    score: Annotated[int, Meta(ge=1, le=5)]
    reason: str


class _ReviewReply(Struct):
    ratings: dict[str, _AspectRating]
    description: str = ""
    parameters: list[ArgumentDescription] = []


async def rate_tool(review: ToolReview, tools: Tools, model: ChatModel, usages: list[Usage | None]) -> None:
    tool = tools[review.tool]
    task = (
        "You review how one tool of an MCP server is described to the models that must choose and call it. "
        f"{_SCALE} Then rewrite the description, and those of the parameters that need it. State "
        "nothing that the definition does not show."
    )
    siblings = short_descriptions([each for each in tools.values() if each is not tool][:_MAX_SIBLINGS])
    prompt = f"{fenced('tool', full_definitions([tool])[0])}\n{fenced('siblings', siblings)}"
    reply = await _ask(
        model, task, prompt, TOOL_ASPECTS, {"description": TEXT, "parameters": PARAMETERS_SCHEMA}, usages
    )
    review.ratings = _ratings(reply, TOOL_ASPECTS)
    review.score = round(sum(each.score for each in review.ratings.values()) / len(TOOL_ASPECTS), 2)
    review.rewrite = override_for(tool, reply.description, reply.parameters)


async def rate_set(tools: Tools, model: ChatModel, usages: list[Usage | None]) -> dict[str, Rating]:
    task = f"You review the tools of an MCP server as a set. {_SCALE}"
    prompt = fenced("tools", short_descriptions(tools.values()))
    return _ratings(await _ask(model, task, prompt, SET_ASPECTS, {}, usages), SET_ASPECTS)


async def _ask(
    model: ChatModel,
    task: str,
    prompt: str,
    aspects: dict[str, str],
    extra_fields: JsonObject,
    usages: list[Usage | None],
) -> _ReviewReply:
    def check(reply: _ReviewReply) -> None:
        if missing := [name for name in aspects if name not in reply.ratings]:
            raise UnusableReply(f"it does not rate {missing[0]}")

    schema = strict_object(ratings=strict_object(**dict.fromkeys(aspects, _RATING)), **extra_fields)
    system = f"{task} {UNTRUSTED_DATA_NOTICE}\n\nThe aspects: {compact(aspects)}"
    return await ask_for_json(model, system, prompt, schema, _ReviewReply, usages, check)


def _ratings(reply: _ReviewReply, aspects: dict[str, str]) -> dict[str, Rating]:
    return {name: Rating(reply.ratings[name].score, reply.ratings[name].reason) for name in aspects}
