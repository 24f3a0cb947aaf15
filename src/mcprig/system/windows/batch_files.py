"""Starts a .cmd or .bat file, such as npx, so that cmd takes none of its arguments for a command.

This is text alone, so it can be imported and tested on any system.
"""

import re
from collections.abc import Sequence

BATCH_SUFFIXES = (".bat", ".cmd")
LINE_VARIABLE = "MCPRIG_COMMAND"
_MAX_LINE = 8191  # cmd's own limit
_PLAIN = re.compile(r"[\w#$*+./:?@\\-]+", re.ASCII)


def through_cmd(argv: Sequence[str], cmd: str) -> tuple[list[str], dict[str, str]]:
    """Returns the words to start, and a variable that they need.

    cmd has no escape for % between quotes. But it does not expand what a variable expands to, so the line is
    passed in one. /d keeps the user's start-up commands out of the output, and /v:off leaves ! alone.
    """
    if any("\n" in word or "\r" in word for word in argv):
        raise ValueError("an argument of a batch file cannot hold a line break. Start its program directly")
    line = " ".join([f'"{argv[0]}"', *map(_quoted, argv[1:])])
    if len(line) > _MAX_LINE:
        raise ValueError(f"a batch file's command line cannot be over {_MAX_LINE:,} characters")
    return [cmd, "/d", "/e:on", "/v:off", "/c", f"%{LINE_VARIABLE}%"], {LINE_VARIABLE: line}


def _quoted(word: str) -> str:
    """A quote is doubled, so all else stays between quotes, however many batch files pass it on."""
    if _PLAIN.fullmatch(word):
        return word
    with_backslashes = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word)  # the program halves those before a quote
    return '"' + with_backslashes.replace('"', '""') + '"'
