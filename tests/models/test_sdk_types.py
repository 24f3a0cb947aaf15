"""What we send and what the scripted model answers, held against the types of the providers' own SDKs."""

import inspect
from collections.abc import Iterable, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Required, Union, get_args, get_origin

import pytest
from anthropic import types as claude
from anthropic.resources.messages.messages import DEPRECATED_MODELS
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from genai_prices.data import providers as priced_providers
from openai.types import chat, responses
from openai.types.chat.chat_completion import Choice
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from openai.types.shared import chat_model
from pydantic import TypeAdapter
from typing_extensions import get_type_hints, is_typeddict

from mcprig.core.transcript import Screenshot
from mcprig.models.chat import (
    AssistantMessage,
    ChatRequest,
    ToolCallRequest,
    ToolDefinition,
    ToolMessage,
    UserMessage,
)
from mcprig.models.dialects import DIALECTS
from mcprig.models.providers import PROVIDERS
from mcprig.models.scripted_replies import WRITERS, ReplyToolCall, events_of
from mcprig.models.structured import TEXT, strict_object

REQUESTS = {
    "chat": CompletionCreateParamsNonStreaming,
    "responses": ResponseCreateParamsNonStreaming,
    "messages": MessageCreateParamsNonStreaming,
}
REPLIES = {"chat": chat.ChatCompletion, "responses": responses.Response, "messages": claude.Message}
EVENTS = {
    "chat": chat.ChatCompletionChunk,
    "responses": responses.ResponseStreamEvent,
    "messages": claude.RawMessageStreamEvent,
}
CALLS = [ReplyToolCall("c1", "find", '{"word":"tea"}'), ReplyToolCall("c2", "find", "{}")]
each_api = pytest.mark.parametrize("api", DIALECTS)


@cache
def fields_of(kind):
    marked = get_type_hints(kind, include_extras=True)
    return get_type_hints(kind), {key for key, hint in marked.items() if get_origin(hint) is Required}


def fits(value, kind):
    """pydantic would let an unknown key through, and would not look inside an `Iterable`."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return any(fits(value, each) for each in arguments)
    if origin is Literal:
        return value in arguments
    if is_typeddict(kind):
        hints, required = fields_of(kind)
        has_keys = isinstance(value, dict) and required <= value.keys() <= hints.keys()
        return has_keys and all(fits(member, hints[key]) for key, member in value.items())
    if origin and issubclass(origin, Mapping):
        return isinstance(value, dict)
    if origin and issubclass(origin, Iterable):
        return isinstance(value, list) and all(fits(item, arguments[0]) for item in value)
    return kind in (Any, object) or (kind in (str, int, float, bool, NoneType) and type(value) is kind)


def reply_of(api, text="Done.", calls=()):
    return WRITERS[api](text, list(calls), 10, 2) | {"model": "m"}


def body_of(api, *messages, **more):
    dialect = DIALECTS[api]
    return dialect.body(ChatRequest(messages=list(messages), **more)) | {"model": "m", dialect.limit_key: 9}


@each_api
def test_every_kind_of_message_is_sent_as_the_sdk_types_it(api):
    read = DIALECTS[api].completion
    body = body_of(
        api,
        UserMessage("Look.", [Screenshot("image/png", b"x")], "More."),
        read(reply_of(api, "Looking.", CALLS)).message,
        ToolMessage("c1", "tea"),
        ToolMessage("c2", "no word", is_error=True),
        read(reply_of(api)).message,
        UserMessage("Again."),
        AssistantMessage("From a history.", [ToolCallRequest("c3", "find", "{}")]),
        ToolMessage("c3", "tea"),
        AssistantMessage(""),
        system="Be brief.",
        tools=[ToolDefinition("find", "Finds.", {"type": "object"})],
        schema=strict_object(answer=TEXT),
    )
    assert fits(body, REQUESTS[api])
    assert not fits(body | {"unheard_of": 1}, REQUESTS[api])
    assert all(text in str(body) for text in ("More.", "Looking.", "From a history.", "c3"))


@each_api
@pytest.mark.parametrize("calls", [[], CALLS], ids=["answer", "calls"])
def test_the_scripted_model_answers_as_the_sdk_types_it(api, calls):
    reply, dialect = reply_of(api, calls=calls), DIALECTS[api]
    REPLIES[api].model_validate(reply)
    events = list(events_of(api, reply))
    TypeAdapter(list[EVENTS[api]]).validate_python(events)

    whole, streamed = dialect.completion(reply), dialect.completion(dialect.from_events(events))
    assert len(whole.message.tool_calls) == len(calls)
    assert (streamed.message.text, streamed.message.tool_calls, streamed.usage, streamed.cutoff) == (
        "Done.",
        whole.message.tool_calls,
        whole.usage,
        None,
    )


def test_of_all_the_ways_that_a_reply_can_end_only_these_are_whole():
    def whole(api, reasons, end):
        return {each for each in (*reasons, "new") if not DIALECTS[api].completion(end(each)).cutoff}

    finish_reasons = get_args(Choice.model_fields["finish_reason"].annotation)
    assert whole(
        "chat", finish_reasons, lambda why: {"choices": [{"message": {"content": "a"}, "finish_reason": why}]}
    ) == {"stop"}
    assert whole(
        "messages", get_args(claude.StopReason), lambda why: reply_of("messages") | {"stop_reason": why}
    ) == {"end_turn", "stop_sequence"}
    statuses = set(get_args(responses.ResponseStatus)) - {"failed"}  # which is retried
    assert whole("responses", statuses, lambda why: reply_of("responses") | {"status": why}) == {"completed"}


def test_anthropics_blocks_go_back_as_they_came():
    blocks = [
        {"type": "thinking", "thinking": "", "signature": "a"},
        {"type": "text", "text": "First."},
        {"type": "tool_use", "id": "c1", "name": "find", "input": {"word": "tea"}},
        {"type": "redacted_thinking", "data": "b"},
        {"type": "text", "text": "Second."},
        {"type": "tool_use", "id": "c2", "name": "find", "input": {}},
    ]
    claude.Message.model_validate(reply := reply_of("messages", calls=CALLS) | {"content": blocks})
    body = body_of("messages", DIALECTS["messages"].completion(reply).message)
    assert body["messages"][0]["content"] == blocks
    assert fits(body, REQUESTS["messages"])


def test_openais_items_keep_their_order_and_phase_and_commentary_is_no_answer():
    def said(text, phase):
        return reply_of("responses", text)["output"][0] | {"phase": phase}

    def read(*items):
        responses.Response.model_validate(reply := reply_of("responses") | {"output": list(items)})
        return DIALECTS["responses"].completion(reply).message

    thought = {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "x"}
    first, second = reply_of("responses", "", CALLS)["output"]
    body = body_of("responses", read(thought, said("Wait.", "commentary"), first, thought, second))
    assert [item.get("phase", item["type"]) for item in body["input"]] == [
        "reasoning",
        "commentary",
        "function_call",
        "reasoning",
        "function_call",
    ]
    assert fits(body, REQUESTS["responses"])
    assert read(said("Coffee?", "commentary"), said("Tea.", "final_answer")).text == "Tea."


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_openai_gets_properties_for_a_tool_that_has_none(api):
    (tool,) = body_of(api, tools=[ToolDefinition("now", "", {"type": "object"})])["tools"]
    assert tool.get("function", tool)["parameters"] == {"type": "object", "properties": {}}


def test_no_default_model_is_unknown_or_deprecated():
    listed, _, deprecated = inspect.getsource(chat_model).partition("Deprecated values")
    assert "shutdown date" in deprecated
    for provider in ("openai", "openrouter"):
        name = '"' + PROVIDERS[provider].default_model.removeprefix("openai/") + '"'
        assert name in listed
        assert name not in deprecated
    assert PROVIDERS["anthropic"].default_model in get_args(get_args(claude.Model)[0])
    assert PROVIDERS["anthropic"].default_model not in DEPRECATED_MODELS
    priced = {each.id: each for each in priced_providers}
    for provider in PROVIDERS.values():
        if provider.default_model and provider.priced_as:
            assert not priced[provider.priced_as].find_model(provider.default_model).deprecated
