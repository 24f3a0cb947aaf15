"""What `generate` and `convert` made, for a terminal."""

from mcprig.core.documents import WrittenSpec
from mcprig.core.text import count, some_of
from mcprig.report.console import Console
from mcprig.report.findings import show_findings


def show_written(console: Console, written: WrittenSpec) -> None:
    show_findings(console, written.findings, verbose=False)
    for warning in _grouped(written.warnings):
        console.paragraph(warning, label="warning  ", label_style="yellow")
    if written.file:
        skipped = f", {written.skipped:,} of them skipped" if written.skipped else ""
        calls = f", after {count(written.calls, 'tool call')}" if written.calls else ""
        console.line(
            f"Wrote {count(written.tests, 'test')} to {written.file}{skipped}{calls}."
            if written.tests
            else f"{written.file} lacks nothing."
        )


def _grouped(warnings: list[str]) -> list[str]:
    """Merges the warnings that have the same message for many tests."""
    subjects: dict[str, list[str]] = {}
    for subject, _, message in (warning.partition(": ") for warning in warnings):
        subjects.setdefault(message, []).append(subject)
    lines: list[str] = []
    for message, names in subjects.items():
        if message and len(names) > 3:
            lines.append(f"{some_of(names, 3)}: {message}")
        else:
            lines += (": ".join(filter(None, [name, message])) for name in names)
    return lines
