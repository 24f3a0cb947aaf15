"""Tests that a model proposes, for the user to accept, edit or drop."""

from starlette.responses import RedirectResponse, Response

from mcprig.actions.evals.adviser import Adviser
from mcprig.actions.evals.suggest import SuggestOptions, propose
from mcprig.core.errors import UsageError
from mcprig.core.evals import EvalOptions
from mcprig.planning.spec_servers import server_of
from mcprig.specs.ask_test import AskTest
from mcprig.web.routing import PageRequest, action, page, url
from mcprig.web.runs.form import models_in
from mcprig.web.suites.pages import suite_named
from mcprig.web.suites.state import SuggestedTests


@action("/suite/suggest")
async def suggest(request: PageRequest) -> str:
    state, suite = request.state, suite_named(request.state, request["file"])
    spec = suite.spec
    if not spec.servers:
        raise UsageError("the suite names no server", suite.name)
    adviser = Adviser(EvalOptions(models=models_in(request) or tuple(spec.matrix.models)), spec.models)
    if adviser.setup_problem:
        raise UsageError(
            f"suggesting takes a model, but {adviser.setup_problem}. "
            "Name one, or set a key and start mcprig ui again."
        )
    servers = [
        named.with_protocol(server_of(spec, named, state.sandbox, state.variables))
        for named in spec.servers.values()
    ]
    taken = {text for case in suite.cases for text in (case.id, case.name)}
    taken |= {step.ask or "" for case in suite.cases for step in case.steps}
    options = SuggestOptions(settings=state.settings)
    state.unsaved.suggested[suite.name] = suggested = SuggestedTests()

    async def collect_suggestions() -> None:
        try:
            for server in servers:
                draft, tests = await propose(server, adviser, options, taken, lambda event: None)
                forms = filter(None, map(AskTest.from_native, tests))
                suggested.tests = dict(enumerate((*suggested.tests.values(), *forms), 1))
                suggested.warnings += [*draft.warnings, *(each.message for each in draft.findings)]
        finally:
            suggested.is_done = True

    state.start_task(collect_suggestions())
    return url("/suite/suggestions", file=suite.name)


@page("/suite/suggestions")
def suggestions(request: PageRequest) -> Response:
    suite = suite_named(request.state, request["file"])
    suggested = request.state.unsaved.suggested.get(suite.name)
    if suggested is None or (suggested.is_done and not (suggested.tests or suggested.warnings)):
        return RedirectResponse(url("/suite", file=suite.name))
    return request.render(
        "suites/suggestions.html", suite=suite, suggested=suggested, tests=dict(suggested.tests)
    )


@action("/suite/suggestions")
async def accept_or_drop(request: PageRequest) -> str:
    name = request["file"]
    suggested = request.state.unsaved.suggested.get(name, SuggestedTests())
    selected = request.number("accept", int) or request.number("drop", int)
    for number in [each for each in suggested.tests if selected in (None, each)]:
        if request["accept"] or request["all"] == "accept":
            suite_named(request.state, name).put_form(None, suggested.tests[number])
        del suggested.tests[number]
    if not suggested.tests:
        request.state.unsaved.suggested.pop(name, None)
    return url("/suite/suggestions", file=name)
