"""Columns that line up in a terminal."""

from collections.abc import Sequence

from mcprig.core.text import ELLIPSIS, printable
from mcprig.report.console import Console, Span, styled

Row = Sequence[Span]
_GAP = 2
_MIN_COLUMN_WIDTH = 10


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth  # its tables take 20 ms to import

    return wcswidth(text)


def _fit(text: str, width: int) -> str:
    ending = ""
    if _width(text) > width:
        text, ending = text[:width], ELLIPSIS
        while _width(text) >= width:
            text = text[:-1]
    return text + ending + " " * (width - _width(text) - len(ending) + _GAP)


def table(rows: Sequence[Row], room: int, figures_from: int | None = None) -> list[list[Span]]:
    """Narrows the widest columns until the rows fit into `room` terminal columns.

    The columns from `figures_from` on line up on the right.
    """
    cells = [[(" ".join(printable(text).split()), style) for text, style in map(styled, row)] for row in rows]
    widths = [
        min(room, max(_width(row[column][0]) for row in cells if column < len(row)))
        for column in range(max(map(len, cells)))
    ]
    while sum(widths) + _GAP * len(widths) > room and max(widths) > _MIN_COLUMN_WIDTH:
        widths[widths.index(max(widths))] -= 1
    if figures_from is not None:
        for row in cells:
            figures = zip(row[figures_from:], widths[figures_from:], strict=True)
            row[figures_from:] = [(text.rjust(width), style) for (text, style), width in figures]
    return [
        [(_fit(text, width), style) for (text, style), width in zip(row, widths, strict=False)]
        for row in cells
    ]


def show_table(
    console: Console, rows: Sequence[Row], indent: int = 0, figures_from: int | None = None
) -> None:
    for line in table(rows, console.width - indent, figures_from):
        console.line(" " * indent, *line)
