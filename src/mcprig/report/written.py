"""What `generate` and `convert` made, for a terminal."""

from mcprig.core.documents import WrittenSpec
from mcprig.core.text import count, some_of
from mcprig.report.console import Console
from mcprig.report.findings import show_findings


def show_written(console: Console, written: WrittenSpec) -> None:
    show_findings(console, written.findings, verbose=False)
    for warning in _gathered(written.warnings):
        console.paragraph(warning, label="warning  ", label_style="yellow")
    if written.file:
        skipped = f", {written.skipped:,} of them skipped" if written.skipped else ""
        calls = f", after {count(written.calls, 'tool call')}" if written.calls else ""
        console.line(
            f"Wrote {count(written.tests, 'test')} to {written.file}{skipped}{calls}."
            if written.tests
            else f"{written.file} lacks nothing."
        )


def _gathered(warnings: list[str]) -> list[str]:
    """What is said of many tests is said once."""
    subjects: dict[str, list[str]] = {}
    for subject, _, said in (warning.partition(": ") for warning in warnings):
        subjects.setdefault(said, []).append(subject)
    lines: list[str] = []
    for said, each in subjects.items():
        is_common = said and len(each) > 3
        lines += (
            [f"{some_of(each, 3)}: {said}"]
            if is_common
            else (": ".join(filter(None, [one, said])) for one in each)
        )
    return lines
