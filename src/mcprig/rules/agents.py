"""What a transcript shows besides its verdict, and whose doing it is. None of it fails a trial."""

from collections.abc import Iterator

from mcprig.core.finding import Blame, Finding, Level, fingerprint
from mcprig.core.text import one_line, quote
from mcprig.core.transcript import Fate, ToolUse, Transcript

_PLAINER = (
    "Models do this now and then. If it is frequent, give the tool a plainer name and a simpler inputSchema."
)


def diagnostics(transcript: Transcript) -> list[Finding]:
    found = [finding for use in transcript.calls for finding in _of_call(use)]
    for name, offered in transcript.renamed.items():
        message = f"providers refuse this name, so the model was offered it as {offered}"
        fix = "Use at most 64 letters, digits, _ and -."
        found.append(_finding("tool-renamed", Level.WARNING, Blame.SERVER, name, message, fix))
    return list({(each.fingerprint, each.subject): each for each in found}.values())


def _of_call(use: ToolUse) -> Iterator[Finding]:
    if use.fate is Fate.INVENTED:
        message = f"the model called {quote(use.name)}, which is no tool"
        yield _finding("agent-tool-exists", Level.WARNING, Blame.AGENT, None, message, _PLAINER)
    elif use.fate is Fate.MALFORMED:
        message = f"the model's arguments are no JSON object: {quote(use.arguments)}"
        yield _finding("agent-arguments-valid", Level.WARNING, Blame.AGENT, use.name, message, _PLAINER)
    elif use.violation:
        message = f"the model's arguments break the inputSchema: {use.violation}"
        yield _finding("agent-arguments-valid", Level.WARNING, Blame.AGENT, use.name, message, _PLAINER)
    elif use.fate is Fate.RAN and use.is_error:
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
