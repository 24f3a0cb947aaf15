"""`ready --submission`."""

import json
from pathlib import Path

import pytest

from mcprig.core.hints import HINTS, HintComparison, HintStanding, ToolHints
from mcprig.drafting.submission import draft_submission, merged_submission
from tests.support import mcprig, stdio, write_spec

SERVER = ("legacy", "is_ready_for_directories")
FILE = Path("chatgpt-app-submission.json")
TESTS = """
- {name: adds, ask: What is 2 and 3?, expect: {calls: [{tool: add, with: {a: 2}}], mentions: [5]}}
- {name: adds again, ask: Sum 4 and 4, expect: {in_order: [add, add]}}
- {name: chats, ask: Tell me a joke, expect: {max_calls: 0}}
- {name: stays out, ask: What is a sum?, expect: {never: [add]}}
- {name: skipped, skip: true, ask: Not yet, expect: {calls: [add]}}
- {name: private, ask: "Add ${env:HOME}", expect: {calls: [add]}}
- {name: no prompt, list: tools}
"""


def draft(*words):
    run = mcprig("ready", "--for", "chatgpt", "--json", "--submission", FILE, *(words or stdio(*SERVER)))
    assert run.code == 0, run.err
    return run.json["notes"], json.loads(FILE.read_text(encoding="utf-8-sig"))


def test_the_draft_has_the_specs_prompts_and_marks_the_rest():
    notes, drafted = draft("--spec", write_spec(TESTS, SERVER))

    assert (drafted["schema_version"], drafted["app_info"]["display_name"]) == (1, "sound")
    assert len(drafted["app_info"]["subtitle"]) <= 30
    assert drafted["tools"]["add"]["annotations"]["readOnlyHint"] is True
    assert drafted["test_cases"][0] == {
        "description": "adds",
        "user_prompt": "What is 2 and 3?",
        "tools_triggered": "add",
        "expected_output": "The answer mentions 5.",
    }
    todo = "TODO: fill this in"
    assert [each["user_prompt"] for each in drafted["test_cases"][1:]] == ["Sum 4 and 4", todo, todo, todo]
    assert [each["user_prompt"] for each in drafted["negative_test_cases"]] == [
        "Tell me a joke",
        "What is a sum?",
        todo,
    ]
    assert f"with {FILE.read_text().count('TODO')} values marked TODO" in notes[0]


def test_a_second_draft_fills_placeholders_and_keeps_all_that_a_person_wrote():
    _, own = draft()
    own["app_info"] |= {"subtitle": "Adds numbers", "description": "TODO: ask Ada", "category": "EDUCATION"}
    own["tools"]["add"]["annotations"]["openWorldHint"] = False
    own["tools"]["add"]["justifications"]["read_only_justification"] = "It only computes."
    own["test_cases"][0] = {"description": "adds", "user_prompt": "Reworded", "expected_output": "Five"}
    FILE.write_bytes(b"\xef\xbb\xbf" + json.dumps(own, indent=1).replace("\n", "\r\n").encode())
    write_spec(TESTS, SERVER)
    notes, merged = draft()

    assert (merged["app_info"], merged["tools"]) == (own["app_info"], own["tools"])
    assert merged["test_cases"][0] == own["test_cases"][0] | {"tools_triggered": "add"}
    assert (merged["test_cases"][1]["user_prompt"], len(merged["test_cases"])) == ("Sum 4 and 4", 5)
    assert "the hints of add are not those that the server declares" in notes[1]
    written = FILE.read_bytes()
    draft()
    assert FILE.read_bytes() == written


@pytest.mark.parametrize(
    ("content", "target", "says"),
    [
        ('{"name": "my-package"}', "chatgpt", "it is no submission file"),
        ('{"tools": ', "chatgpt", "not valid JSON"),
        ('{"tools": {} // mine\n}', "chatgpt", "comments"),
        ("{}", "claude", "needs --for chatgpt"),
    ],
)
def test_a_file_that_cannot_be_drafted_is_refused_and_left_alone(content, target, says):
    FILE.write_text(content)
    run = mcprig("ready", "--for", target, "--submission", FILE, *stdio(*SERVER))

    assert (run.code, FILE.read_text()) == (2, content)
    assert says in run.err


@pytest.mark.parametrize(
    ("declared", "is_read_only", "starts"),
    [({}, True, "When it was tested"), ({"readOnlyHint": False}, False, "TODO")],
)
def test_a_later_draft_never_justifies_a_hint_by_evidence_of_its_opposite(declared, is_read_only, starts):
    tools = {"get": {"annotations": declared}}
    seen = {"declared": True, "supported": True, "standing": HintStanding.AGREES, "evidence": "it only read"}
    hints = [HintComparison(name=name, **seen) for name in HINTS]
    compared = ToolHints(tool="get", hints=hints, observed=[], annotations={"readOnlyHint": True})
    earlier, later = (draft_submission("A", tools, each, []) for each in ([], [compared]))
    entry = merged_submission(earlier, later)["tools"]["get"]

    assert entry["annotations"]["readOnlyHint"] is is_read_only
    assert entry["justifications"]["read_only_justification"].startswith(starts)
