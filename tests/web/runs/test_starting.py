"""A run starts as its form says, and its command line says the same."""

import re
import shlex
from html import unescape
from pathlib import Path

import pytest

from tests.engine.evals.every_outcome import PRICE
from tests.engine.evals.support import SEARCH, entry, expects, part, run, write
from tests.support import mcprig, write_spec
from tests.web.support import Visitor

ADDS = "- {name: adds, call: add, with: {a: 1, b: 2}, expect: {snapshot: true}}"


def command_on(visitor, path):
    page = visitor.wait_for(path, "Copy command")
    return shlex.split(unescape(re.search(r'data-copy="(mcprig [^"]*)"', page)[1]))


def test_the_command_has_the_limits_and_the_typed_flags_and_does_the_same(ui):
    write_spec(ADDS)
    visitor = Visitor(ui("--max-items", "77"))
    path = visitor.post("/runs", file="mcprig.yaml", strict="yes", flags="--timeout 9 --update-snapshots")[
        "go"
    ]
    words = command_on(visitor, path)

    assert " ".join(words) == "mcprig run mcprig.yaml --max-items 77 --strict --timeout 9 --update-snapshots"
    assert list(Path().rglob("__snapshots__"))
    assert command_on(visitor, visitor.post(f"{path}/again")["go"]) == words
    assert mcprig(*words[1:]).code == 0


def test_flags_that_a_page_cannot_follow_are_refused(ui):
    write_spec(ADDS)
    visitor = Visitor(ui())
    for typed, problem in {
        "--timeot 3": "--timeout",
        "--timeout soon": "'soon' is not a valid",
        "--junit out.xml": "--junit works only in a terminal",
        "--watch": "only in a terminal",
        "--help": "No such option",
        "-- touch started": "'touch' is no flag",
        "other.rig.yaml": "is no flag",
        "--baseline ../report.json": "outside the project",
        "--judge scripted:../replies.yaml": "outside the project",
        "--system 'Be": "unclosed quote",
    }.items():
        assert problem in visitor.post("/runs", flags=typed)["error"], typed
    assert "'--runs'" in visitor.post("/runs", runs="many")["error"]
    assert mcprig("runs", "--json").json["runs"] == []


def test_with_every_model_unticked_nothing_runs_but_a_test_that_needs_none(ui, scripted):
    model = scripted(part(".", SEARCH))
    write(model, {"asks": expects(calls=["search"]), "calls": SEARCH})
    visitor, form = Visitor(ui()), {"file": "mcprig.yaml", "has_choices": "yes"}

    assert "no model is chosen" in visitor.post("/runs", agents="builtin", **form)["error"]
    assert "tick an agent" in visitor.post("/runs", models="m", **form)["error"]
    visitor.wait_for(visitor.post("/runs", only="calls", **form)["go"], "Pass rate 100% 1 of 1")
    assert not model.requests


@pytest.mark.slow
def test_a_run_that_has_ended_says_so_when_it_is_stopped(ui):
    write_spec(ADDS)
    run = mcprig("run", "--json").json["run"]

    assert Visitor(ui()).post(f"/runs/{run}/stop")["say"] == "It had already ended"


@pytest.mark.slow
def test_a_capped_run_is_resumed_with_a_higher_cap_once_its_model_is_there(ui, scripted):
    model = scripted(part(".", SEARCH))
    write(
        model,
        {"asks": expects(calls=["search"])},
        models={"m": entry(model, price=PRICE, api_key="${env:KEY}")},
    )
    capped = run("--max-cost", "0.0001", env={"KEY": "made-up"}).json
    visitor, path = Visitor(ui()), f"/runs/{capped['run']}"
    assert "Resume with them" in visitor.get(path)[1]

    assert "KEY is not set" in visitor.post(f"{path}/again", how="resume")["error"]
    visitor.post("/setup/variable", name="KEY", value="made-up")
    visitor.post(f"{path}/again", how="resume", flags="--max-cost 5")
    visitor.wait_for(path, "Pass rate 100% 1 of 1")


@pytest.mark.slow
def test_the_tests_after_a_failure_with_bail_are_not_run(ui):
    write_spec(f"- {{name: wrong, call: add, with: {{a: 1, b: 2}}, expect: {{data: {{sum: 4}}}}}}\n{ADDS}")
    visitor = Visitor(ui())
    page = visitor.wait_for(visitor.post("/runs", flags="--bail")["go"], "Failed 1 Not run 1")

    assert "Resume" in page
    assert "1 failed, 1 not run" in mcprig("show").out
