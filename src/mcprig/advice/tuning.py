"""Rewrites proposed from failed trials, and the split of the tests that keeps their proof honest."""

from collections.abc import Iterator, Mapping
from random import Random

from msgspec import Struct, to_builtins

from mcprig.advice.catalog import (
    DATA_ONLY,
    DESCRIBED,
    ArgumentDescription,
    Tools,
    description_of,
    in_brief,
    in_full,
    overlay_for,
    parameters_of,
)
from mcprig.core.eval_documents import Rewrite
from mcprig.core.evals import DescriptionOverride
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.statistics import FEWEST_TO_TELL
from mcprig.core.text import clip
from mcprig.core.transcript import Evaluation, Transcript, Usage
from mcprig.models.chat import ChatModel
from mcprig.models.structured import TEXT, UnusableReply, ask_for, fenced, list_of, strictly

Candidate = dict[str, DescriptionOverride]
_MOST_FAILURES = 20
_TASK = (
    "Models were given the tools of an MCP server, and failed some tests. Rewrite the descriptions of the "
    "tools that they mistook or missed, and of their parameters where needed, so that a model will choose "
    "and call them correctly. Say what each tool is for, when to use it and when to use another. Describe "
    "the tool in general: the rewrites are judged on other requests than these. Do not repeat an earlier "
    "attempt. "
)


class TestPerformance(Struct):
    """How one test did."""

    has_failed: bool
    about: str  # the tools that it names


def split(tests: Mapping[str, TestPerformance], seed: int) -> tuple[list[str], list[str]]:
    """Tests for choosing, and those held out.

    Each side gets failing tests, about as many different tools as it can.
    """
    cases = sorted(tests)
    Random(seed).shuffle(cases)
    cases.sort(key=lambda case: tests[case].about)
    failing = [case for case in cases if tests[case].has_failed]
    passing = [case for case in cases if not tests[case].has_failed]
    few = min(len(failing) // 2, len(failing) - FEWEST_TO_TELL)
    choosing = [*(failing[index * len(failing) // few] for index in range(few)), *passing[::2]]
    return sorted(choosing), sorted(set(cases) - set(choosing))


class _RewrittenTool(Struct):
    tool: str
    description: str
    parameters: list[ArgumentDescription] = []


class _RewritesReply(Struct):
    rewrites: list[_RewrittenTool]


def failure_in(evaluation: Evaluation, reason: str | None) -> JsonObject:
    transcript = evaluation.transcript or Transcript()
    calls = [
        {"tool": use.name, "arguments": use.arguments, "result": clip(use.result, 300)}
        for use in transcript.calls[:6]
    ]
    return {
        "requests": [each.prompt for each in transcript.rounds],
        "tools_in_the_test": evaluation.expected_tools,
        "calls": calls,
        "failure": reason,
    }


async def propose(
    tools: Tools,
    failures: list[JsonObject],
    earlier: list[Candidate],
    model: ChatModel,
    spent: list[Usage | None],
) -> Candidate:
    failures = failures[:_MOST_FAILURES]
    involved = {
        name.rpartition("/")[2]
        for each in failures
        for name in (*each["tools_in_the_test"], *(call["tool"] for call in each["calls"]))
    }
    shown = [
        fenced("tools", in_full(tool for name, tool in tools.items() if name in involved or not involved)),
        fenced(
            "other_tools", in_brief(tool for name, tool in tools.items() if involved and name not in involved)
        ),
        fenced("failed_tests", failures),
        *([fenced("earlier_attempts", to_builtins(earlier))] if earlier else []),
    ]

    def candidate_in(reply: _RewritesReply) -> Candidate:
        overlays = {
            each.tool: overlay_for(tools[each.tool], each.description, each.parameters)
            for each in reply.rewrites
            if each.tool in tools
        }
        if not any(overlays.values()):
            raise UnusableReply("it changes no description of a listed tool")
        return {name: overlay for name, overlay in overlays.items() if overlay}

    choice = {"type": "string", "enum": list(tools)} if len(tools) < 200 else TEXT
    schema = strictly(rewrites=list_of(strictly(tool=choice, description=TEXT, parameters=DESCRIBED)))
    return candidate_in(
        await ask_for(model, _TASK + DATA_ONLY, "\n".join(shown), schema, _RewritesReply, spent, candidate_in)
    )


def rewrites_in(candidate: Candidate, tools: Tools) -> Iterator[Rewrite]:
    for name, overlay in candidate.items():
        if overlay.description is not None:
            yield Rewrite(tool=name, argument=None, old=description_of(tools[name]), new=overlay.description)
        for key, words in overlay.params.items():
            yield Rewrite(
                tool=name,
                argument=key,
                old=description_of(parameters_of(tools[name])[key]),
                new=words["description"],
            )
