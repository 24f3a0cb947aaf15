"""What a step got back, in the views that expectations use."""

from collections.abc import Sequence
from typing import Any, Protocol

import msgspec
from msgspec import UNSET, Struct

from mcprig.core.app_evidence import ViewMeasurement
from mcprig.core.catalog import ListKind
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, as_words, compact, objects_in
from mcprig.core.transcript import ToolUse
from mcprig.core.upstream_evidence import UpstreamRequest

_HAS_BLOCKS = ("tools/call", "resources/read", "exec", "ask", "app")
_LISTS = {kind.method: kind for kind in ListKind}


class Baselines(Protocol):
    def baseline_for(self, name: str | None, value: Any, *, bare: bool = False) -> tuple[Any, Any]:
        """Returns the baseline to compare `value` with, and `value` as it would be stored."""

    def is_from_this_run(self, name: str) -> bool:
        """Whether an earlier step has just made the baseline of this name."""

    def picture_baseline_for(self, name: str | None, png: bytes) -> bytes:
        """Returns the baseline to compare `png` with."""


class AppState(Struct):
    """What an app shows, and what it has sent its host since the step began."""

    text: str
    messages: list[str]
    picture: bytes | None = None
    marked: bytes | None = None  # the picture, marked where it differs from its baseline
    whole_text: str = ""  # with what is cut off or out of sight
    own_text: str | None = None  # without what the test typed into a field
    links: Sequence[str] = ()
    model_context: JsonObject | None = None  # the latest, from any step
    measurement: ViewMeasurement | None = None


class Observed(Struct, gc=False):
    method: str  # or "exec", "ask" or "app"
    result: JsonObject | None
    error: JsonObject | None = None
    duration: float = 0.0
    notifications: Sequence[JsonObject] = ()
    is_raw: bool = False  # the data is the whole result
    baselines: Baselines | None = None
    uses: Sequence[ToolUse] = ()  # the tool calls of an agent or an app
    view: AppState | None = None
    requests: Sequence[UpstreamRequest] | None = None  # to the server's API. None if they were not watched
    task_status: str | None = None  # of a call that ran as a task

    @property
    def is_tool_error(self) -> bool:
        may_be_one = not self.is_raw or self.method == "tools/call"
        return may_be_one and self.result is not None and self.result.get("isError") is True

    @property
    def blocks(self) -> list[JsonObject]:
        result = self.result or {}
        if "messages" in result:
            return objects_in([message.get("content") for message in objects_in(result["messages"])])
        return objects_in(result.get("content") or result.get("contents"))

    @property
    def text(self) -> str:
        if self.result is None:
            return as_words((self.error or {}).get("message", ""))
        if kind := _LISTS.get(self.method):
            return "\n".join(map(kind.name_of, objects_in(self.result.get(kind.field))))
        if self.method == "completion/complete":
            return "\n".join(map(as_text, as_list(as_object(self.result.get("completion")).get("values"))))
        if self.method in _HAS_BLOCKS or self.method == "prompts/get":
            return text_of(self.blocks)
        return compact(self.result)

    @property
    def data(self) -> Any:
        """The structured data, or UNSET if there is none."""
        if self.result is None:
            return self.error
        if self.is_raw or self.method not in _HAS_BLOCKS:
            return self.result
        if "structuredContent" in self.result:
            return self.result["structuredContent"]
        return parse_json_or_unset(self.text)

    @property
    def wrapped_value(self) -> Any:
        """What a Python SDK gave as `{"result": …}`, or UNSET. Its text has no such wrapper."""
        data = self.data
        if not self.is_raw and isinstance(data, dict) and list(data) == ["result"]:
            return UNSET if parse_json_or_unset(self.text) == data else data["result"]
        return UNSET

    @property
    def wrapped_json(self) -> Any:
        """The object or list in a wrapped string, as from a tool that returns `json.dumps(…)`, or UNSET."""
        value = self.wrapped_value
        parsed = parse_json_or_unset(value) if isinstance(value, str) else UNSET
        return parsed if isinstance(parsed, dict | list) else UNSET


def text_of(blocks: list[JsonObject]) -> str:
    texts = []
    for block in blocks:
        text = block["text"] if "text" in block else as_object(block.get("resource")).get("text")
        if type(text) is str:
            texts.append(text)
    return "\n".join(texts)


def parse_json_or_unset(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return UNSET
