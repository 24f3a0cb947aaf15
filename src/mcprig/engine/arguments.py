"""A server that cannot serve a request which the test got wrong is right, and the test is at fault."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from mcprig.core.catalog import ListKind, required_arguments
from mcprig.core.errors import did_you_mean
from mcprig.core.finding import Blame, Finding
from mcprig.core.jsonvalue import JsonObject, as_object, as_text
from mcprig.core.steps import Step, WorkbenchStep, request_of
from mcprig.engine.server_session import ServerSession
from mcprig.matchers import Observed
from mcprig.schemas.validate import Schema
from mcprig.wire.answers import ServerQuestion
from mcprig.wire.errors import WireError

BAD_ARGUMENTS = "The test's arguments do not fit"
_FIX = "Correct the arguments. If the refusal is meant, expect the error."


class Mistake(NamedTuple):
    """What the test got wrong."""

    message: str
    fix: str = _FIX

    def take_blame_for(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if finding.blame is Blame.SERVER:
                finding.blame, finding.fix = Blame.TEST, self.fix
                finding.message = f"{finding.message}. {self.message}"


async def mistake_in(
    step: Step, observed: Observed, session: ServerSession, questions: Sequence[ServerQuestion]
) -> Mistake | None:
    """`questions` are what the server asked of the client during the step."""
    if unanswered := next((each.method for each in questions if each.answer is None), None):
        key = unanswered.partition("/")[0]
        message = f"The server asked for {unanswered}, which the client declares but has no answer to"
        return Mistake(message, f"Give an answer under `client`, as `{key}`.")
    if not _was_refused(step, observed):
        return None
    method, params = request_of(step)
    name, arguments = as_text(as_object(params).get("name")), as_object(params).get("arguments", {})
    mistake = None
    if method == "tools/call" and (tool := session.catalog.named(ListKind.TOOLS).get(name)):
        if violation := _violation(tool.get("inputSchema"), arguments):
            mistake = Mistake(f"{BAD_ARGUMENTS} the tool's inputSchema: {violation}")
    elif method == "prompts/get":
        mistake = await _mistake_in_prompt(name, as_object(arguments), session)
    return mistake or _mistake_in_forms(questions)


def expects_an_error(step: Step) -> bool:
    """Such a step is wrong on purpose."""
    if not isinstance(step, WorkbenchStep):
        return bool(step.expect and step.expect.error)
    from mcprig.matchers.workbench import expects_protocol_error

    return expects_protocol_error(step.assertions) or True in _execution_errors(step)


def _was_refused(step: Step, observed: Observed) -> bool:
    if isinstance(step, WorkbenchStep) and _execution_errors(step):  # otherwise isError is only a field there
        return observed.result is None or observed.result.get("isError") is True
    return observed.error is not None or observed.is_tool_error


def _execution_errors(step: WorkbenchStep) -> list[bool]:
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


def _mistake_in_forms(questions: Sequence[ServerQuestion]) -> Mistake | None:
    for question in questions:
        content = as_object(question.answer).get("content")
        if content is not None and (violation := _violation(question.form, content)):
            message = f"The test's answer does not fit the form that the server asked with: {violation}"
            return Mistake(message, "Correct the `elicitation`. If the refusal is meant, expect the error.")
    return None


def _violation(source: object, value: object) -> str | None:
    schema = Schema(as_object(source))
    return None if schema.problem else schema.violation(value)
