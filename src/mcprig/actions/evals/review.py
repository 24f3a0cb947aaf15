"""How well are the tools described?"""

import asyncio
from collections.abc import Coroutine, Iterator
from typing import Any

from mcprig.actions.evals.adviser import Adviser, tools_in, why_no_tools
from mcprig.actions.inspect import inspect
from mcprig.advice.catalog import Tools
from mcprig.advice.plain_review import notes_on_set, notes_on_tool
from mcprig.advice.review import rate_set, rate_tool
from mcprig.core.eval_documents import Review, ToolReview
from mcprig.core.evals import NO_MODEL, EvalOptions
from mcprig.core.events import Listener
from mcprig.core.results import Verdict
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server
from mcprig.core.transcript import Usage
from mcprig.schemas.tokens import tool_tokens


async def review(
    server: Server,
    settings: RunSettings,
    options: EvalOptions,
    listener: Listener,
    stop: asyncio.Event | None = None,
) -> Review:
    adviser = None if options.is_disabled else Adviser(options)
    inspection = await inspect(
        adviser.selection.without_keys(server) if adviser else server, settings, listener, stop
    )
    if not (tools := tools_in(inspection)):
        verdict = Verdict.INCONCLUSIVE if inspection.verdict is Verdict.PASSED else inspection.verdict
        return Review(
            verdict=verdict,
            reason=inspection.reason or f"{why_no_tools(inspection).capitalize()}.",
            findings=inspection.findings,
            interrupted=inspection.interrupted,
        )
    result = plain_review(tools)
    if adviser is None or adviser.label == NO_MODEL:
        result.reason = (
            "With a model it also rates each description, and rewrites it: set a provider's key, or give "
            "--model."
        )
        return result

    async def rate_tool_set() -> None:
        result.ratings = await rate_set(tools, adviser.model, adviser.spent)

    def questions() -> Iterator[Coroutine[Any, Any, None]]:
        yield from (rate_tool(tool, tools, adviser.model, adviser.spent) for tool in result.tools)
        yield rate_tool_set()

    result.interrupted = not await adviser.ask_all(questions(), stop)
    scores = [tool.score for tool in result.tools if tool.score is not None]
    result.model, result.usage = adviser.label, Usage.of(adviser.spent)
    result.score = round(sum(scores) / len(scores), 2) if scores else None
    if adviser.errors or result.interrupted:
        result.verdict, result.reason = Verdict.INCONCLUSIVE, next(iter(adviser.errors), None)
    return result


def plain_review(tools: Tools) -> Review:
    return Review(
        verdict=Verdict.PASSED,
        tools=[
            ToolReview(tool=name, tokens=tool_tokens(tool), notes=list(notes_on_tool(name, tool)))
            for name, tool in tools.items()
        ],
        notes=list(notes_on_set(tools)),
    )
