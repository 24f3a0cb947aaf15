import json
from pathlib import Path

import pytest

from tests.support import mcprig, named, stdio, write_spec

ADDS = "- {name: adds, call: add, with: {a: 1, b: 2}}\n"


def save(name, *server):
    Path(name).write_text(mcprig("inspect", "--json", "--revisions", *stdio(*server)).out)


def breaking(run):
    return [change["message"] for change in run.json["changes"] if change["breaking"]]


@pytest.mark.parametrize(
    ("server", "breaks"),
    [
        (["both"], []),
        (["both", "changeable"], []),
        (["both", "add_needs_c"], ["input c: it is new, and required"]),
        (["legacy"], ["it no longer speaks 2026-07-28"]),
        (
            ["both", "hides_its_prompts"],
            ["it no longer declares prompts", "it was removed", "it was removed"],
        ),
    ],
)
def test_a_saved_catalog_against_a_live_server(server, breaks):
    save("old.json")
    run = mcprig("diff", "--json", "old.json", *stdio(*server))
    assert run.code == bool(breaks)
    assert breaking(run) == breaks


def test_descriptions_and_tokens():
    save("old.json")
    save("new.json", "both", "long_description")
    run = mcprig("diff", "old.json", "new.json")
    assert run.code == 0
    assert "- Does add." in run.out
    assert "tokens (+4," in run.out
    assert mcprig("diff", "old.json", "new.json", "--max-tokens", "500").code == 1
    assert mcprig("diff", "new.json", "old.json", "--max-tokens", "500").code == 0


def test_two_urls():
    with named("http", "both") as old, named("http", "both", "add_needs_c") as new:
        assert mcprig("diff", *old, *new).code == 1
        assert mcprig("diff", *old, *old).code == 0


def test_a_server_that_cannot_be_listed_is_never_safe():
    save("old.json")
    run = mcprig("diff", "old.json", *stdio("both", "exits_at_start"))
    assert run.code == 1
    assert "boom" in run.out
    save("broken.json", "both", "exits_at_start")
    assert mcprig("diff", "broken.json", "old.json").code == 2


def test_two_specs():
    write_spec(ADDS + "- {name: gone, call: count}\n- {name: same, call: count}", name="old.yaml")
    write_spec(
        "- {name: new, call: count}\n- {call: count, name: same}\n" + ADDS.replace("2", "3"), name="new.yaml"
    )
    run = mcprig("diff", "--json", "old.yaml", "new.yaml")
    assert {change["subject"]: change["breaking"] for change in run.json["changes"]} == {
        "adds": True,
        "gone": True,
        "new": False,
    }
    save("catalog.json")
    assert "cannot be compared" in mcprig("diff", "old.yaml", "catalog.json").err


def test_two_runs_differ_on_the_wire_though_both_passed():
    write_spec(ADDS, None)
    Path("legacy.json").write_text(mcprig("run", "--json", *stdio("legacy")).out)
    mcprig("run", *stdio("modern"))
    upgraded = mcprig("diff", "--json", "legacy.json", "last")
    assert upgraded.code == 0
    assert len(upgraded.json["changes"]) == 1
    assert mcprig("run", *stdio("modern", "subtracts")).code == 0
    assert "tools/call add: $.structuredContent.sum went from 3 to 0" in breaking(
        mcprig("diff", "--json", "previous", "last")
    )


def test_a_name_that_is_listed_again_with_another_definition_breaks():
    Path("old.json").write_text(text := mcprig("inspect", "--json", *stdio("legacy")).out)
    catalog = json.loads(text)
    catalog["tools"].append({**catalog["tools"][0], "description": "Something else."})
    Path("new.json").write_text(json.dumps(catalog))
    run = mcprig("diff", "old.json", "new.json")
    assert run.code == 1
    assert "listed again" in run.out
    assert mcprig("diff", "new.json", "new.json").code == 0
