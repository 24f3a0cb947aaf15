"""What a server says about itself and what it lists."""

from collections.abc import Collection
from enum import Enum

from msgspec import Struct

from mcprig.core.errors import did_you_mean
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, objects_in
from mcprig.core.protocol import TASKS_REVISION, Era, era_of
from mcprig.core.target import TransportKind
from mcprig.core.tasks import has_extension
from mcprig.core.text import some_of


class ListKind(Enum):
    TOOLS = ("tools/list", "tools", "tools", "name", "tool")
    RESOURCES = ("resources/list", "resources", "resources", "uri", "resource")
    TEMPLATES = ("resources/templates/list", "resourceTemplates", "resources", "uriTemplate", "template")
    PROMPTS = ("prompts/list", "prompts", "prompts", "name", "prompt")

    def __init__(self, method: str, field: str, capability: str, key: str, noun: str) -> None:
        self.method = method
        self.field = field
        self.capability = capability
        self.key = key
        self.noun = noun

    __hash__ = object.__hash__  # Enum's hash is written in Python, and this is a key on the hot path

    def name_of(self, item: JsonObject) -> str:
        return as_text(item.get(self.key))


LISTED_BY = {kind.method: kind for kind in ListKind}
USED_BY = {
    ListKind.TOOLS: "tools/call",
    ListKind.RESOURCES: "resources/read",
    ListKind.PROMPTS: "prompts/get",
}
KIND_USED_BY = {method: kind for kind, method in USED_BY.items()}


class Identity(Struct, kw_only=True):
    """What the handshake established about the server and the connection."""

    name: str
    version: str
    protocol: str
    transport: TransportKind
    capabilities: JsonObject = {}
    instructions: str | None = None
    title: str | None = None

    @property
    def era(self) -> Era:
        return era_of(self.protocol)

    def declares(self, capability: str) -> bool:
        return self.capabilities.get(capability) not in (None, False)

    def supports(self, capability: str, feature: str) -> bool:
        return as_object(self.capabilities.get(capability)).get(feature) is True

    @property
    def runs_tasks(self) -> bool:
        """Whether a tool can be called as a task."""
        if self.era is Era.MODERN:
            return has_extension(self.capabilities)
        requests = as_object(as_object(self.capabilities.get("tasks")).get("requests"))
        return self.protocol == TASKS_REVISION and "call" in as_object(requests.get("tools"))

    @property
    def cancels_tasks(self) -> bool:
        return self.runs_tasks and (self.era is Era.MODERN or self._declares_for_tasks("cancel"))

    @property
    def lists_tasks(self) -> bool:
        return self.runs_tasks and self.era is Era.LEGACY and self._declares_for_tasks("list")

    def _declares_for_tasks(self, operation: str) -> bool:
        return as_object(self.capabilities.get("tasks")).get(operation) not in (None, False)

    def may_run_as_task(self, tool: JsonObject) -> bool:
        """With the extension a tool does not say so: the server decides at each call."""
        return self.runs_tasks and (self.era is Era.MODERN or task_support(tool) in ("optional", "required"))


class CoverageData(Struct):
    """What some trials listed and used, so that their coverage can be joined with that of others."""

    listed: list[tuple[str, str, str]]  # server, the method that uses it, and name
    used: list[tuple[tuple[str, str, str], bool]]  # and whether it ever succeeded
    servers: list[tuple[str, Identity]]
    whole_lists: list[tuple[str, str]] | None = None  # server and method. If not given, every list was whole


class Catalog:
    """Listed items, exactly as the server sent them."""

    def __init__(self) -> None:
        self._items: dict[ListKind, list[JsonObject]] = {}
        self._named: dict[ListKind, dict[str, JsonObject]] = {}

    def update(self, kind: ListKind, items: list[JsonObject]) -> None:
        self._items[kind] = items
        named = self._named[kind] = {}
        for item in items:
            if name := kind.name_of(item):
                named.setdefault(name, item)

    def has_listed(self, kind: ListKind) -> bool:
        return kind in self._items

    def items(self, kind: ListKind) -> list[JsonObject]:
        return self._items.get(kind, [])

    def named(self, kind: ListKind) -> dict[str, JsonObject]:
        """Items by name, in order. If two share a name, the first is kept."""
        return self._named.get(kind, {})


def is_read_only(tool: JsonObject) -> bool:
    hints = as_object(tool.get("annotations"))
    return hints.get("readOnlyHint") is True


def task_support(tool: JsonObject) -> object:
    return as_object(tool.get("execution")).get("taskSupport") or "forbidden"


def is_task_only(tool: JsonObject) -> bool:
    return task_support(tool) == "required"


def required_arguments(prompt: JsonObject) -> list[str]:
    arguments = objects_in(prompt.get("arguments"))
    return [as_text(argument.get("name")) for argument in arguments if argument.get("required")]


def no_such_tool(name: str, listed: Collection[str]) -> str:
    hint = did_you_mean(name, listed) or f" It lists: {some_of(list(listed), 10) or 'none'}."
    return f"the server lists no tool {name!r}.{hint}"
