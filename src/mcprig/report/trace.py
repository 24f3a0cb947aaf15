"""`--trace`: each frame as it crosses."""

from mcprig.core.documents import TraceEntry
from mcprig.core.events import Event, EvidenceRecorded
from mcprig.core.jsonvalue import compact
from mcprig.core.secrets import Redactor
from mcprig.core.text import clip, without_colour
from mcprig.core.trace import trace_of
from mcprig.report.console import Console, Span

_MARKS: dict[str, Span] = {
    "client": (">", "cyan"),
    "server": ("<", "green"),
    "stderr": ("!", "yellow"),
    "http": ("*", "dim"),
    "process": ("*", "dim"),
    "upstream": ("api", "magenta"),
    "app": ("app >", "magenta"),
    "host": ("app <", "magenta"),
}
_MAX_LINE_LENGTH = 4000


class Tracer:
    def __init__(self, console: Console, redactor: Redactor) -> None:
        self._console = console
        self._redactor = redactor

    def __call__(self, event: Event) -> None:
        if isinstance(event, EvidenceRecorded):
            for entry in trace_of([event.record], self._redactor):
                show_trace_entry(self._console, entry)
            self._console.stream.flush()


def show_trace_entry(console: Console, entry: TraceEntry, max_length: int = _MAX_LINE_LENGTH) -> None:
    text = compact(entry.message) if entry.text is None else entry.text
    flaw = f"  ({entry.flaw.replace('_', ' ')})" if entry.flaw else ""
    for line in without_colour(text).splitlines() if entry.source == "stderr" else [text]:
        mark = _MARKS.get(entry.source, (entry.source, "dim"))
        console.line((f"{entry.at_ms:9.1f} ms ", "dim"), mark, " ", clip(line, max_length), (flaw, "red"))
