"""The server is not blamed for what the test put in place of its results."""

import pytest

from tests.engine.evals.support import SEARCH, errors, expects, judging, part, run, trial, verdict, write
from tests.support import quick_if

INJECTED, STUBBED = {"inject": {"search": {"error": "The index is down."}}}, {"stubs": {"search": "Nothing."}}


@pytest.mark.parametrize(
    ("overrides", "named", "blame"),
    [
        quick_if(True, INJECTED, "search", "agent"),
        quick_if(False, INJECTED, "", "agent"),
        quick_if(False, INJECTED, "mcp__shop__Search", "agent"),
        quick_if(False, STUBBED, "search", "agent"),
        quick_if(False, INJECTED, "get_order", "server"),
        quick_if(False, {}, "search", "server"),
    ],
)
def test_a_problem_that_the_judge_names(scripted, overrides, named, blame):
    problem = {"tool": named, "problem": "It fails.", "fix": "Mend it."}
    model = scripted(
        judging(verdict(0, "tea", server_problems=[problem])), part(".", SEARCH, "I found no tea.")
    )
    write(model, {"tea": expects(rubric="Finds the tea.") | overrides})

    assert errors(run()) == {("expect-rubric", blame)}
    assert len(trial("tea")["report"]["problems"]) == (blame == "server")
