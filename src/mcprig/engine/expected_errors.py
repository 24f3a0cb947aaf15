"""A test that expects an error is after a refusal, which a bug in the handler is not."""

import re

from msgspec import UNSET

from mcprig.core.catalog import ListKind
from mcprig.core.evidence import Exchange, stderr_since
from mcprig.core.jsonvalue import as_object
from mcprig.core.steps import ErrorMatch, Expect, Step, WorkbenchStep
from mcprig.core.text import one_line
from mcprig.engine.arguments import execution_errors, missing_variable, violation_of
from mcprig.engine.server_session import ServerSession
from mcprig.matchers import Mismatch, Observed
from mcprig.rules.runtime_errors import bug_in_place_of_refusal, logged_exception

# What the Python SDKs answer for an exception that the handler did not catch.
_HIDDEN_CAUSE = r"(?:Internal (?:server )?error|Error (?:executing|calling|reading|creating|rendering) .*)"


def expects_an_error(step: Step) -> bool:
    """Such a step is wrong on purpose."""
    if not isinstance(step, WorkbenchStep):
        return bool(step.expect and step.expect.error)
    from mcprig.matchers.workbench import expects_protocol_error

    return expects_protocol_error(step.assertions) or True in execution_errors(step)


def unmeant_failure(exchange: Exchange, observed: Observed, session: ServerSession) -> Mismatch | None:
    """Why a failed request is not the refusal that a test of an error is after."""
    if observed.error is None and not observed.is_tool_error:
        return None
    params = as_object(exchange.params)
    arguments = params.get("arguments", {}) if "name" in params else params
    if exchange.method == "tools/call":
        tool = session.catalog.named(ListKind.TOOLS).get(exchange.subject or "", {})
        if violation_of(tool.get("inputSchema"), arguments):
            return None  # any error will do for arguments that the schema forbids
    stderr = stderr_since(exchange, session.recorder.records)
    raised = logged_exception(stderr)
    if not (raised and (re.fullmatch(_HIDDEN_CAUSE, observed.text) or observed.text in raised.line)):
        stderr = ""  # a handler may log an exception that it has caught, and then refuse in its own words
    if stderr and (unset := missing_variable(exchange, session)):
        message = f"it failed, but not by refusing the request. {unset.message}"
        return Mismatch(message, place=("error",), fix=unset.fix, blame=unset.blame)
    if bug := bug_in_place_of_refusal(observed.text, stderr, arguments):
        fix = "Mend the handler, so that it says what is wrong. If this error is meant, expect its text."
        return Mismatch(f"it failed with a bug, not a refusal: {one_line(bug)}", place=("error",), fix=fix)
    return None


def takes_any_error(expect: Expect) -> bool:
    """Whether it needs an error, and does not say what the error tells."""
    wanted = expect.error
    if isinstance(wanted, ErrorMatch):
        return not wanted.optional and wanted.contains is wanted.matches is expect.text is UNSET
    return wanted and expect.text is UNSET
