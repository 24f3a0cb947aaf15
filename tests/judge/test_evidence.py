"""Every front end gives the judge the same evidence, and a reply that is not whole decides nothing."""

import asyncio
import sys
from pathlib import Path

import pytest

from mcprig import EvalCase, Evaluator, Judge, connect
from mcprig.core.steps import Expect, Step
from mcprig.core.transcript import CallOutcome, ModelTurn, PromptRound, ToolUse
from mcprig.judge import question_for
from mcprig.judge.evidence import JudgeEvidence, evidence_of_conversation, evidence_of_result
from mcprig.judge.outcome import judge_all
from mcprig.models.chat import AssistantMessage, Completion, Cutoff
from mcprig.specs.step_checks import step_problems
from tests.engine.evals.support import expects, judging, part, run, verdict, write
from tests.support import mcprig

SERVER = """
import json, sys
tool = {
    "name": "find", "description": "IN-DESCRIPTION", "annotations": {"readOnlyHint": True},
    "inputSchema": {"type": "object", "properties": {"word": {"description": "IN-INPUT-SCHEMA"}}},
    "outputSchema": {"type": "object", "description": "IN-OUTPUT-SCHEMA"},
}
link = {"type": "resource_link", "name": "n", "uri": "note://IN-LINK"}
results = {
    "initialize": {
        "protocolVersion": "2025-11-25", "capabilities": {"tools": {}},
        "serverInfo": {"name": "s", "version": "1"},
    },
    "ping": {},
    "tools/list": {"tools": [tool]},
    "tools/call": {
        "content": [{"type": "text", "text": "Found. " * 5000 + "AT-THE-END"}, link],
        "structuredContent": {"owner": "IN-STRUCTURE"},
    },
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = results.get(request["method"])
        reply = {"error": {"code": -32601, "message": "No."}} if result is None else {"result": result}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""
EVIDENCE = (
    *("IN-DESCRIPTION", "IN-INPUT-SCHEMA", "IN-OUTPUT-SCHEMA", "IN-ARGUMENTS"),
    *("IN-STRUCTURE", "IN-LINK", "AT-THE-END", "from 0 to 1"),
)
COMMAND = [sys.executable, "server.py"]
FIND = {"call": "find", "with": {"word": "IN-ARGUMENTS"}}
JUDGED = {"rubric": "Is right.", "judge_prompt": "Give it one to five stars."}


@pytest.fixture
def model(scripted):
    Path("server.py").write_text(SERVER)
    return scripted(judging(verdict(1, "IN-INPUT-SCHEMA")), part(".", FIND, "Done."))


def missing_in_each_question(model):
    questions = [str(each) for each in model.requests if "You are the judge" in str(each)]
    return [[text for text in EVIDENCE if text not in question] for question in questions]


def test_a_spec_and_its_regrading_give_the_judge_everything(model):
    write(model, {"call": FIND | expects(**JUDGED), "ask": expects(**JUDGED)}, server={"command": COMMAND})
    assert run().code == 0
    assert mcprig("regrade").code == 0
    assert missing_in_each_question(model) == [[]] * 4


def test_the_python_api_gives_the_judge_everything(model):
    judge = Judge("openai:m", base_url=model.url)
    asked = {"rubric": JUDGED["rubric"], "prompt": JUDGED["judge_prompt"]}
    with connect(COMMAND) as client:
        assert judge.evaluate(client.call("find", FIND["with"]), input="Find it.", **asked)
        evaluator = Evaluator(client, "openai:m", base_url=model.url)
        assert evaluator.run("Find it.").judge(**asked)
        assert judge.evaluate(client.history[-1].result, **asked)
        assert evaluator.run_batch([EvalCase("t", "Find it.", expect=JUDGED)])
    assert missing_in_each_question(model) == [[]] * 4


def test_a_recorded_judgement_is_stale_once_a_schema_changes(model):
    write(model, {"call": FIND | expects(**JUDGED)}, server={"command": COMMAND})
    assert run("--record").code == 0
    Path("server.py").write_text(SERVER.replace("IN-OUTPUT-SCHEMA", "other"))
    assert "told of the tools changed" in run("--replay").findings()[0]["message"]


def test_the_judge_sees_an_errors_code_a_picture_and_what_an_agent_did_by_itself():
    assert "-32602" in str(evidence_of_result({}, "No.", None, {"code": -32602}, None))
    picture = {"type": "image", "mimeType": "image/png", "data": "BYTES"}
    shown = str(evidence_of_result({}, "", {"content": [picture]}, None, None))
    assert "image/png" in shown
    assert "BYTES" not in shown
    shell = ToolUse(name="Bash", arguments={"command": "rm notes"}, fate=CallOutcome.HARNESS)
    round = PromptRound(prompt="Tidy.", turns=[ModelTurn(harness_calls=[shell])], answer="Done.")
    assert "rm notes" in str(evidence_of_conversation([round], "", {}))


def test_of_a_huge_catalog_only_the_called_tools_keep_their_schemas():
    tools = {name: {"name": name, "inputSchema": {"description": name * 30_000}} for name in "ab"}
    use = ToolUse(name="b", arguments={}, fate=CallOutcome.RAN)
    evidence = evidence_of_conversation([PromptRound(prompt="", turns=[ModelTurn(calls=[use])])], "", tools)
    assert ["inputSchema" in tool for tool in evidence.background["tools"]] == [False, True]


@pytest.mark.parametrize(
    ("output", "cutoff", "fix"),
    [
        ("tea", Cutoff("max_output_tokens"), "--max-output-tokens"),
        ("tea", Cutoff("schema_enforcement_failed"), "Run it again"),
        ("tea" * 400_000, None, "Ask the server for less"),
    ],
    ids=["cut", "thrown away", "too long to read"],
)
def test_a_perfect_score_decides_nothing_unless_record_and_reply_are_whole(output, cutoff, fix):
    class Generous:
        label = "m"

        async def complete(self, request):
            text = '{"criteria": [{"name": "rubric", "score": 1, "evidence": ["tea"]}]}'
            return Completion(message=AssistantMessage(text), cutoff=cutoff)

    question = question_for(Expect(rubric="Is tea."), JudgeEvidence({"output": output}, {}), 0.7)
    (finding,) = asyncio.run(judge_all([question], Generous(), "t"))
    assert (finding.rule, finding.blame) == ("judge-decides", "evidence")
    assert fix in finding.fix


def test_a_rubric_with_nothing_to_read_is_refused():
    problems = step_problems(Step(click="Save", expect=Expect(rubric="It is saved.")))
    assert "needs a result or an answer" in next(problems)[1]
