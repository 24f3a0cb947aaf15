"""What `generate` and `convert` made, for a terminal."""

from mcprig.core.documents import Written
from mcprig.core.text import count
from mcprig.report.console import Console
from mcprig.report.findings import show_findings


def show_written(console: Console, written: Written) -> None:
    show_findings(console, written.findings, verbose=False)
    for warning in written.warnings:
        console.paragraph(warning, label="warning  ", label_style="yellow")
    if written.file:
        skipped = f", {written.skipped:,} of them skipped" if written.skipped else ""
        calls = f", after {count(written.calls, 'tool call')}" if written.calls else ""
        console.line(
            f"Wrote {count(written.tests, 'test')} to {written.file}{skipped}{calls}."
            if written.tests
            else f"{written.file} lacks nothing."
        )
