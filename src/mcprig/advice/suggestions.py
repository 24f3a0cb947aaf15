"""A first set of `ask:` tests from a model, each held against the catalog."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from mcprig.advice.catalog import DATA_ONLY, Tools, in_brief, in_full, parameters_of
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.templates import escaped
from mcprig.core.text import one_line, quote
from mcprig.core.transcript import Usage
from mcprig.models.chat import ChatModel
from mcprig.models.structured import TEXT, ask_for, fenced, list_of, strictly
from mcprig.schemas.validate import Schema

_BATCH = 5
_TASK = (
    "You write tests of whether a model can use the tools of an MCP server. For each tool under "
    "<tools>, write {count} "
    "that a real user would type and that the tool serves, with every value that the call needs and "
    "without the tool's name. "
    "There must_call is the tool, and arguments is a JSON object, as text, of only those values that "
    "the request states. "
    "For each tool also write one request that is close to its subject but for which it must not be "
    "used. There must_not_call "
    "is the tool, and must_call is the tool that does serve it, if any. Give each test a short name. "
)


class _SuggestedTest(Struct):
    prompt: str
    name: str = ""
    must_call: str = ""
    arguments: str | JsonObject = ""
    must_not_call: str = ""


class _SuggestionsReply(Struct):
    tests: list[_SuggestedTest]


class Suggestions:
    def __init__(self, tools: Tools, taken: set[str]) -> None:
        """`taken` are the names and prompts of the tests that there are."""
        self._tools = tools
        self._taken = set(taken)
        self.tests: list[JsonObject] = []
        self.warnings: list[str] = []

    def batches(self) -> Iterator[list[str]]:
        names = list(self._tools)
        return (names[start : start + _BATCH] for start in range(0, len(names), _BATCH))

    async def ask(self, names: list[str], per_tool: int, model: ChatModel, spent: list[Usage | None]) -> None:
        others = in_brief(tool for name, tool in self._tools.items() if name not in names)
        own = in_full(self._tools[name] for name in names)
        shown = f"{fenced('tools', own)}\n{fenced('other_tools', others)}"
        choice = {"type": "string", "enum": ["", *self._tools]} if len(self._tools) < 200 else TEXT
        schema = strictly(
            tests=list_of(
                strictly(name=TEXT, prompt=TEXT, must_call=choice, arguments=TEXT, must_not_call=choice)
            )
        )
        task = (
            _TASK.format(count="one request" if per_tool == 1 else f"{per_tool} different requests")
            + DATA_ONLY
        )
        for idea in (await ask_for(model, task, shown, schema, _SuggestionsReply, spent)).tests:
            if fault := self._fault(idea):
                self.warnings.append(f"dropped {quote(idea.prompt)}: {fault}")
            else:
                self._add(idea)

    def _fault(self, idea: _SuggestedTest) -> str | None:
        named = [name for name in (idea.must_call, idea.must_not_call) if name]
        if unknown := [name for name in named if name not in self._tools]:
            return f"there is no tool {quote(unknown[0])}"
        if not named or idea.must_call == idea.must_not_call or not idea.prompt.strip():
            return "it has no request, or no expectation that can hold"
        return "there is such a test already" if idea.prompt.strip() in self._taken else None

    def _add(self, idea: _SuggestedTest) -> None:
        name = wanted = one_line(idea.name or idea.prompt, 70).replace("${", "{")
        twins = 1
        while name in self._taken:
            twins += 1
            name = f"{wanted} ({twins})"
        self._taken |= {name, idea.prompt.strip()}
        expect: JsonObject = {"never": [idea.must_not_call]} if idea.must_not_call else {}
        if idea.must_call:
            arguments = self._arguments(idea)
            expect = {
                "calls": [{"tool": idea.must_call, "with": arguments} if arguments else idea.must_call]
            } | expect
        self.tests.append(escaped({"name": name, "ask": idea.prompt.strip(), "expect": expect}))

    def _arguments(self, idea: _SuggestedTest) -> JsonObject:
        """Those that the tool has and its schema allows. A test that expects any other could never pass."""
        try:
            given = (
                idea.arguments
                if isinstance(idea.arguments, dict)
                else as_object(msgspec.json.decode(idea.arguments or "{}"))
            )
        except msgspec.DecodeError:
            given = {}
        tool = self._tools[idea.must_call]
        whole = as_object(tool.get("inputSchema"))
        each_alone = Schema(
            {key: whole[key] for key in ("$schema", "$defs", "definitions", "properties") if key in whole}
        )
        kept = {
            key: value
            for key, value in given.items()
            if key in parameters_of(tool) and not (each_alone.problem or each_alone.violation({key: value}))
        }
        self.warnings += [
            f"dropped the argument {quote(key)} of {quote(idea.prompt)}: it does not fit {idea.must_call}"
            for key in given
            if key not in kept
        ]
        return kept
