"""Proposes new descriptions from failed trials, and holds out tests on which to confirm them."""

from collections.abc import Iterator, Mapping
from random import Random

from msgspec import Struct, to_builtins

from mcprig.advice.catalog import (
    PARAMETERS_SCHEMA,
    UNTRUSTED_DATA_NOTICE,
    ArgumentDescription,
    Tools,
    description_of,
    full_definitions,
    override_for,
    parameters_of,
    short_descriptions,
)
from mcprig.core.eval_documents import Rewrite
from mcprig.core.evals import DescriptionOverride
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.statistics import MIN_CHANGED_TESTS
from mcprig.core.text import clip
from mcprig.core.transcript import Evaluation, Transcript, Usage
from mcprig.models.chat import ChatModel
from mcprig.models.structured import TEXT, UnusableReply, ask_for_json, fenced, list_of, strict_object

Candidate = dict[str, DescriptionOverride]
_MAX_FAILURES = 20
_TASK = (
    "Models were given the tools of an MCP server, and failed some tests. Rewrite the descriptions of the "
    "tools that they mistook or missed, and of their parameters where needed, so that a model will choose "
    "and call them correctly. Say what each tool is for, when to use it and when to use another. Describe "
    "the tool in general: the rewrites are judged on other requests than these. Do not repeat an earlier "
    "attempt. "
)


class TestPerformance(Struct):
    """Whether a test failed, and which tools it is about."""

    has_failed: bool
    tools: str  # the tools that it names


def split(tests: Mapping[str, TestPerformance], seed: int) -> tuple[list[str], list[str]]:
    """Returns the tests for choosing a candidate, and the held-out tests.

    Each set gets failing tests, spread over as many different tools as possible.
    """
    cases = sorted(tests)
    Random(seed).shuffle(cases)
    cases.sort(key=lambda case: tests[case].tools)
    failing = [case for case in cases if tests[case].has_failed]
    passing = [case for case in cases if not tests[case].has_failed]
    quota = min(len(failing) // 2, len(failing) - MIN_CHANGED_TESTS)
    choosing = [*(failing[index * len(failing) // quota] for index in range(quota)), *passing[::2]]
    return sorted(choosing), sorted(set(cases) - set(choosing))


class _RewrittenTool(Struct):
    tool: str
    description: str
    parameters: list[ArgumentDescription] = []


class _RewritesReply(Struct):
    rewrites: list[_RewrittenTool]


def describe_failure(evaluation: Evaluation, reason: str | None) -> JsonObject:
    transcript = evaluation.transcript or Transcript()
    calls = [
        {"tool": call.name, "arguments": call.arguments, "result": clip(call.result, 300)}
        for call in transcript.calls[:6]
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
    usages: list[Usage | None],
) -> Candidate:
    failures = failures[:_MAX_FAILURES]
    involved = {
        name.rpartition("/")[2]
        for failure in failures
        for name in (*failure["tools_in_the_test"], *(call["tool"] for call in failure["calls"]))
    }
    in_focus = (tool for name, tool in tools.items() if name in involved or not involved)
    others = (tool for name, tool in tools.items() if involved and name not in involved)
    sections = [
        fenced("tools", full_definitions(in_focus)),
        fenced("other_tools", short_descriptions(others)),
        fenced("failed_tests", failures),
    ]
    if earlier:
        sections.append(fenced("earlier_attempts", to_builtins(earlier)))

    def candidate_in(reply: _RewritesReply) -> Candidate:
        overrides = {
            rewrite.tool: override_for(tools[rewrite.tool], rewrite.description, rewrite.parameters)
            for rewrite in reply.rewrites
            if rewrite.tool in tools
        }
        if not any(overrides.values()):
            raise UnusableReply("it changes no description of a listed tool")
        return {name: override for name, override in overrides.items() if override}

    choice = {"type": "string", "enum": list(tools)} if len(tools) < 200 else TEXT
    schema = strict_object(
        rewrites=list_of(strict_object(tool=choice, description=TEXT, parameters=PARAMETERS_SCHEMA))
    )
    return candidate_in(
        await ask_for_json(
            model,
            _TASK + UNTRUSTED_DATA_NOTICE,
            "\n".join(sections),
            schema,
            _RewritesReply,
            usages,
            candidate_in,
        )
    )


def rewrites_in(candidate: Candidate, tools: Tools) -> Iterator[Rewrite]:
    for name, override in candidate.items():
        if override.description is not None:
            yield Rewrite(tool=name, argument=None, old=description_of(tools[name]), new=override.description)
        for key, parameter in override.params.items():
            old = description_of(parameters_of(tools[name])[key])
            yield Rewrite(tool=name, argument=key, old=old, new=parameter["description"])
