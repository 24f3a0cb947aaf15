"""What `call`, `read` and `prompt` print: the content on stdout, and anything about it on stderr."""

from mcprig.core.documents import RequestResult, SingleSessionResult
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, objects_in, pretty
from mcprig.core.results import Verdict
from mcprig.report.console import Console
from mcprig.report.findings import show_findings


def show_reply(console: Console, reply: RequestResult) -> None:
    result = reply.result or {}
    blocks = objects_in(result.get("content")) + objects_in(result.get("contents"))
    for block in blocks:
        _show_block(console, block)
    for message in objects_in(result.get("messages")):
        console.line((f"{message.get('role')}:", "bold"))
        _show_block(console, as_object(message.get("content")), 2)
    if "structuredContent" in result and not any("text" in block for block in blocks):
        console.text(pretty(result["structuredContent"]))


def show_problems(console: Console, outcome: SingleSessionResult) -> None:
    show_findings(console, outcome.findings, verbose=False, brief_warnings=True)
    for note in outcome.notes if isinstance(outcome, RequestResult) else ():
        console.line(("warning: ", "yellow"), note)
    if outcome.interrupted:
        console.line(("interrupted", "yellow"))
    elif outcome.reason and all(outcome.reason != finding.message for finding in outcome.findings):
        console.line(
            ("failed", "red") if outcome.verdict is Verdict.FAILED else ("no verdict", "yellow"),
            "  ",
            outcome.reason,
        )


def _show_block(console: Console, block: JsonObject, indent: int = 0) -> None:
    block = as_object(block.get("resource")) or block
    if isinstance(block.get("text"), str):
        console.text(block["text"], indent)
        return
    encoded = as_text(block.get("data") or block.get("blob")).rstrip("=")
    size = f"{len(encoded) * 3 // 4:,} bytes" if encoded else ""
    facts = (as_text(block.get("type")), as_text(block.get("uri")), as_text(block.get("mimeType")), size)
    console.line(" " * indent, (f"[{', '.join(filter(None, facts))}]", "dim"))
