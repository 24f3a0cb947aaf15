"""Writes to a terminal or a pipe. All text is escaped here, so that no server can control the terminal."""

import os
import shutil
import textwrap
from typing import Literal, TextIO

from mcprig.core.text import printable
from mcprig.system.streams import is_terminal

Style = Literal["", "bold", "dim", "red", "green", "yellow", "cyan", "magenta"]
_CODES: dict[Style, str] = {
    "bold": "1",
    "dim": "2",
    "red": "1;31",
    "green": "1;32",
    "yellow": "1;33",
    "cyan": "36",
    "magenta": "35",
}
_MAX_WIDTH = 120

Span = str | tuple[str, Style]  # text, or text and its style


def styled(span: Span) -> tuple[str, Style]:
    return (span, "") if isinstance(span, str) else span


class Console:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.is_terminal = is_terminal(stream) and os.environ.get("TERM") != "dumb"
        wants_colour = self.is_terminal or os.environ.get("FORCE_COLOR", "0") not in ("", "0")
        self._has_colour = wants_colour and not os.environ.get("NO_COLOR")
        columns = shutil.get_terminal_size().columns if self.is_terminal else _MAX_WIDTH
        self.width = max(40, min(columns, _MAX_WIDTH))

    def line(self, *spans: Span) -> None:
        """Writes exactly one line. Line breaks in the spans are escaped."""
        self.stream.write("".join(map(self._styled, spans)).rstrip(" ") + "\n")

    def text(self, text: str, indent: int = 0, style: Style = "") -> None:
        """Writes several lines, without wrapping them."""
        for line in text.replace("\r\n", "\n").removesuffix("\n").split("\n"):
            self.line(" " * indent, (line, style))

    def paragraph(
        self, text: str, indent: int = 0, label: str = "", style: Style = "", label_style: Style = "dim"
    ) -> None:
        """Wraps text to the terminal's width. A pipe gets one line, which is easier to search."""
        width = max(20, self.width - indent - len(label))
        lines = [text]
        if self.is_terminal:
            lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) or lines
        for number, line in enumerate(lines):
            self.line(" " * indent, (" " * len(label) if number else label, label_style), (line, style))

    def _styled(self, span: Span) -> str:
        text, style = styled(span)
        text = printable(text).replace("\n", "\\n")
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if style and text and self._has_colour else text
