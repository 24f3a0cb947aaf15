"""Tests that a model proposes, for the user to accept, edit or drop."""

import secrets

from msgspec import UNSET
from starlette.responses import RedirectResponse, Response

from mcprig.actions.evals.adviser import Adviser
from mcprig.actions.evals.suggest import SuggestOptions, propose
from mcprig.actions.suites import EditableSpec
from mcprig.core.documents import WrittenSpec
from mcprig.core.errors import UsageError
from mcprig.core.evals import EvalOptions
from mcprig.core.events import Event, RunFinished
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.templates import fill
from mcprig.core.text import clip, count
from mcprig.planning.spec_servers import server_of
from mcprig.specs.ask_test import AskTest
from mcprig.specs.spec import SpecServer
from mcprig.web.routing import ErrorWithLink, PageRequest, action, page, say, url
from mcprig.web.runs.form import models_in
from mcprig.web.suites.pages import suite_named
from mcprig.web.suites.state import SuggestedTests


@action("/suite/suggest")
async def suggest(request: PageRequest) -> Response:
    suite, suggested = suite_named(request.state, request["file"]), request.state.unsaved.suggested
    if not suite.spec.servers:
        raise ErrorWithLink(
            f"{suite.name} names no server.", "Settings", url("/suite/settings", file=suite.name)
        )
    problems: list[UsageError] = []
    warnings: list[str] = []
    added = 0
    for named in suite.spec.servers.values():
        try:
            tests, notes = await _suggest_for(request, suite, named)
        except UsageError as error:
            problems.append(error)
            continue
        waiting = suggested.setdefault(suite.name, SuggestedTests())
        waiting.tests = waiting.tests | {secrets.token_hex(6): test for test in tests}
        warnings += notes
        added += len(tests)
    if not added:
        raise problems[0]
    waiting.warnings = list(dict.fromkeys((*map(str, problems), *warnings)))
    return say(
        f"{count(added, 'test')} suggested for {suite.name}", url("/suite/suggestions", file=suite.name)
    )


async def _suggest_for(
    request: PageRequest, suite: EditableSpec, named: SpecServer
) -> tuple[list[JsonObject], list[str]]:
    """Returns at least one test for one of the suite's servers, and the warnings."""
    state, spec = request.state, suite.spec
    request.announce(f"Reading the tools of {suite.name}")
    adviser = Adviser(EvalOptions(models=models_in(request) or tuple(spec.matrix.models)), spec.models)
    if adviser.setup_problem:
        raise ErrorWithLink(
            f"Suggesting takes a model, but {adviser.setup_problem}.", "Set up a model", "/setup"
        )
    server = named.with_protocol(server_of(spec, named, state.sandbox, state.variables))
    waiting = state.unsaved.suggested.get(suite.name, SuggestedTests()).tests.values()
    prompts = [step.ask for case in suite.cases for step in case.steps] + [test["ask"] for test in waiting]
    taken = {text for case in suite.cases for text in (case.id, case.name)} | {
        test["name"] for test in waiting
    }
    taken |= {fill(prompt, lambda _: UNSET) for prompt in prompts if prompt}

    def listen(event: Event) -> None:
        if isinstance(event, RunFinished):
            request.announce(f"Asking {adviser.label} for tests of {suite.name}")

    written, tests = await propose(server, adviser, SuggestOptions(settings=state.settings), taken, listen)
    if tests:
        return tests, written.warnings
    if adviser.errors:
        raise ErrorWithLink(
            "\n".join(["No test was suggested.", *adviser.errors]), "Set up a model", "/setup"
        )
    if written.findings:
        raise ErrorWithLink(_why_none(written), "Settings", url("/suite/settings", file=suite.name))
    raise UsageError(_why_none(written))


def _why_none(written: WrittenSpec) -> str:
    *dropped, reason = written.warnings
    causes = (part for each in written.findings[:3] for part in (each.message, clip(each.stderr or "", 600)))
    return "\n".join([f"Nothing was added: {reason}.", *dropped[:5], *filter(None, causes)])


@page("/suite/suggestions")
def suggestions(request: PageRequest) -> Response:
    suite = suite_named(request.state, request["file"])
    suggested = request.state.unsaved.suggested.get(suite.name, SuggestedTests())
    if not (tests := {id: AskTest.from_native(test) for id, test in list(suggested.tests.items())}):
        return RedirectResponse(url("/suite", file=suite.name))
    return request.render("suites/suggestions.html", suite=suite, tests=tests, warnings=suggested.warnings)


@action("/suite/suggestions")
async def accept_or_drop(request: PageRequest) -> Response:
    name = request["file"]
    waiting = request.state.unsaved.suggested.get(name, SuggestedTests()).tests
    shown = request.all("shown") if request["all"] else [request["accept"] or request["drop"]]
    if not (ids := [id for id in dict.fromkeys(shown) if id in waiting]):
        message = "That has been accepted or dropped meanwhile, so nothing was done."
        raise ErrorWithLink(message, "Show what is waiting", url("/suite/suggestions", file=name))
    said = f"Dropped {count(len(ids), 'suggestion')}."
    if request["accept"] or request["all"] == "accept":
        tests = [waiting[id] for id in ids]
        names = suite_named(request.state, name).add_all(tests)
        said = f"Added {count(len(ids), 'test')} to {name}."
        for test, given in zip(tests, names, strict=True):
            if given != test["name"]:
                said += f" The name {test['name']!r} was taken, so that one is {given!r}."
    if gone := len(set(shown)) - len(ids):
        said += f" {gone} had been accepted or dropped meanwhile."
    for id in ids:
        del waiting[id]
    return say(said, url("/suite/suggestions" if waiting else "/suite", file=name))
