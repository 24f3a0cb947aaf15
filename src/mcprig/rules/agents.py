"""Diagnostics: what a transcript shows besides its verdict, and whose doing it is."""

from collections.abc import Collection, Iterator

from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.registry import Rule, RuleKind
from mcprig.core.text import one_line, quote
from mcprig.core.transcript import CallOutcome, ToolUse, Transcript

_SIMPLIFY = (
    "Models do this now and then. If it is frequent, give the tool a plainer name and a simpler inputSchema."
)


def _server_rule(id: str, summary: str, fix: str, level: Level = Level.WARNING, exceptions: str = "") -> Rule:
    return Rule(id, summary, level, fix, kind=RuleKind.DIAGNOSTIC, exceptions=exceptions)


def _agent_rule(id: str, summary: str) -> Rule:
    return Rule(id, summary, Level.WARNING, _SIMPLIFY, Blame.AGENT, RuleKind.DIAGNOSTIC)


_TOOL_EXISTS = _agent_rule("agent-tool-exists", "The model calls only tools that it was offered.")
_ARGUMENTS_VALID = _agent_rule("agent-arguments-valid", "The model's arguments fit the tool's inputSchema.")
_CALL_STOPPED = _agent_rule(
    "client-stopped-call", "The client passes each of the model's calls to the server."
)
_TOOL_RENAMED = _server_rule(
    "tool-renamed", "Providers accept the tool's own name.", "Use at most 64 letters, digits, _ and -."
)
_TOOL_ERROR = _server_rule(
    "tool-error",
    "A model's call whose arguments fit the inputSchema succeeds.",
    "If the model could not have known better, say it in the description. Say in the error what to do next.",
    Level.INFO,
)
_ALTERATIONS = {
    "dropped": _server_rule(
        "client-dropped",
        "The client offers the model each tool.",
        "Give the tool and its parameters plain names, and a plain object as its inputSchema. If tools/list "
        "has pages, never use an empty cursor: some clients stop there.",
        exceptions="An error if the test names the tool.",
    ),
    "renamed": _server_rule(
        "client-renamed",
        "The client keeps the tool's name.",
        "Use a short name of letters, digits and _, or descriptions and prompts will name a tool that the "
        "model lacks.",
    ),
    "cut-description": _server_rule(
        "client-cut-description",
        "The client shows the model the whole description.",
        "Shorten it, and put what matters first.",
    ),
    "cut-result": _server_rule(
        "client-cut-result", "The client shows the model the whole result.", "Page or filter the result."
    ),
}


def diagnostics(transcript: Transcript, expected: Collection[str] = ()) -> list[Finding]:
    found = [finding for use in transcript.calls for finding in _of_call(use)]
    for name, offered in transcript.renamed.items():
        message = f"providers refuse this name, so the model was offered it as {offered}"
        found.append(_TOOL_RENAMED.finding(message, name))
    client = transcript.harness.name if transcript.harness else ""
    for change in transcript.alterations:
        level = Level.ERROR if change.kind == "dropped" and change.tool in expected else None
        found.append(
            _ALTERATIONS[change.kind].finding(f"{client}: {change.detail}", change.tool, level=level)
        )
    return list({(finding.fingerprint, finding.subject): finding for finding in found}.values())


def _of_call(use: ToolUse) -> Iterator[Finding]:
    if use.fate is CallOutcome.INVENTED:
        yield _TOOL_EXISTS.finding(f"the model called {quote(use.name)}, which is no tool")
    elif use.fate is CallOutcome.STOPPED:
        message = f"the client stopped the call before it came to the server: {one_line(use.result)}"
        yield _CALL_STOPPED.finding(message, use.name)
    elif use.fate is CallOutcome.MALFORMED:
        yield _ARGUMENTS_VALID.finding(
            f"the model's arguments are no JSON object: {quote(use.arguments)}", use.name
        )
    elif use.violation:
        yield _ARGUMENTS_VALID.finding(
            f"the model's arguments break the inputSchema: {use.violation}", use.name
        )
    elif use.fate is CallOutcome.RAN and use.is_error:
        message = f"arguments that fit the inputSchema got an error: {one_line(use.result)}"
        yield _TOOL_ERROR.finding(message, use.name)
