"""The requests whose params or results need more than passing on."""

from collections.abc import Mapping
from typing import Any, TypeVar

from mcprig.core.catalog import ListKind
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_list, as_object
from mcprig.core.steps import CompletionRequest, Step, request_of
from mcprig.testing.conversation import Conversation
from mcprig.testing.errors import ServerFault
from mcprig.testing.jsonable import arguments_of
from mcprig.testing.results import Prompt, PromptResult, Resource, Result, Tool

Listed = TypeVar("Listed", Tool, Resource, Prompt)


async def listed(conversation: Conversation, shape: type[Listed], kind: str) -> list[Listed]:
    return shape.all_of(await conversation.listed(ListKind[kind.upper()]))


async def prompt(
    conversation: Conversation,
    name: str,
    given: Mapping[str, Any] | None,
    named: JsonObject,
    timeout: float | None,
) -> PromptResult:
    step = Step(prompt=name, arguments=arguments_of(given, named))
    return await conversation.ask(PromptResult, *request_of(step), timeout)


async def complete(
    conversation: Conversation, argument: str, value: str, prompt: str | None, resource: str | None
) -> list[str]:
    if bool(prompt) == bool(resource):
        raise UsageError("complete() needs either prompt= or resource=")
    step = Step(complete=CompletionRequest(argument=argument, value=value, prompt=prompt, resource=resource))
    if not (result := await conversation.ask(Result, *request_of(step), None)):
        raise ServerFault(f"completion/complete got {result!r}")
    return as_list(as_object(result.data.get("completion")).get("values"))
