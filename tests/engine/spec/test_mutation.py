"""`run --mutate`."""

from pathlib import Path

from tests.support import mcprig, write_spec


def test_it_lists_what_each_test_does_not_notice():
    write_spec("""
        - {name: strict, call: add, with: {a: 1, b: 2}, expect: {data: {sum: 3}}}
        - {name: snapshot, call: add, with: {a: 1, b: 2}, expect: {snapshot: true}}
        - {name: lax, call: add, with: {a: 1, b: 2}}
        - {name: refusal, call: add, with: {a: one}, expect: {error: true}}
        - {name: either, call: add, with: {a: one}, expect: {error: {optional: true}}}
        - {name: steps, steps: [{read: "note://1", expect: {text: {contains: milk}}}, {read: "note://2"}]}
        - {name: lists, list: prompts}
        - {name: fails, call: add, with: {a: 1, b: 2}, expect: {data: {sum: 4}}}
    """)
    run = mcprig("run", "--mutate", "--json", env={"CI": ""})

    missed = {
        each["name"]: each["mutations"] and each["mutations"]["unnoticed"] for each in run.json["results"]
    }
    assert "$.prompts emptied" in missed.pop("lists")
    assert missed == {
        "strict": [],
        "snapshot": [],
        "lax": ["$.sum changed"],  # the outputSchema notices a dropped one
        "refusal": [],
        "either": ["a success"],
        "steps": ["step 2: another text"],
        "fails": None,
    }
    assert '"sum": 3' in Path("__snapshots__/mcprig/snapshot.json").read_text()
    assert run.code == 1
    assert "4 of 7 tests missed some" in mcprig("show").out
