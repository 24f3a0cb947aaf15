"""What particular providers do that their SDKs' types do not show. docs/sources.md has the sources."""

import json
import logging

import pytest

from mcprig import Judge
from mcprig.core.evals import ModelEntry
from mcprig.core.transcript import Screenshot
from mcprig.models.chat import ChatRequest, ToolDefinition, UserMessage
from mcprig.models.dialects import DIALECTS
from mcprig.models.providers import access_for
from mcprig.models.refusals import error_for_response, status_in
from tests.engine.evals.support import judging, verdict
from tests.systems import not_under_wine

REQUEST = ChatRequest(
    messages=[UserMessage("Hi", [Screenshot("image/png", b"x")])],
    tools=[ToolDefinition("list_flagged", "", {})],
)
WAIT = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "7.5s"}


@pytest.mark.parametrize(
    ("status", "error", "kind", "says"),
    [
        (403, {"message": "No.", "metadata": {"flagged_input": "my credit balance"}}, "request", "filter"),
        (403, {"message": "Blocked by a guardrail"}, "request", "filter"),
        (400, {"message": "Filtered in this context", "code": "content_filter"}, "request", "filter"),
        (403, {"message": "Not for this key"}, "setup", "key was refused"),
        (400, {"message": "Invalid schema for function 'list_flagged'"}, "schema", "refuses a tool"),
        (404, {"message": "No endpoints found that support image input"}, "request", "takes images"),
        (400, {"message": "To use function tools, use /v1/responses"}, "request", "api: responses"),
        (400, {"message": "`/context`: expected array", "code": "tool_use_failed"}, "bad_call", "malformed"),
        (500, {"message": "error parsing tool call: raw='{\"input_schema'"}, "bad_call", "malformed"),
        (402, {"message": "Pay first"}, "setup", "no credit"),
    ],
)
def test_only_what_holds_for_every_request_stops_a_model(status, error, kind, says):
    refusal = error_for_response(status, json.dumps({"error": error}).encode(), {}, REQUEST)
    assert refusal.kind == kind
    assert says in f"{refusal} {refusal.fix}"


@pytest.mark.parametrize(
    ("status", "body", "headers"),
    [(429, [{"error": {"details": [{}, WAIT]}}], {}), (402, {"error": {}}, {"retry-after": "7.5"})],
)
def test_a_wait_is_read_wherever_the_provider_gives_it(status, body, headers):
    refusal = error_for_response(status, json.dumps(body).encode(), headers, REQUEST)
    assert (refusal.kind, refusal.retry_after) == ("busy", 7.5)


def test_a_status_may_come_in_the_body():
    assert status_in(b'{"error": {"code": 403}}') == 403
    assert status_in(b"<html>") is None


def test_thinking_that_is_only_in_the_total_counts_as_output():
    usage = {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 900}
    completion = DIALECTS["chat"].completion({"choices": [{"message": {"content": "a"}}], "usage": usage})
    assert completion.usage.output_tokens == 880


def test_streamed_calls_need_no_index():
    calls = [{"id": id, "function": {"name": "find", "arguments": "{}"}} for id in "ab"]
    events = [{"choices": [{"delta": {"tool_calls": calls}, "finish_reason": "stop"}]}]
    completion = DIALECTS["chat"].completion(DIALECTS["chat"].from_events(events))
    assert [call.name for call in completion.message.tool_calls] == ["find", "find"]


@pytest.mark.parametrize(("path", "api"), [("", "responses"), ("/openai/deployments/d", "chat")])
def test_azure_uses_responses_where_its_address_has_them(path, api):
    entry = ModelEntry(provider="azure", model="d", base_url=f"http://127.0.0.1:1{path}")
    assert access_for("a", entry).api == api


@pytest.mark.parametrize(
    "provider", ["openai", pytest.param("anthropic", marks=not_under_wine("a socket has no TCP_KEEPINTVL"))]
)
def test_our_requests_stay_out_of_a_log_that_a_server_switched_on(scripted, caplog, provider):
    model = scripted(judging(verdict(1, "tea")))
    caplog.set_level(logging.DEBUG)
    assert Judge(f"{provider}:m", base_url=model.url).evaluate("tea", "Is tea.")
    logging.getLogger("httpx2").info("the server's own")
    assert [each.message for each in caplog.records if each.name != "asyncio"] == ["the server's own"]
