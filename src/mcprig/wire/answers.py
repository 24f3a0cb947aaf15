"""The client's answers when a server asks for roots, sampling or user input, in either era."""

from collections.abc import Awaitable, Callable
from inspect import isawaitable
from typing import NamedTuple

from msgspec import Struct

from mcprig.core.client_script import ClientScript, allows_mode
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.protocol import ErrorCode
from mcprig.core.version import VERSION

Handler = Callable[[JsonObject], JsonObject | Awaitable[JsonObject]]
_METHODS = ("roots/list", "sampling/createMessage", "elicitation/create")


class ServerQuestion(NamedTuple):
    """A form that was accepted, or a request that the client's capabilities allow and that had no answer."""

    method: str
    form: JsonObject | None = None
    answer: JsonObject | None = None


class _QuestionWatch(Struct, gc=False):
    """Every step has one, and `contextmanager` takes four times as long."""

    watchers: dict[int, list[ServerQuestion]]
    questions: list[ServerQuestion]

    def __enter__(self) -> list[ServerQuestion]:
        self.watchers[id(self)] = self.questions
        return self.questions

    def __exit__(self, *error: object) -> None:
        del self.watchers[id(self)]


class ClientAnswers:
    """Each answer is a fixed result or a function of the request's params."""

    def __init__(
        self,
        *,
        roots: JsonObject | Handler | None = None,
        sampling: JsonObject | Handler | None = None,
        elicitation: JsonObject | Handler | None = None,
        declared: JsonObject | None = None,
        info: JsonObject | None = None,
    ) -> None:
        self.declared = declared or {}
        self.info = info or {"name": "mcprig", "version": VERSION}
        given = dict(zip(_METHODS, (roots, sampling, elicitation), strict=True))
        self._answers = {method: answer for method, answer in given.items() if answer is not None}
        self._watchers: dict[int, list[ServerQuestion]] = {}

    @classmethod
    def scripted(cls, script: ClientScript) -> "ClientAnswers":
        roots = None if script.roots is None else {"roots": script.roots}
        return cls(
            roots=roots,
            sampling=script.sampling,
            elicitation=script.elicitation,
            declared=script.capabilities,
            info=script.info,
        )

    def capabilities(self, revision: str) -> JsonObject:
        declared: JsonObject = {method.partition("/")[0]: {} for method in self._answers}
        if "elicitation" in declared and revision >= "2025-11-25":
            declared["elicitation"] = {"form": {}, "url": {}}
        return declared | self.declared

    def questions(self) -> "_QuestionWatch":
        """A context manager that collects those that come within its block."""
        return _QuestionWatch(self._watchers, [])

    def _note(self, question: ServerQuestion) -> None:
        for questions in self._watchers.values():
            questions.append(question)

    def refusal(self, method: str) -> JsonObject:
        """The error for a request that has no answer."""
        if method in self._answers:
            return {"code": ErrorCode.INVALID_PARAMS.value, "message": "That mode is not supported"}
        if method in _METHODS and method.partition("/")[0] in self.declared:
            self._note(ServerQuestion(method))
        if method == "sampling/createMessage" and "sampling" in self.declared:
            return {"code": ErrorCode.INTERNAL_ERROR.value, "message": "No model is available"}
        return {"code": ErrorCode.METHOD_NOT_FOUND.value, "message": "Method not found"}

    def covers(self, method: str, params: JsonObject) -> bool:
        """Whether there is an answer. There is none for a mode of elicitation that is not declared."""
        if method == "elicitation/create" and "elicitation" in self.declared:
            return method in self._answers and allows_mode(self.declared["elicitation"], params)
        return method in self._answers

    async def answer(self, method: str, params: JsonObject) -> JsonObject:
        answer = self._answers[method]
        given = answer(params) if callable(answer) else answer
        result = await given if isawaitable(given) else given
        if method == "elicitation/create" and result.get("action") == "accept":
            result = _with_form_defaults(result, params)
            self._note(ServerQuestion(method, as_object(params.get("requestedSchema")), result))
        return result


def _with_form_defaults(result: JsonObject, params: JsonObject) -> JsonObject:
    """A form shows its defaults, so a user who accepts it sends them. A URL has no form."""
    if params.get("mode") == "url":
        return {"action": "accept"}
    fields = as_object(as_object(params.get("requestedSchema")).get("properties"))
    defaults = {name: field["default"] for name, field in fields.items() if "default" in as_object(field)}
    return result | {"content": defaults | as_object(result.get("content"))}
