"""Exceptions as JSON-RPC errors."""

import asyncio
import traceback
from collections.abc import Sequence

from mcprig.bridge.advice import advice
from mcprig.bridge.channel import CallbackFailed
from mcprig.core.errors import UsageError
from mcprig.core.finding import Finding
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.text import printable
from mcprig.report.github_log import for_log
from mcprig.testing.errors import ExpectationFailed, NoVerdict, ServerFault, verdict_of

_FAILED = -32000
_KINDS = (ServerFault, ExpectationFailed, NoVerdict, UsageError)


def as_shown(text: str, findings: Sequence[Finding] = ()) -> str:
    """A message for the test runner to print. Only our own words in it are changed, and not a server's."""
    for finding in findings:
        text = text.replace(finding.fix, advice(finding.fix))
    shown: str = for_log(printable(text.replace("\nreproduce: mcprig ", "\nreproduce: npx mcprig ")))
    return shown


def error_object(error: BaseException) -> JsonObject:
    findings = getattr(error, "findings", [])
    data = {"verdict": verdict_of(error), "findings": findings}
    if isinstance(error, CallbackFailed):
        message, data = str(error), {"kind": "CallbackFailed", "key": error.key}
    elif isinstance(error, asyncio.CancelledError):
        message, data = "the request was cancelled", {"kind": "Cancelled"}
    elif kind := next((each for each in _KINDS if isinstance(error, each)), None):
        message = advice(str(error)) if kind is UsageError and not findings else str(error)
        data["kind"] = kind.__name__
    else:
        message = f"mcprig has a bug. Please report this:\n{''.join(traceback.format_exception(error))}"
        data = {"kind": "EngineError"}
    return {"code": _FAILED, "message": as_shown(message, findings), "data": data}
