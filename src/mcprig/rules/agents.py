"""What a transcript shows besides its verdict, and whose doing it is.

Only one thing here fails a trial: a tool that the test names, and that the model was never offered.
"""

from collections.abc import Collection, Iterator

from mcprig.core.finding import Blame, Finding, Level, fingerprint
from mcprig.core.text import one_line, quote
from mcprig.core.transcript import CallOutcome, ToolUse, Transcript

_PLAINER = (
    "Models do this now and then. If it is frequent, give the tool a plainer name and a simpler inputSchema."
)
_FIXES = {
    "dropped": (
        "Give the tool and its parameters plain names, and a plain object as its inputSchema. If tools/list "
        "has pages, never use an empty cursor: some clients stop there."
    ),
    "renamed": (
        "Use a short name of letters, digits and _, or descriptions and prompts will name a tool that the "
        "model lacks."
    ),
    "cut-description": "Shorten it, and put what matters first.",
    "cut-result": "Page or filter the result.",
}


def diagnostics(transcript: Transcript, expected: Collection[str] = ()) -> list[Finding]:
    found = [finding for use in transcript.calls for finding in _of_call(use)]
    for name, offered in transcript.renamed.items():
        message = f"providers refuse this name, so the model was offered it as {offered}"
        fix = "Use at most 64 letters, digits, _ and -."
        found.append(_finding("tool-renamed", Level.WARNING, Blame.SERVER, name, message, fix))
    client = transcript.harness.name if transcript.harness else ""
    for each in transcript.alterations:
        level = Level.ERROR if each.kind == "dropped" and each.tool in expected else Level.WARNING
        found.append(
            _finding(
                f"client-{each.kind}",
                level,
                Blame.SERVER,
                each.tool,
                f"{client}: {each.detail}",
                _FIXES[each.kind],
            )
        )
    return list({(each.fingerprint, each.subject): each for each in found}.values())


def _of_call(use: ToolUse) -> Iterator[Finding]:
    if use.fate is CallOutcome.INVENTED:
        message = f"the model called {quote(use.name)}, which is no tool"
        yield _finding("agent-tool-exists", Level.WARNING, Blame.AGENT, None, message, _PLAINER)
    elif use.fate is CallOutcome.STOPPED:
        message = f"the client stopped the call before it came to the server: {one_line(use.result)}"
        yield _finding("client-stopped-call", Level.WARNING, Blame.AGENT, use.name, message, _PLAINER)
    elif use.fate is CallOutcome.MALFORMED:
        message = f"the model's arguments are no JSON object: {quote(use.arguments)}"
        yield _finding("agent-arguments-valid", Level.WARNING, Blame.AGENT, use.name, message, _PLAINER)
    elif use.violation:
        message = f"the model's arguments break the inputSchema: {use.violation}"
        yield _finding("agent-arguments-valid", Level.WARNING, Blame.AGENT, use.name, message, _PLAINER)
    elif use.fate is CallOutcome.RAN and use.is_error:
        message = f"arguments that fit the inputSchema got an error: {one_line(use.result)}"
        fix = (
            "If the model could not have known better, say it in the description. Say in the error what to "
            "do next."
        )
        yield _finding("tool-error", Level.INFO, Blame.SERVER, use.name, message, fix)


def _finding(rule: str, level: Level, blame: Blame, subject: str | None, message: str, fix: str) -> Finding:
    return Finding(
        rule=rule,
        level=level,
        blame=blame,
        subject=subject,
        message=message,
        fix=fix,
        fingerprint=fingerprint(rule, ""),
    )
