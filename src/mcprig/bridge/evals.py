"""The methods of evals: models, the built-in agent and the judge."""

import asyncio
from functools import partial
from typing import Any, cast

from mcprig.bridge.advice import advice
from mcprig.bridge.failures import as_shown
from mcprig.bridge.results import KeptResult, result_document
from mcprig.bridge.scopes import FileScope
from mcprig.core.errors import UsageError
from mcprig.core.evals import ModelEntry
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.transcript import Judgement, Usage
from mcprig.models.providers import PROVIDERS, detected_model
from mcprig.testing import models
from mcprig.testing.batches import EvalCase, EvalCaseResult
from mcprig.testing.client import AsyncClient
from mcprig.testing.client_core import ClientCore
from mcprig.testing.eval_result import EvalResult, conversation_text
from mcprig.testing.evaluator import Evaluator
from mcprig.testing.judging import Judge

METHODS = (
    *("has_model", "script", "scripted_requests", "stop_script"),
    *("create", "run", "usage", "batch", "create_judge", "judge"),
)


def has_model(scope: FileScope, model: Any = None) -> bool:
    return models.has_model(_model(scope, model))


async def script(scope: FileScope, replies: list[JsonObject], latency: float) -> JsonObject:
    model = await asyncio.to_thread(models.ScriptedModel, replies, latency=latency / 1000)
    scope.stops[model] = partial(asyncio.to_thread, model.stop)
    return {"handle": scope.keep(model), "url": model.url}


def scripted_requests(scope: FileScope, model: int) -> list[JsonObject]:
    return scope.find(model, models.ScriptedModel).requests


async def stop_script(scope: FileScope, model: int) -> None:
    if stop := scope.stops.pop(scope.find(model, models.ScriptedModel), None):
        await stop()


def create(
    scope: FileScope, clients: dict[str, int], options: JsonObject, model: Any = None, judge: Any = None
) -> int:
    servers = {name: AsyncClient(scope.find(handle, ClientCore)) for name, handle in clients.items()}
    return scope.keep(
        Evaluator(servers, _model(scope, model, options), judge=_model(scope, judge), **options)
    )


async def run(
    scope: FileScope, evaluator: int, prompt: str, history: Any = None, inject: JsonObject | None = None
) -> JsonObject:
    """`history` is an earlier result, or messages."""
    earlier = _eval_result(scope, history) if isinstance(history, int) else history
    return _eval_document(scope, await scope.find(evaluator, Evaluator)._run(prompt, earlier, inject))


def usage(scope: FileScope, results: list[int]) -> Usage:
    return Usage.of(_eval_result(scope, each).usage for each in results) or Usage()


async def batch(scope: FileScope, evaluator: int, cases: list[JsonObject], concurrency: int) -> JsonObject:
    given = [EvalCase(**case) for case in cases]
    result = await scope.find(evaluator, Evaluator).arun_batch(given, concurrency=concurrency)
    counts = {
        name: int(getattr(result, name)) for name in ("total", "passed", "failed", "undecided", "skipped")
    }
    return {
        "counts": counts,
        "pass": bool(result),
        "usage": result.usage or Usage(),
        "duration": result.duration * 1000,
        "text": as_shown(str(result)),
        "cases": [_case_document(scope, each) for each in result.cases],
    }


def create_judge(scope: FileScope, settings: JsonObject, model: Any = None) -> int:
    return scope.keep(Judge(_model(scope, model, settings), **settings))


async def judge(
    scope: FileScope,
    question: JsonObject,
    judge: int | None = None,
    result: int | None = None,
    raw: Any = None,
) -> JsonObject:
    """With no `judge`, an agent's result is given to its evaluator's."""
    output = raw if result is None else scope.find(result, KeptResult).result
    asked = _eval_result(scope, result or 0)._judge if judge is None else scope.find(judge, Judge)
    return _judgement_document(await asked.aevaluate(output, **question))


def _model(scope: FileScope, given: Any, settings: JsonObject | None = None) -> models.ModelName:
    """A model's bare name is one of the provider whose key is set, unless the test gives a key or a URL."""
    if isinstance(given, int):
        return scope.find(given, models.ScriptedModel)
    is_bare = isinstance(given, str) and ":" not in given and given not in PROVIDERS
    named = (settings or {}).keys() & {"api_key", "base_url"}
    if named == {"api_key"} and (is_bare or given is None):
        raise UsageError("`apiKey` needs `provider` too, so that the key goes to no other")
    if not is_bare:
        return cast(models.ModelName, given)
    detected = None if named else detected_model()
    return f"{(detected or ModelEntry().provider).partition(':')[0]}:{given}"


def _eval_result(scope: FileScope, handle: int) -> EvalResult:
    result = scope.find(handle, KeptResult).result
    assert isinstance(result, EvalResult)
    return result


def _eval_document(scope: FileScope, result: EvalResult) -> JsonObject:
    return result_document(scope, result) | {
        "calls": result.calls,
        "usage": result.usage,
        "rounds": [(each.prompt, each.answer or "") for each in result._rounds],
        "conversation": conversation_text(result._rounds[-1:]),
    }


def _judgement_document(judgement: Judgement) -> JsonObject:
    scores = [{"score": each, "pass": each.passed} for each in judgement.scores]
    fields = {name: getattr(judgement, name) for name in ("passed", "score", "assessment", "usage")}
    return fields | {"scores": scores, "text": as_shown(judgement.assessment)}


def _case_document(scope: FileScope, case: EvalCaseResult) -> JsonObject:
    return {
        "verdict": case.verdict,
        "reason": case.reason and as_shown(advice(case.reason)),
        "result": None if case.result is None else _eval_document(scope, case.result),
        "judgement": None if case.judgement is None else _judgement_document(case.judgement),
    }
