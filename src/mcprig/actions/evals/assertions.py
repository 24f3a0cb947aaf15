"""Has a model add assertions to drafted tests."""

import asyncio

from mcprig.core.catalog import Catalog, ListKind
from mcprig.core.errors import UsageError
from mcprig.core.evals import EvalOptions
from mcprig.core.text import clip
from mcprig.drafting.drafts import DraftTest

_BATCH_SIZE = 10


async def suggest_assertions(
    drafts: list[DraftTest], catalog: Catalog, stop: asyncio.Event | None
) -> list[str]:
    """Returns warnings. Where the tool was tried, only what held every time is kept."""
    from mcprig.actions.evals.adviser import Adviser
    from mcprig.advice.assertions import suggest_expected_texts
    from mcprig.advice.catalog import full_definitions

    try:
        adviser = Adviser(EvalOptions())
    except UsageError as error:
        return [f"no assertions were suggested: {error}"]
    tools = catalog.named(ListKind.TOOLS)
    calls = [draft for draft in drafts if "call" in draft.step and not draft.is_negative]

    async def ask(batch: list[DraftTest]) -> None:
        shown = [
            {
                "test": draft.name,
                "tool": full_definitions([tools[draft.step["call"]]])[0],
                "arguments": draft.step.get("with", {}),
                "results": [clip(text, 1000) for text in draft.texts[:2]],
            }
            for draft in batch
        ]
        suggested = await suggest_expected_texts(shown, adviser.model, adviser.spent)
        for draft in batch:
            draft.suggested = [
                expected
                for expected in suggested.get(draft.name, ())
                if all(expected in text for text in draft.texts)
            ]

    questions = (ask(calls[start : start + _BATCH_SIZE]) for start in range(0, len(calls), _BATCH_SIZE))
    await adviser.ask_all(questions, stop)
    untried = [
        f"{draft.name}: a model suggested an assertion, which was not tried"
        for draft in calls
        if draft.suggested and not draft.texts
    ]
    return [*(f"no assertions were suggested: {error}" for error in adviser.errors), *untried]
