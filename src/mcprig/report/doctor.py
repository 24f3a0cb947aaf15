"""What `doctor` found, for a terminal."""

from mcprig.core.documents import DoctorReport
from mcprig.report.console import Console, Span


def show_doctor_report(console: Console, report: DoctorReport) -> None:
    width = max(len(part.name) for part in report.parts) + 2
    for part in report.parts:
        mark: Span = ("ok  ", "green") if part.usable else ("no  ", "yellow")
        console.line(mark, part.name.ljust(width), (part.detail, "dim"))
        if part.fix:
            console.paragraph(part.fix, 4 + width)
