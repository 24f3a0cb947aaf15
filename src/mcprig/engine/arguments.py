"""A server is not at fault if the test got the request wrong, or did not give it a variable."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from mcprig.core.catalog import KIND_USED_BY, ListKind, required_arguments
from mcprig.core.errors import did_you_mean
from mcprig.core.evidence import Exchange, stderr_since
from mcprig.core.finding import Blame, Finding
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, objects_in
from mcprig.core.protocol import ErrorCode
from mcprig.core.steps import Step, WorkbenchStep, request_of
from mcprig.engine.server_session import ServerSession
from mcprig.matchers import Observed
from mcprig.rules.runtime_errors import how_to_set, unset_variable
from mcprig.schemas.validate import Schema
from mcprig.wire.answers import ServerQuestion
from mcprig.wire.errors import WireError

BAD_ARGUMENTS = "The test's arguments do not fit"
_MAY_ALLOW_MORE = ("additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref", "if")
_NOT_FOUND = (ErrorCode.RESOURCE_NOT_FOUND, ErrorCode.INVALID_PARAMS)
_FIX = "Correct the arguments. If the refusal is meant, expect the error."


class Mistake(NamedTuple):
    """What is wrong with the test or its surroundings."""

    message: str
    fix: str = _FIX
    blame: Blame = Blame.TEST

    def take_blame_for(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if finding.blame is Blame.SERVER:
                finding.blame, finding.fix = self.blame, self.fix
                finding.message = f"{finding.message}. {self.message}"


async def mistake_in(
    step: Step,
    exchange: Exchange,
    observed: Observed,
    session: ServerSession,
    questions: Sequence[ServerQuestion],
) -> Mistake | None:
    """`questions` are what the server asked of the client during the step."""
    if unanswered := next((each.method for each in questions if each.answer is None), None):
        key = unanswered.partition("/")[0]
        message = f"The server asked for {unanswered}, which the client declares but has no answer to"
        return Mistake(message, f"Give an answer under `client`, as `{key}`.")
    method, params = request_of(step)
    misspelt = _misspelt_argument(method, as_object(params), session)
    if not _was_refused(step, observed):
        return misspelt
    name, arguments = as_text(as_object(params).get("name")), as_object(params).get("arguments", {})
    mistake = None
    if method == "tools/call" and (tool := session.catalog.named(ListKind.TOOLS).get(name)):
        if violation := violation_of(tool.get("inputSchema"), arguments):
            mistake = Mistake(f"{BAD_ARGUMENTS} the tool's inputSchema: {violation}")
    elif method == "prompts/get":
        mistake = await _mistake_in_prompt(name, as_object(arguments), session)
    elif method == "resources/read" and as_object(observed.error).get("code") in _NOT_FOUND:
        with suppress(WireError):
            mistake = await _misspelt_uri(as_text(as_object(params).get("uri")), session)
    return mistake or misspelt or _mistake_in_forms(questions) or missing_variable(exchange, session)


def argument_names(kind: ListKind, item: JsonObject) -> list[str] | None:
    """None if it may take any."""
    if kind is ListKind.PROMPTS:
        return [as_text(each.get("name")) for each in objects_in(item.get("arguments"))]
    schema = as_object(item.get("inputSchema"))
    allows_more = any(map(schema.get, _MAY_ALLOW_MORE)) or schema.get("additionalProperties") == {}
    return None if allows_more or "properties" not in schema else list(as_object(schema["properties"]))


def _misspelt_argument(method: str, params: JsonObject, session: ServerSession) -> Mistake | None:
    """The SDKs drop an argument that they do not know, and use the default of the one that was meant."""
    kind = KIND_USED_BY.get(method)
    if not (kind and (item := session.catalog.named(kind).get(as_text(params.get("name"))))):
        return None
    given, known = as_object(params.get("arguments")), argument_names(kind, item) or []
    left_out = [name for name in known if name not in given]
    for name in given:
        if name not in known and (hint := did_you_mean(name, left_out)):
            message = f"{BAD_ARGUMENTS} {params['name']}, which lists no argument {name!r}.{hint}"
            return Mistake(message, "Correct the argument's name.")
    return None


def _was_refused(step: Step, observed: Observed) -> bool:
    if isinstance(step, WorkbenchStep) and execution_errors(step):  # otherwise isError is only a field there
        return observed.result is None or observed.result.get("isError") is True
    return observed.error is not None or observed.is_tool_error


def execution_errors(step: WorkbenchStep) -> list[bool]:
    return [each["equals"] for each in step.assertions if each["kind"] == "executionError"]


async def _mistake_in_prompt(name: str, arguments: JsonObject, session: ServerSession) -> Mistake | None:
    page = None
    if name not in session.catalog.named(ListKind.PROMPTS):
        with suppress(WireError):
            page = await session.ensure_listed(ListKind.PROMPTS, refresh=True)
    prompts = session.catalog.named(ListKind.PROMPTS)
    if name in prompts:
        missing = [each for each in required_arguments(prompts[name]) if each not in arguments]
        return Mistake(f"{BAD_ARGUMENTS} the prompt, which requires {missing[0]!r}") if missing else None
    if page and page.result is not None and page.result.get("nextCursor") is None:
        message = f"The server lists no prompt {name!r}.{did_you_mean(name, prompts)}"
        return Mistake(message, "Correct the name. If the refusal is meant, expect the error.")
    return None


async def _misspelt_uri(uri: str, session: ServerSession) -> Mistake | None:
    """A server need not list all that it serves, so only a near miss counts. Another number is none."""
    for kind in (ListKind.RESOURCES, ListKind.TEMPLATES):
        await session.ensure_listed(kind, refresh=True)
    listed, templates = session.catalog.named(ListKind.RESOURCES), session.catalog.named(ListKind.TEMPLATES)
    if any(uri.startswith(each.partition("{")[0]) for each in templates):
        return None
    if re.sub(r"\d+", "", uri) in (re.sub(r"\d+", "", each) for each in listed):
        return None
    if hint := did_you_mean(uri, listed, closeness=0.85):
        message = f"The server lists no resource {uri!r}.{hint}"
        return Mistake(message, "Correct the URI. If the refusal is meant, expect the error.")
    return None


def _mistake_in_forms(questions: Sequence[ServerQuestion]) -> Mistake | None:
    for question in questions:
        content = as_object(question.answer).get("content")
        if content is not None and (violation := violation_of(question.form, content)):
            message = f"The test's answer does not fit the form that the server asked with: {violation}"
            return Mistake(message, "Correct the `elicitation`. If the refusal is meant, expect the error.")
    return None


def missing_variable(exchange: Exchange, session: ServerSession) -> Mistake | None:
    """A server gets a minimal environment, so it may lack a variable that the user's shell has."""
    if name := unset_variable(stderr_since(exchange, session.recorder.records), exchange.params):
        message = f"The server reads the variable {name}, which is not set"
        return Mistake(message, how_to_set(name), Blame.ENVIRONMENT)
    return None


def violation_of(source: object, value: object) -> str | None:
    schema = Schema(as_object(source))
    return None if schema.problem else schema.violation(value)
