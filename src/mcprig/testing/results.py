"""What the client gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self, TypeVar

from msgspec import UNSET

from mcprig.core.catalog import is_read_only
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, objects_in, same
from mcprig.core.secrets import Redactor
from mcprig.core.settings import RunSettings
from mcprig.core.steps import Expect, Step
from mcprig.core.text import printable, quote
from mcprig.engine.arguments import Mistake
from mcprig.engine.expected_errors import takes_any_error
from mcprig.engine.failures import StepProblem, problems_from
from mcprig.engine.findings import finalize
from mcprig.engine.verdicts import Decision, decide
from mcprig.judge.evidence import JudgeEvidence, evidence_of_result
from mcprig.matchers import Mismatch, Observed, match
from mcprig.matchers.matcher import occurs
from mcprig.matchers.observed import text_of
from mcprig.matchers.outcome import other_content
from mcprig.testing.upstream import Request

T = TypeVar("T")


class Items(list[T]):
    """A list of what is no text. `"delete" not in server.history` would hold whatever was called."""

    def __contains__(self, item: object) -> bool:
        __tracebackhide__ = True
        if isinstance(item, str):
            raise UsageError(
                "an item of this list never equals a text, so that checks nothing. "
                "Look in a field of each item, or in a result's `text`."
            )
        return super().__contains__(item)


@dataclass(frozen=True)
class Notification:
    method: str
    params: JsonObject


class Result:
    """An answer, which may be an error. It is true if it is not."""

    def __init__(
        self,
        observed: Observed,
        label: str,
        redactor: Redactor,
        settings: RunSettings,
        params: JsonObject | None = None,
        tool: JsonObject | None = None,
    ) -> None:
        self._observed, self._params, self._tool = observed, params or {}, tool
        self._label = label
        self._redactor, self._settings = redactor, settings
        self._mistake: Mistake | None = None  # of the test's, which explains an error
        self._unmeant: Mismatch | None = None  # why its error is no refusal

    def _step_expecting(self, expect: Expect) -> Step:
        """The kind of step in a spec that would give this result."""
        return Step(request="any", expect=expect)

    def _evidence(self) -> JudgeEvidence:
        observed = self._observed
        request = {"method": observed.method} | {k: v for k, v in self._params.items() if k != "_meta"}
        return evidence_of_result(request, observed.text, observed.result, observed.error, self._tool)

    def _decide(self, problems: Sequence[StepProblem]) -> Decision:
        findings = (problem.finding for problem in problems)
        return decide(finalize(findings, self._redactor, self._settings), self._settings)

    def _problems(self, expect: Expect, observed: Observed) -> Sequence[StepProblem]:
        if self._unmeant and takes_any_error(expect):
            return problems_from([self._unmeant])
        problems = problems_from(match(expect, observed))
        if self._mistake and not expect.error:
            self._mistake.take_blame_for(problem.finding for problem in problems)
        return problems

    @property
    def raw(self) -> JsonObject | None:
        """The JSON-RPC result. None for a protocol error."""
        return self._observed.result

    @property
    def error(self) -> JsonObject | None:
        """The JSON-RPC error, with its `code` and `message`."""
        return self._observed.error

    @property
    def is_error(self) -> bool:
        """A protocol error, or a tool's own."""
        return self._observed.error is not None or self._observed.is_tool_error

    @property
    def text(self) -> str:
        """The text blocks joined by newlines, or the error's message."""
        return self._observed.text

    @property
    def data(self) -> Any:
        """`structuredContent`, or else the text read as JSON. With none, the test fails."""
        __tracebackhide__ = True
        if (data := self._observed.data) is UNSET or self._observed.error is not None:
            why = printable(self._redactor.text(f". {self._mistake.message}")) if self._mistake else ""
            raise AssertionError(f"{self._label} gave no data: {self!r}{why}")
        return data

    @property
    def duration(self) -> float:
        """In seconds."""
        return self._observed.duration

    @property
    def notifications(self) -> list[Notification]:
        """Those that came while it ran."""
        return Items(map(notification_of, self._observed.notifications))

    @property
    def requests(self) -> list[Request]:
        """Those that the server made to its API while it ran."""
        return Items(Request.all_of(self._observed.requests, self._redactor))

    def __bool__(self) -> bool:
        return not self.is_error

    def __eq__(self, other: object) -> bool:
        """By what was answered. By identity, `after != before` would hold whatever the server did."""
        __tracebackhide__ = True
        if isinstance(other, str | bytes | int | float | list | dict):
            raise UsageError("a result never equals a plain value. Compare its `text` or its `data`.")
        return same(self._answer(), other._answer()) if isinstance(other, Result) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.is_error)

    def _answer(self) -> list[JsonObject | None]:
        return [{key: value for key, value in (self.raw or {}).items() if key != "_meta"}, self.error]

    def __contains__(self, text: str) -> bool:
        """An error that has the text must pass neither `in` nor `not in`."""
        __tracebackhide__ = True
        if text == "":
            raise UsageError("every result contains the empty text, so that checks nothing")
        if not self.text and (other := other_content(self._observed)):
            raise UsageError(f"{self._label} gave no text to look in, only {other}. Look in `data` or `raw`.")
        if (is_there := occurs(text, self.text)) and self.is_error:
            raise AssertionError(f"{self._label} failed, with that text in its error: {self!r}")
        return is_there

    def __repr__(self) -> str:
        what = f"error {self.error.get('code')} " if self.error else "error " if self.is_error else ""
        content = self.text or self._observed.data
        shown = quote(self._redactor.data(self._observed.result if content is UNSET else content), 300)
        return printable(f"<{type(self).__name__} {what}{shown}>")


class ToolResult(Result):
    @property
    def content(self) -> list[JsonObject]:
        return Items(self._observed.blocks)

    @property
    def structured_content(self) -> Any:
        return (self.raw or {}).get("structuredContent")

    @property
    def task_status(self) -> str | None:
        """How its task ended: completed, failed or cancelled. None if it did not run as one."""
        return self._observed.task_status


class ResourceResult(Result):
    @property
    def contents(self) -> list[JsonObject]:
        return Items(self._observed.blocks)

    @property
    def mime_type(self) -> str | None:
        """Of the first item."""
        return next((as_text(item.get("mimeType")) or None for item in self.contents), None)

    @property
    def bytes(self) -> bytes:
        """The first blob, decoded, or else the text in UTF-8."""
        from base64 import b64decode

        blob = next((item["blob"] for item in self.contents if "blob" in item), None)
        return self.text.encode() if blob is None else b64decode(blob + "==")


@dataclass(frozen=True)
class Message:
    role: str
    text: str
    content: JsonObject = field(repr=False, compare=False, default_factory=dict)


class PromptResult(Result):
    @property
    def messages(self) -> list[Message]:
        contents = (
            (each, as_object(each.get("content"))) for each in objects_in((self.raw or {}).get("messages"))
        )
        return Items(
            Message(as_text(each.get("role")), text_of([content]), content) for each, content in contents
        )

    @property
    def description(self) -> str | None:
        return as_text((self.raw or {}).get("description")) or None


@dataclass(frozen=True)
class ToolCall:
    """One entry of a client's history."""

    name: str
    arguments: JsonObject
    result: ToolResult | None  # None if there was no answer
    duration: float
    time: datetime
    _redactor: Redactor = field(compare=False, default_factory=lambda: Redactor({}))

    def __repr__(self) -> str:
        return printable(
            f"<ToolCall {self.name} {quote(self._redactor.data(self.arguments), 200)} {self.result!r}>"
        )


@dataclass(frozen=True)
class _ListedItem:
    name: str
    description: str | None
    raw: JsonObject = field(repr=False)

    @classmethod
    def all_of(cls, items: Sequence[JsonObject]) -> list[Self]:
        return Items(
            cls(as_text(item.get("name")), as_text(item.get("description")) or None, item) for item in items
        )


class Tool(_ListedItem):
    @property
    def input_schema(self) -> JsonObject:
        return as_object(self.raw.get("inputSchema"))

    @property
    def output_schema(self) -> JsonObject | None:
        return as_object(self.raw.get("outputSchema")) or None

    @property
    def annotations(self) -> JsonObject:
        return as_object(self.raw.get("annotations"))

    @property
    def is_read_only(self) -> bool:
        return is_read_only(self.raw)


class Resource(_ListedItem):
    @property
    def uri(self) -> str:
        """A template's is its `uriTemplate`."""
        return as_text(self.raw.get("uri") or self.raw.get("uriTemplate"))

    @property
    def mime_type(self) -> str | None:
        return as_text(self.raw.get("mimeType")) or None


class Prompt(_ListedItem):
    @property
    def arguments(self) -> list[JsonObject]:
        return objects_in(self.raw.get("arguments"))


def notification_of(message: JsonObject) -> Notification:
    return Notification(as_text(message.get("method")), as_object(message.get("params")))
