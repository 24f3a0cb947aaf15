"""The narrower of the user's choices wins, for all of a command."""

import json
from pathlib import Path

import pytest

from mcprig.core.policy import ToolMode, ToolPolicy
from tests.engine.evals.support import entry, part
from tests.published.install import offline
from tests.support import command, mcprig, named, python, stdio, wait_until, write_spec
from tests.web.support import Visitor

DATA = Path("data.txt")
PURGING = ("legacy", "purges")
PURGE = "- {name: purges, call: purge}"
RUN, READ_ONLY, NONE = (ToolPolicy(mode=mode) for mode in (ToolMode.RUN, ToolMode.READ_ONLY, ToolMode.NONE))
NEEDS_READY = python("open('ready')")


@pytest.fixture(autouse=True)
def _data(folder):
    DATA.write_text("real")


@pytest.fixture
def asks_to_purge(scripted):
    def write(tools, in_the_test=""):
        models = json.dumps({"m": entry(scripted(part(".", {"call": "purge"}, "Done.")))})
        test = f"- {{name: tidies, ask: Tidy up, {in_the_test} expect: {{calls: [purge]}}}}"
        write_spec(test, PURGING, head=f"models: {models}\nmatrix: {{models: [m]}}\ntools: {tools}\n")

    return write


@pytest.mark.parametrize(
    ("chosen", "below", "runs"),
    [
        (ToolPolicy(), RUN, {"reads", "writes"}),
        (ToolPolicy(), ToolPolicy(allow=("w*",)), {"reads", "writes"}),
        (READ_ONLY, RUN, {"reads"}),
        (READ_ONLY, ToolPolicy(allow=("w*",)), {"reads"}),
        (READ_ONLY, NONE, set()),
        (NONE, RUN, set()),
        (RUN, ToolPolicy(deny=("w*",)), {"reads"}),
        (ToolPolicy(mode=ToolMode.NONE, allow=("w*",)), RUN, {"writes"}),
    ],
)
def test_one_policy_over_another(chosen, below, runs):
    tools = [{"name": "reads", "annotations": {"readOnlyHint": True}}, {"name": "writes"}]

    assert {tool["name"] for tool in tools if not chosen.over(below).refusal(tool)} == runs


@pytest.mark.parametrize("tools", ["{mode: run}", "{allow: [purge]}"])
def test_flags_beat_what_a_spec_allows_a_model(tools, asks_to_purge):
    asks_to_purge(tools)
    for flags in (["--tools", "read-only"], ["--tools", "none"], ["--deny-tool", "pur*"]):
        assert mcprig("run", *flags).code != 2
        assert DATA.exists()

    assert mcprig("run").code == 0
    assert not (DATA.exists())


def test_the_choice_in_the_pages_beats_a_suites(asks_to_purge, ui):
    asks_to_purge("{mode: run}")
    visitor = Visitor(ui())
    for choice, survives in (("read-only", True), ("none", True), ("", False)):
        run = visitor.post("/runs", file="mcprig.yaml", tools=choice)["go"]
        wait_until(lambda run=run: "data-live" not in visitor.get(run)[1])
        assert DATA.exists() is survives


def test_the_sandbox_of_ui_holds_for_a_suite(ui):
    offline()
    write_spec(PURGE, PURGING)
    visitor = Visitor(ui("--sandbox"))
    run = visitor.post("/runs", file="mcprig.yaml")["go"]
    wait_until(lambda: "data-live" not in visitor.get(run)[1])

    assert mcprig("show", "--json").json["verdict"] == "passed"
    assert DATA.exists()


@pytest.mark.parametrize("head", ["", "setup: [{call: purge}]\n", "teardown: [{call: purge}]\n"])
def test_a_denied_tool_is_not_called_though_a_spec_names_it(head):
    write_spec(PURGE, PURGING, head=head)
    finished = mcprig("run", "--json", "--deny-tool", "purge")

    assert finished.code == 3
    assert DATA.exists()
    assert {(each["rule"], each["blame"]) for each in finished.findings()} == {("tool-allowed", "evidence")}


@pytest.mark.parametrize("flags", [["--tools", "read-only"], ["--deny-tool", "purge"], ["--sandbox"]])
def test_init_holds_the_users_own_tests_to_its_flags(flags):
    offline()
    write_spec(PURGE, PURGING)

    assert mcprig("init", *flags, *stdio(*PURGING)).code != 2
    assert DATA.exists()


@pytest.mark.parametrize(
    "words", [["init"], ["generate", "--merge"], ["fuzz", "--examples", 10, "--save", "mcprig.yaml"]]
)
def test_a_call_that_was_tried_on_other_data_does_not_reach_the_specs_own(words):
    write_spec("- {name: lists, list: tools}", PURGING)
    mcprig(*words, "--tools", "run", "--env", "DATA=scratch.txt", *stdio(*PURGING))

    assert "call: purge" in Path("mcprig.yaml").read_text()
    assert mcprig("run").code == 0
    assert DATA.exists()


@pytest.mark.parametrize("key", ["sandbox: true}", "env: {}}\ntools: {deny: [purge]}"])
def test_fuzz_keeps_to_the_spec_that_it_saves_in(key):
    offline()
    write_spec(PURGE, None, head=f"server: {{command: {json.dumps(command(*PURGING))}, {key}\n")
    finished = mcprig("fuzz", "--tools", "run", "--examples", 5, "--save", "mcprig.yaml", *stdio(*PURGING))

    assert finished.code != 2
    assert DATA.exists()


def test_a_sandboxed_spec_is_not_run_on_a_url():
    offline()
    write_spec(PURGE, None, head=f"server: {{command: {json.dumps(command(*PURGING))}, sandbox: true}}\n")
    with named("http", *PURGING) as server:
        refused = mcprig("run", *server)
        write_spec("- {name: purges, call: purge, sandbox: true}", PURGING)
        skipped = mcprig("run", "--json", *server)

    assert refused.code == 2
    assert "sandbox" in refused.err
    assert skipped.by_name() == {"purges": "skipped"}
    assert DATA.exists()


@pytest.mark.parametrize("flags", [["--sandbox"], ["--deny-tool", "purge"]])
def test_a_resumed_run_is_confined_as_the_first_was(flags):
    offline()
    write_spec(PURGE, PURGING, head=f"setup: [{{exec: {NEEDS_READY}}}]\n")
    first = mcprig("run", "--json", *flags)
    Path("ready").touch()
    resumed = mcprig("run", "--json", "--resume", first.json["run"])

    assert first.code == 3
    assert resumed.code == (0 if "--sandbox" in flags else 3)
    assert DATA.exists()
