"""What another program prints for people. On Windows, Python and C write to a pipe in the code page."""

import sys

# For a program that its user runs in a console, which takes any character. Only our pipe would crash it.
AS_IN_A_CONSOLE = {"PYTHONIOENCODING": "utf-8"} if sys.platform == "win32" else {}


def text_of_output(data: bytes | bytearray) -> str:
    """To compare or to search. Its lines end alike on every system."""
    return data.decode(errors="replace").replace("\r\n", "\n")
