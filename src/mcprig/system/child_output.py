"""What another program prints for people. On Windows, Python and C write to a pipe in the code page."""

import locale
import sys

CODE_PAGE = locale.getencoding() if sys.platform == "win32" else None
# For a program that its user runs in a console, which takes any character. Only our pipe would crash it.
AS_IN_A_CONSOLE = {"PYTHONIOENCODING": "utf-8"} if sys.platform == "win32" else {}


def decode_output(data: bytes | bytearray, code_page: str | None = CODE_PAGE) -> str:
    """Line by line, since several programs may share a pipe."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        if code_page and len(lines := data.splitlines(keepends=True)) > 1:
            return "".join(decode_output(line, code_page) for line in lines)
        return data.decode(code_page or "utf-8", errors="replace")


def text_of_output(data: bytes | bytearray) -> str:
    """To compare or to search. Its lines end alike on every system."""
    return decode_output(data).replace("\r\n", "\n")
