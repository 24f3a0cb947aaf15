"""What `doctor` found, for a terminal."""

from mcprig.core.documents import DoctorReport
from mcprig.report.console import Console


def show_checkup(console: Console, checkup: DoctorReport) -> None:
    width = max(len(part.name) for part in checkup.parts) + 2
    for part in checkup.parts:
        console.line(
            ("ok  ", "green") if part.usable else ("no  ", "yellow"),
            part.name.ljust(width),
            (part.detail, "dim"),
        )
        if part.fix:
            console.paragraph(part.fix, 4 + width)
