"""The page that compares two runs counts from the index, and the command from the trials."""

import pytest

from tests.engine.evals.support import SEARCH, entry, expects, part, run, write
from tests.support import mcprig, write_spec
from tests.web.support import Visitor, text_of


def page_of_both_runs(ui):
    first, second = (each["id"] for each in mcprig("runs", "--json").json["runs"])
    status, page = Visitor(ui()).get(f"/compare?run={first}&run={second}")
    assert status == 200
    return text_of(page)


def test_the_page_and_the_command_agree(ui, scripted):
    tests = dict.fromkeys(["same", "sometimes", "down"], expects(calls=["search"]))
    for trouble in ((), (part("sometimes", "No.", model="^weak", times=1), part("down", {"status": 500}))):
        model = scripted(*trouble, part(".", SEARCH))
        models = {name: entry(model, model=name) for name in ("good", "weak")}
        write(model, tests, models=models, matrix={"models": list(models), "runs": 2})
        run()

    overall = mcprig("compare", "previous", "last", "--json").json["overall"]
    assert [(each["name"], each["new"]) for each in overall["changed"]] == [("sometimes", [3, 4])]
    assert overall["new_rate"] == 0.875
    assert overall["unpaired"] == 1
    page = page_of_both_runs(ui)
    for said in ("100% to 88% on 2 tests", "100% to 75% on 2 tests", "sometimes 4/4", "3/4", "side: 1 test."):
        assert said in page
    assert "These are the first" not in page


def test_a_list_that_is_cut_says_so(ui):
    test = "- {name: t%d, call: add, with: {a: 1, b: 2}, expect: {data: {sum: %d}}}\n"
    for total in (3, 4):
        write_spec("".join(test % (number, total) for number in range(201)))
        mcprig("run")
    assert "These are the first 200 of 201." in page_of_both_runs(ui)


@pytest.mark.slow
def test_a_model_that_only_one_run_has_is_compared_or_named(scripted):
    model = scripted(part(".", "No.", model="^weak"), part(".", SEARCH))
    models = {name: entry(model, model=name) for name in ("good", "fine", "weak")}
    write(model, {f"t{number}": expects(calls=["search"]) for number in range(6)}, models=models)
    for names in ("good,fine", "good,weak"):
        run("--models", names)
    swapped = mcprig("compare", "previous", "last")
    assert swapped.code == 1
    assert "weak, in place of fine: 100% to 0%" in swapped.out

    run("--models", "good", "-k", "t0")
    assert "only one run has them: weak." in mcprig("compare", "previous", "last").out


def test_a_regression_in_a_test_with_no_agent_is_not_called_no_change(ui, scripted):
    model = scripted(part(".", SEARCH))
    for count in (3, 4):
        write(model, {"asked": expects(calls=["search"]), "called": SEARCH | expects(data={"count": count})})
        run()
    for said in (mcprig("compare", "previous", "last").out, page_of_both_runs(ui)):
        assert "1 test with no agent passed before, and now failed" in said
        assert "no change" not in said


@pytest.mark.slow
def test_one_test_that_fell_from_always_to_never_leaves_it_undecided(ui, scripted):
    for trouble in ((), (part("falls", "No."),)):
        write(
            scripted(*trouble, part(".", SEARCH)),
            dict.fromkeys(["falls", "stays"], expects(calls=["search"])),
        )
        run("--runs", "6")
    compared, page = mcprig("compare", "previous", "last"), page_of_both_runs(ui)

    assert compared.code == 3
    for said in (compared.out.lower(), page):
        assert "no verdict" in said
        assert "falls fell by more than chance explains" in said
    assert "Pass rate 50% of its trials with a verdict Compared 50% on 2 tests" in page


@pytest.mark.slow
def test_a_failure_with_nothing_to_be_compared_with_is_named(ui):
    test = "- {name: %s, call: add, with: {a: 1, b: 2}, expect: {data: {sum: %d}}}\n"
    for more in ("", test % ("fresh", 4)):
        write_spec(test % ("a", 3) + test % ("b", 3) + more)
        mcprig("run")

    for said in (mcprig("compare", "previous", "last").out.lower(), page_of_both_runs(ui)):
        assert "but new failures" in said
        assert "1 test with no verdict before now failed: fresh" in said
