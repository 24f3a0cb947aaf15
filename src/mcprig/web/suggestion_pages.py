"""Tests that a model proposes, for the user to accept, edit or drop."""

from starlette.responses import RedirectResponse, Response

from mcprig.actions.evals.adviser import Adviser
from mcprig.actions.evals.suggest import SuggestOptions, propose
from mcprig.core.errors import UsageError
from mcprig.core.evals import EvalOptions
from mcprig.planning.spec_servers import server_of
from mcprig.specs.ask_test import AskTest
from mcprig.web.routing import PageRequest, action, page, url
from mcprig.web.run_form import models_in
from mcprig.web.state import SuggestedTests
from mcprig.web.suite_pages import suite_named


@action("/suite/suggest")
async def suggest(asked: PageRequest) -> str:
    state, suite = asked.state, suite_named(asked.state, asked["file"])
    spec = suite.spec
    if not spec.servers:
        raise UsageError("the suite names no server", suite.name)
    adviser = Adviser(EvalOptions(models=models_in(asked) or tuple(spec.matrix.models)), spec.models)
    if adviser.setup_problem:
        raise UsageError(
            f"suggesting takes a model, but {adviser.setup_problem}. "
            "Name one, or set a key and start mcprig ui again."
        )
    servers = [
        named.with_protocol(server_of(spec, named, state.sandbox, state.variables))
        for named in spec.servers.values()
    ]
    taken = {
        text
        for case in suite.cases
        for text in (case.id, case.name, *(step.ask or "" for step in case.steps))
    }
    state.suggested[suite.name] = suggested = SuggestedTests()

    async def work() -> None:
        try:
            for server in servers:
                written, tests = await propose(
                    server, adviser, SuggestOptions(settings=state.settings), taken, lambda event: None
                )
                forms = filter(None, map(AskTest.from_native, tests))
                suggested.tests = dict(enumerate((*suggested.tests.values(), *forms), 1))
                suggested.warnings += [*written.warnings, *(each.message for each in written.findings)]
        finally:
            suggested.is_done = True

    state.begin(work())
    return url("/suite/suggestions", file=suite.name)


@page("/suite/suggestions")
def suggestions(asked: PageRequest) -> Response:
    suite = suite_named(asked.state, asked["file"])
    suggested = asked.state.suggested.get(suite.name)
    if suggested is None or (suggested.is_done and not (suggested.tests or suggested.warnings)):
        return RedirectResponse(url("/suite", file=suite.name))
    return asked.page("suggestions.html", suite=suite, suggested=suggested, tests=dict(suggested.tests))


@action("/suite/suggestions")
async def decide(asked: PageRequest) -> str:
    name = asked["file"]
    suggested = asked.state.suggested.get(name, SuggestedTests())
    chosen = asked.number("accept", int) or asked.number("drop", int)
    for number in [each for each in suggested.tests if chosen in (None, each)]:
        if asked["accept"] or asked["all"] == "accept":
            suite_named(asked.state, name).put_form(None, suggested.tests[number])
        del suggested.tests[number]
    if not suggested.tests:
        asked.state.suggested.pop(name, None)
    return url("/suite/suggestions", file=name)
