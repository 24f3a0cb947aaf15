r"""Splits the text of a command into words, in the same way on every system.

Quotes and escapes are those of sh, but a Windows path keeps its backslashes, as in `"C:\My Files\"`.
"""

import re
from collections.abc import Iterator

_WINDOWS_PATH = r"(?:[\w-]+=)?(?:[A-Za-z]:|\.\.?|\\\\[\w.$?-]+)\\"
_STARTS_AS_PATH = re.compile(_WINDOWS_PATH)
_QUOTED_PATH = re.compile(rf'"({_WINDOWS_PATH}[^"]*)(?:(?<!\\)"|"(?!\S))')
_QUOTED_FOLDER = re.compile(r'"([\w .\\-]*[\w.-]\\)"(?!\S)')
_DOUBLE_QUOTED = re.compile(r'"((?:\\.|[^"\\])*+)"', re.DOTALL)
_SINGLE_QUOTED = re.compile(r"'([^']*)'")
_ESCAPE = re.compile(r"""\\(?!\$\{)([ \t\r\n"'\\|&;<>()$`*?\[\]{}#~!,=:^])""")
_SPACES = " \t\r\n"


def split_command(text: str) -> list[str]:
    """Raises `ValueError` for a quote that is not closed."""
    words, is_new = [], True
    for piece, is_literal in _pieces(text):
        if not is_literal and piece in _SPACES:
            is_new = True
        elif is_new:
            words.append(piece)
            is_new = False
        else:
            words[-1] += piece
    return words


def without_quoted(text: str) -> str:
    """The text with a hyphen for whatever is quoted or escaped. It raises as `split_command` does."""
    return "".join("-" if is_literal else piece for piece, is_literal in _pieces(text))


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    """Yields each plain character, and each quoted or escaped text with True."""
    index, starts_word, is_path = 0, True, False
    while index < len(text):
        if starts_word:
            is_path = bool(_STARTS_AS_PATH.match(text, index))
        character, starts_word = text[index], False
        if character in "'\"":
            piece, index = _quoted(text, index)
            yield piece, True
        elif not is_path and (escape := _ESCAPE.match(text, index)):
            yield escape[1], True
            index = escape.end()
        else:
            yield character, False
            index, starts_word, is_path = index + 1, character in _SPACES, is_path or character == "\\"


def _quoted(text: str, start: int) -> tuple[str, int]:
    """What is in the quotes that open at `start`, and where they end."""
    if found := _SINGLE_QUOTED.match(text, start) or _QUOTED_PATH.match(text, start):
        return found[1], found.end()
    as_in_sh = _DOUBLE_QUOTED.match(text, start)
    ends_its_word = as_in_sh and not text[as_in_sh.end() :][:1].strip() and not as_in_sh[1][-1:].isspace()
    found = None if ends_its_word else _QUOTED_FOLDER.match(text, start)
    if found and text.count('"', found.end()) % 2 == 0:
        return found[1], found.end()  # no other quote is left to close it
    if as_in_sh:
        return re.sub(r'\\([\\"])', r"\1", as_in_sh[1]), as_in_sh.end()
    raise ValueError("a quote is not closed")
