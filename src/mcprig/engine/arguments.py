"""A server that refuses arguments which do not fit its own listing is right, and the test is at fault."""

from contextlib import suppress

from mcprig.core.catalog import Catalog, ListKind, required_arguments
from mcprig.core.finding import Blame
from mcprig.core.jsonvalue import JsonObject, as_object, as_text
from mcprig.core.steps import Step, WorkbenchStep, request_of
from mcprig.engine.failures import StepFailure
from mcprig.engine.server_session import ServerSession
from mcprig.matchers import Observed
from mcprig.schemas.validate import Schema
from mcprig.wire.errors import WireError

BAD_ARGUMENTS = "The test's arguments do not fit"
_FIX = "Correct the arguments. If the refusal is meant, expect the error."


async def blame_bad_arguments(
    failure: StepFailure, step: Step, observed: Observed, session: ServerSession
) -> None:
    """A step that expects an error is left alone: its arguments are wrong on purpose."""
    if (observed.error is None and not observed.is_tool_error) or _expects_an_error(step):
        return
    if observed.method == "prompts/get":
        with suppress(WireError):
            await session.ensure_listed(ListKind.PROMPTS)
    if misfit := _misfit(*request_of(step), session.catalog):
        for finding in failure.findings:
            if finding.blame is Blame.SERVER:
                finding.blame, finding.fix = Blame.TEST, _FIX
                finding.message = f"{finding.message}. {BAD_ARGUMENTS} {misfit}"


def _expects_an_error(step: Step) -> bool:
    if not isinstance(step, WorkbenchStep):
        return bool(step.expect and step.expect.error)
    from mcprig.matchers.workbench import expects_protocol_error

    kinds = [each["kind"] for each in step.assertions]
    return expects_protocol_error(step.assertions) or "executionError" in kinds


def _misfit(method: str, params: JsonObject | None, catalog: Catalog) -> str | None:
    name, arguments = as_text(as_object(params).get("name")), as_object(params).get("arguments", {})
    if method == "tools/call" and (tool := catalog.named(ListKind.TOOLS).get(name)):
        schema = Schema(as_object(tool.get("inputSchema")))
        violation = None if schema.problem else schema.violation(arguments)
        return violation and f"the tool's inputSchema: {violation}"
    if method == "prompts/get" and (prompt := catalog.named(ListKind.PROMPTS).get(name)):
        missing = [each for each in required_arguments(prompt) if each not in as_object(arguments)]
        return f"the prompt, which requires {missing[0]!r}" if missing else None
    return None
