"""Answers the `inputRequests` of 2026-07-28, which come in a result or in a task."""

from mcprig.core.evidence import Exchange
from mcprig.core.jsonvalue import JsonObject, as_object, as_text
from mcprig.wire.answers import ClientAnswers
from mcprig.wire.errors import InputUnavailable

MAX_INPUT_ROUNDS = 16


async def answer_inputs(answers: ClientAnswers, requests: JsonObject, call: Exchange) -> JsonObject:
    responses = {}
    for key, wanted in requests.items():
        method, params = as_text(as_object(wanted).get("method")), as_object(as_object(wanted).get("params"))
        if not answers.covers(method, params):
            raise InputUnavailable(f"{call.method} asks for {method}, which has no answer", call)
        responses[key] = await answers.answer(method, params)
    return responses


async def inputs_for_retry(answers: ClientAnswers, exchange: Exchange) -> JsonObject:
    """The params to add to a request whose result was `input_required`."""
    result, inputs = exchange.result or {}, {}
    if requests := as_object(result.get("inputRequests")):
        inputs["inputResponses"] = await answer_inputs(answers, requests, exchange)
    if "requestState" in result:
        inputs["requestState"] = result["requestState"]
    if not inputs:
        raise InputUnavailable(f"{exchange.method} wants input but does not say which", exchange)
    return inputs
