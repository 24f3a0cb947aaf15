"""Asks a model for a first set of `ask:` tests, and checks each against the catalog."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from mcprig.advice.catalog import (
    UNTRUSTED_DATA_NOTICE,
    Tools,
    full_definitions,
    parameters_of,
    short_descriptions,
)
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.templates import escaped
from mcprig.core.text import one_line, quote
from mcprig.core.transcript import Usage
from mcprig.models.chat import ChatModel
from mcprig.models.structured import TEXT, ask_for_json, fenced, list_of, strict_object
from mcprig.schemas.validate import Schema

_BATCH_SIZE = 5
_TASK = (
    "You write tests of whether a model can use the tools of an MCP server. For each tool under <tools>, "
    "write {count} that a real user would type and that the tool serves, with every value that the call "
    "needs and without the tool's name. There must_call is the tool, and arguments is a JSON object, as "
    "text, of only those values that the request states. For each tool also write one request that is close "
    "to its subject but for which it must not be used. There must_not_call is the tool, and must_call is the "
    "tool that does serve it, if any. Give each test a short name. "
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
        """`taken` holds the names and prompts of the existing tests."""
        self._tools = tools
        self._taken = set(taken)
        self.tests: list[JsonObject] = []
        self.called: set[str] = set()  # the tools that a test expects a call of
        self.warnings: list[str] = []

    def batches(self) -> Iterator[list[str]]:
        names = list(self._tools)
        return (names[start : start + _BATCH_SIZE] for start in range(0, len(names), _BATCH_SIZE))

    async def ask(
        self, names: list[str], per_tool: int, model: ChatModel, usages: list[Usage | None]
    ) -> None:
        others = short_descriptions(tool for name, tool in self._tools.items() if name not in names)
        batch = full_definitions(self._tools[name] for name in names)
        prompt = f"{fenced('tools', batch)}\n{fenced('other_tools', others)}"
        choice = {"type": "string", "enum": ["", *self._tools]} if len(self._tools) < 200 else TEXT
        test_schema = strict_object(
            name=TEXT, prompt=TEXT, must_call=choice, arguments=TEXT, must_not_call=choice
        )
        schema = strict_object(tests=list_of(test_schema))
        count = "one request" if per_tool == 1 else f"{per_tool} different requests"
        task = _TASK.format(count=count) + UNTRUSTED_DATA_NOTICE
        for test in (await ask_for_json(model, task, prompt, schema, _SuggestionsReply, usages)).tests:
            if problem := self._problem_with(test):
                self.warnings.append(f"dropped {quote(test.prompt)}: {problem}")
            else:
                self._add(test)

    def _problem_with(self, test: _SuggestedTest) -> str | None:
        named = [name for name in (test.must_call, test.must_not_call) if name]
        if unknown := [name for name in named if name not in self._tools]:
            return f"there is no tool {quote(unknown[0])}"
        if not named or test.must_call == test.must_not_call or not test.prompt.strip():
            return "it has no request, or no expectation that can hold"
        return "there is such a test already" if test.prompt.strip() in self._taken else None

    def _add(self, test: _SuggestedTest) -> None:
        name = base_name = one_line(test.name or test.prompt, 70).replace("${", "{")
        number = 1
        while name in self._taken:
            number += 1
            name = f"{base_name} ({number})"
        self._taken |= {name, test.prompt.strip()}
        expect: JsonObject = {"never": [test.must_not_call]} if test.must_not_call else {}
        if test.must_call:
            self.called.add(test.must_call)
            arguments = self._arguments(test)
            call = {"tool": test.must_call, "with": arguments} if arguments else test.must_call
            expect = {"calls": [call]} | expect
        self.tests.append(escaped({"name": name, "ask": test.prompt.strip(), "expect": expect}))

    def _arguments(self, test: _SuggestedTest) -> JsonObject:
        """Keeps the arguments that fit the tool's schema. A test that expects any other could never pass."""
        given = test.arguments
        try:
            if isinstance(given, str):
                given = as_object(msgspec.json.decode(given or "{}"))
        except msgspec.DecodeError:
            given = {}
        tool = self._tools[test.must_call]
        source = as_object(tool.get("inputSchema"))
        schema = Schema(
            {key: source[key] for key in ("$schema", "$defs", "definitions", "properties") if key in source}
        )
        kept = {
            key: value
            for key, value in given.items()
            if key in parameters_of(tool) and not (schema.problem or schema.violation({key: value}))
        }
        self.warnings += [
            f"dropped the argument {quote(key)} of {quote(test.prompt)}: it does not fit {test.must_call}"
            for key in given
            if key not in kept
        ]
        return kept
