import json
from pathlib import Path

import pytest

from mcprig.specs.discover import read_spec
from tests.support import command, mcprig, named, stdio, write_spec


def generated(path="mcprig.yaml"):
    return {test.get("name") or test["id"]: test for test in read_spec(Path(path)).source.document["tests"]}


def called():
    lines = Path("received").read_bytes().splitlines()
    return [json.loads(line)["params"]["name"] for line in lines if b'"tools/call"' in line]


@pytest.mark.parametrize("depth", ["shallow", "deep"])
@pytest.mark.parametrize("form", ["native", "workbench"])
def test_what_is_generated_runs_green_and_never_calls_what_may_write(depth, form):
    run = mcprig("generate", "--depth", depth, "--format", form, *stdio("both", "logged", "changeable"))

    assert run.code == 0
    assert "wipe works: not marked readOnlyHint" in run.out
    assert bool(called()) == (depth == "deep")
    assert mcprig("run", env={"CI": "true"}).code == 0
    assert "add" in called()
    assert "wipe" not in called()


def test_deep_expects_only_what_was_stable_and_marks_what_it_cannot_know():
    run = mcprig("generate", "--depth", "deep", "--json", *stdio("both", "changeable"))
    tests = generated()

    assert tests["status works"]["expect"] == {"data": {"name": "db", "note": "$${not a variable}"}}
    assert tests["find works"]["skip"] == "TODO: give a real value for key. It failed with: not found"
    assert "skip" not in tests["prompt greet works"]
    assert tests["add refuses a call without a"] == {
        "name": "add refuses a call without a",
        "call": "add",
        "with": {"b": 1},
        "expect": {"error": True},
    }
    assert run.json["skipped"] == 3
    assert len(run.json["warnings"]) == 4
    assert run.json["warnings"][0].startswith("reads note://logo: it expects no value")
    assert run.json["skipped_calls"] == 2


@pytest.mark.parametrize("form", ["native", "workbench"])
def test_it_is_red_when_the_server_changes(form):
    mcprig("generate", "--depth", "deep", "--format", form, *stdio("both", "changeable"))
    for variants in (["changeable", "subtracts"], ["changeable", "add_needs_c"], []):
        assert mcprig("run", *stdio("both", *variants)).code == 1


def test_a_merge_tries_its_drafts_with_the_specs_services_and_setup():
    spec = {
        "server": {"command": command("both", "logged", "changeable")},
        "services": [{"command": ["sh", "-c", "touch up; echo up; exec sleep 60"], "ready": {"log": "up"}}],
        "setup": [{"exec": "test -e up"}, {"call": "wipe"}],
        "after_each": [{"call": "add", "with": {"a": 40, "b": 2}}],
        "tests": [{"name": "pings", "request": "ping"}],
    }

    def merge(*flags, **changes):
        Path("mcprig.yaml").write_text(json.dumps(spec | changes))
        Path("received").write_text("")
        return mcprig("generate", "--merge", "--depth", "deep", "--include", "add", *flags)

    assert merge().code == 0
    assert generated()["add works"]["expect"] == {"data": {"sum": 2}}
    assert "wipe" in called()
    assert "setup was not run" in merge(*stdio("both", "logged")).out
    assert "wipe" not in called()
    assert merge("--deny-tool", "wipe").code == 3
    assert "wipe" not in called()
    assert "service" in merge(services=[{"command": "false", "ready": {"log": "up"}}]).err
    assert list(generated()) == ["pings"]


def test_a_file_is_never_overwritten():
    Path("mcprig.yaml").write_text("mine")
    run = mcprig("generate", *stdio("both", "logged"))
    assert run.code == 2
    assert "--merge" in run.err
    assert Path("mcprig.yaml").read_text() == "mine"
    assert not (Path("starts").exists())


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        (["--include", "prompts"], {"lists its prompts", "prompt greet works", "prompt hello works"}),
        (["--exclude", "resources,prompts", "--exclude", "a*"], {"lists its tools", "wipe works"}),
        (["--include", "wip?"], {"wipe works"}),
    ],
)
def test_include_and_exclude(flags, names):
    mcprig("generate", *flags, *stdio())
    assert generated().keys() == names


def test_one_failing_list_does_not_stop_the_rest():
    run = mcprig("generate", *stdio("legacy", "no_resource_list"))
    assert run.code == 0
    assert "resources/list got error -32601" in run.out
    assert {"add works", "prompt hello works"} <= generated().keys()
    assert mcprig("run").code == 0


def test_a_server_that_does_not_start_gives_no_file():
    run = mcprig("generate", *stdio("both", "exits_at_start"))
    assert run.code == 1
    assert "boom" in run.err
    assert not (Path("mcprig.yaml").exists())


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_merge_adds_only_what_is_new_and_keeps_every_byte(newline):
    path = write_spec("# why\n- name:   'mine'   # odd spacing\n  call: add\n  with: {a: 5, b: 5}", ("both",))
    before, after = (
        path.read_text().replace("\n", newline).encode(),
        f"# at the end{newline}timeout: 9{newline}".encode(),
    )
    path.write_bytes(before + after)

    assert mcprig("generate", "--merge", *stdio()).code == 0
    merged = path.read_bytes()
    assert merged.startswith(before)
    assert merged.endswith(after)
    assert "wipe works" in generated()
    assert "add works" not in generated()
    assert mcprig("run").code == 0
    assert "lacks nothing" in mcprig("generate", "--merge", *stdio()).out
    assert path.read_bytes() == merged


def test_an_include_that_fits_nothing_is_refused():
    run = mcprig("generate", "--merge", "--include", "add", "--include", "tool", *stdio())
    assert run.code == 2
    assert "'tool'" in run.err


def test_json_and_another_folder():
    Path("server.sh").write_text(f"exec {' '.join(command('both'))} $1")
    assert mcprig("generate", "-o", "tests/a.rig.json", "--", "sh", "server.sh").code == 0
    assert mcprig("generate", "--merge", "-o", "tests/a.rig.json", *stdio("both", "changeable")).code == 0
    assert "status works" in generated("tests/a.rig.json")
    assert mcprig("run", "-k", "add").code == 0


@pytest.mark.parametrize("form", ["native", "workbench"])
def test_no_secret_is_written(form):
    flags = ("generate", "--depth", "deep", "--format", form)
    mcprig(*flags, "--env", "API_KEY=sk-live-4f9a", "--env", "REGION=eu", *stdio("both", "returns_its_key"))
    with named("http", "both", "needs_token") as server:
        run = mcprig(*flags, "-o", "remote.yaml", "--header", "Authorization: Bearer right-token-1", *server)
        assert "set AUTHORIZATION" in run.out
        token = "right-token-1" if form == "native" else "Bearer right-token-1"
        assert mcprig("run", "remote.yaml", env={"AUTHORIZATION": token}).code == 0

    written = Path("mcprig.yaml").read_text() + Path("remote.yaml").read_text()
    assert "4f9a" not in written
    assert "right-token" not in written
    assert ": eu" not in written
