"""Has a model write a first set of `ask:` tests."""

import asyncio
from pathlib import Path

from msgspec import Struct

from mcprig.actions.evals.adviser import Adviser, tools_in, why_no_tools
from mcprig.actions.inspect import inspect
from mcprig.actions.new_tests import NewTestWriter
from mcprig.advice.suggestions import Suggestions
from mcprig.core.documents import WrittenSpec
from mcprig.core.evals import EvalOptions
from mcprig.core.events import Listener
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.results import Verdict
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server, ServerFlags
from mcprig.core.text import some_of
from mcprig.specs.writer import spec_text
from mcprig.store.user_files import create_file, refuse_existing


class SuggestOptions(Struct, frozen=True, kw_only=True):
    output: Path | None = None
    per_tool: int = 2
    settings: RunSettings = RunSettings()
    evals: EvalOptions = EvalOptions()


async def suggest(
    server_flags: ServerFlags,
    server: Server,
    options: SuggestOptions,
    listener: Listener,
    stop: asyncio.Event | None = None,
) -> WrittenSpec:
    output, adviser = options.output, Adviser(options.evals)
    if output:
        refuse_existing(output, "Name another file with -o.")
    written, tests = await propose(server, adviser, options, set(), listener, stop)
    if not tests:
        return written
    writer = NewTestWriter(server_flags, server, output, options.settings)
    document = {
        **writer.entry.header(options.settings),
        "tests": [writer.native(test, None) for test in tests],
    }
    comment = "A model suggested these tests. Read each before you trust its verdict."
    written.text = spec_text(document, comment, as_json=bool(output and output.suffix == ".json"))
    written.tests = len(tests)
    written.warnings += writer.entry.warnings
    written.verdict = Verdict.INCONCLUSIVE if adviser.errors else Verdict.PASSED
    if output:
        create_file(output, written.text)
        written.file = output.as_posix()
    return written


async def propose(
    server: Server,
    adviser: Adviser,
    options: SuggestOptions,
    taken: set[str],
    listener: Listener,
    stop: asyncio.Event | None = None,
) -> tuple[WrittenSpec, list[JsonObject]]:
    """Returns the outcome and the tests. `taken` holds the names and prompts that are in use."""
    written = WrittenSpec(
        kind="suggest", verdict=Verdict.INCONCLUSIVE, file=None, text="", tests=0, warnings=[]
    )
    if adviser.setup_problem:
        written.warnings.append(
            f"it takes a model, but {adviser.setup_problem}. Set a provider's key, or give --model."
        )
        return written, []
    inspection = await inspect(adviser.selection.without_keys(server), options.settings, listener, stop)
    if not (tools := tools_in(inspection)):
        written.verdict = Verdict.INCONCLUSIVE if inspection.verdict is Verdict.PASSED else inspection.verdict
        written.findings, written.interrupted = inspection.findings, inspection.interrupted
        written.warnings.append(why_no_tools(inspection))
        return written, []
    suggestions = Suggestions(tools, taken)
    questions = (
        suggestions.ask(names, options.per_tool, adviser.model, adviser.spent)
        for names in suggestions.batches()
    )
    written.interrupted = not await adviser.ask_all(questions, stop)
    written.warnings += [*adviser.errors, *suggestions.warnings]
    if not suggestions.tests:
        written.warnings.append("no usable test was suggested")
    elif untested := [name for name in tools if name not in suggestions.called]:
        written.warnings.append(f"no suggested test calls {some_of(untested, 8)}")
    return written, suggestions.tests
