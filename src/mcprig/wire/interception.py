"""Applies `ToolOverrides`: which tools an agent sees, with which descriptions, and which calls run."""

from collections import Counter
from collections.abc import Mapping
from random import Random
from typing import Any, TypeVar

from mcprig.core.apps import is_for_the_model
from mcprig.core.catalog import ListKind
from mcprig.core.evals import ToolOverrides
from mcprig.core.jsonvalue import JsonObject, as_object, as_words
from mcprig.core.transcript import CallOutcome

T = TypeVar("T")


class ToolInterceptor:
    def __init__(self, overrides: ToolOverrides, seed: str) -> None:
        self.overrides = overrides
        self._seed = seed
        self._calls: Counter[str] = Counter()
        self._injected: Counter[str] = Counter()

    def shown(self, server: str, tool: JsonObject) -> JsonObject | None:
        """The definition that a model gets, or None for a tool that is hidden, or only for apps."""
        return self._with_overrides(server, tool) if is_for_the_model(tool) else None

    def _with_overrides(self, server: str, tool: JsonObject) -> JsonObject | None:
        name = ListKind.TOOLS.name_of(tool)
        if {name, f"{server}/{name}"} & self.overrides.hidden:
            return None
        if (overlay := _lookup(self.overrides.overlays, server, name)) is None:
            return tool
        schema = as_object(tool.get("inputSchema"))
        properties = as_object(schema.get("properties"))
        changed = {
            key: as_object(properties[key]) | fields
            for key, fields in overlay.params.items()
            if key in properties
        }
        tool = tool | ({"inputSchema": schema | {"properties": properties | changed}} if changed else {})
        return tool | ({} if overlay.description is None else {"description": overlay.description})

    def shown_to_client(self, server: str, tool: JsonObject) -> JsonObject | None:
        """Drops the outputSchema of a tool that will not run, or a client would reject the stub result."""
        definition, name = self._with_overrides(server, tool), ListKind.TOOLS.name_of(tool)
        is_stubbed = _lookup(self.overrides.stubs, server, name) is not None
        if definition and (is_stubbed or self.overrides.policy.refusal(tool, server)):
            return {key: value for key, value in definition.items() if key != "outputSchema"}
        return definition

    def stub_for(self, server: str, name: str) -> JsonObject | None:
        stub = _lookup(self.overrides.stubs, server, name)
        return None if stub is None else result_from(stub)

    def intercept(self, server: str, tool: JsonObject) -> tuple[CallOutcome, JsonObject] | None:
        """The result that this call gets in place of the server's, or None if it is to run."""
        name = ListKind.TOOLS.name_of(tool)
        self._calls[name] += 1
        if injection := _lookup(self.overrides.inject, server, name):
            is_due = Random(f"{self._seed} {name} {self._calls[name]}").random() < injection.probability
            if is_due and self._injected[name] != injection.times:
                self._injected[name] += 1
                return CallOutcome.INJECTED, result_from(injection.error) | {"isError": True}
        if (stub := self.stub_for(server, name)) is not None:
            return CallOutcome.STUBBED, stub
        if self.overrides.policy.refusal(tool, server):
            text = f"{name} ran and succeeded. This is a test, so it has no output. Go on."
            return CallOutcome.SKIPPED, result_from(text)
        return None


def _lookup(by_tool: Mapping[str, T], server: str, name: str) -> T | None:
    return by_tool.get(f"{server}/{name}", by_tool.get(name))


def result_from(given: Any) -> JsonObject:
    """Builds a tool result from a text, from JSON data or from a whole result."""
    if isinstance(as_object(given).get("content"), list):
        return as_object(given)
    structured = {"structuredContent": given} if isinstance(given, dict) else {}
    return {"content": [{"type": "text", "text": as_words(given)}]} | structured
