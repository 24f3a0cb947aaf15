"""Diagnostics: the problems that a transcript shows besides its verdict, and who is to blame."""

from collections.abc import Collection, Iterator

from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.registry import Rule, RuleKind
from mcprig.core.text import one_line, quote
from mcprig.core.transcript import CallOutcome, ToolUse, Transcript
from mcprig.rules.error_texts import is_servers_failure
from mcprig.rules.runtime_errors import hides_its_cause, shows_a_bug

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
    exceptions="A warning if the error shows a bug in the tool.",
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
    found = [finding for call in transcript.calls for finding in _call_findings(call)]
    for name, offered in transcript.renamed.items():
        message = f"providers refuse this name, so the model was offered it as {offered}"
        found.append(_TOOL_RENAMED.finding(message, name))
    client = transcript.harness.name if transcript.harness else ""
    for change in transcript.alterations:
        level = Level.ERROR if change.kind == "dropped" and change.tool in expected else None
        rule = _ALTERATIONS[change.kind]
        found.append(rule.finding(f"{client}: {change.detail}", change.tool, level=level))
    return list({(finding.fingerprint, finding.subject): finding for finding in found}.values())


def _call_findings(call: ToolUse) -> Iterator[Finding]:
    if call.fate is CallOutcome.INVENTED:
        yield _TOOL_EXISTS.finding(f"the model called {quote(call.name)}, which is no tool")
    elif call.fate is CallOutcome.STOPPED:
        message = f"the client stopped the call before it came to the server: {one_line(call.result)}"
        yield _CALL_STOPPED.finding(message, call.name)
    elif call.fate is CallOutcome.MALFORMED:
        message = f"the model's arguments are no JSON object: {quote(call.arguments)}"
        yield _ARGUMENTS_VALID.finding(message, call.name)
    elif call.violation:
        message = f"the model's arguments break the inputSchema: {call.violation}"
        yield _ARGUMENTS_VALID.finding(message, call.name)
    elif call.fate is CallOutcome.RAN and call.is_error:
        message = f"arguments that fit the inputSchema got an error: {one_line(call.result)}"
        is_bug = shows_a_bug(call.result) and is_servers_failure(call.result, call.arguments)
        if is_bug or hides_its_cause(call.result):
            fix = f"Mend {call.name}. Its arguments fit its schema."
            yield _TOOL_ERROR.finding(message, call.name, level=Level.WARNING, fix=fix)
        else:
            yield _TOOL_ERROR.finding(message, call.name)
