"""Has a model add assertions to drafted tests."""

import asyncio

from mcprig.core.catalog import Catalog, ListKind
from mcprig.core.errors import UsageError
from mcprig.core.evals import EvalOptions
from mcprig.core.text import clip
from mcprig.drafting.drafts import DraftTest

_BATCH = 10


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
                "test": each.name,
                "tool": full_definitions([tools[each.step["call"]]])[0],
                "arguments": each.step.get("with", {}),
                "results": [clip(text, 1000) for text in each.texts[:2]],
            }
            for each in batch
        ]
        words = await suggest_expected_texts(shown, adviser.model, adviser.spent)
        for each in batch:
            each.suggested = [
                word for word in words.get(each.name, ()) if all(word in text for text in each.texts)
            ]

    await adviser.ask_all(
        (ask(calls[start : start + _BATCH]) for start in range(0, len(calls), _BATCH)), stop
    )
    untried = [
        f"{each.name}: a model suggested an assertion, which was not tried"
        for each in calls
        if each.suggested and not each.texts
    ]
    return [*(f"no assertions were suggested: {trouble}" for trouble in adviser.troubles), *untried]
