"""What `doctor` found, for a terminal."""

from mcprig.core.documents import DoctorReport
from mcprig.report.console import Console, Span


def show_doctor_report(console: Console, report: DoctorReport) -> None:
    width = max(len(part.name) for part in report.parts) + 2
    for part in report.parts:
        mark: Span = ("ok  ", "green") if part.usable else ("no  ", "yellow")
        detail, advice = part.detail, part.fix
        if not (part.usable or part.fix):  # this system cannot have it
            mark, (detail, _, advice) = ("n/a ", "dim"), detail.partition(". ")
        console.line(mark, part.name.ljust(width), (detail, "dim"))
        if advice:
            console.paragraph(advice, 4 + width)
