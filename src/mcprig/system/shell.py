"""Quotes the commands that a user pastes, for the shell that started mcprig."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import cache

SHELL_VARIABLE = "MCPRIG_SHELL"
HAS_PERCENT_VARIABLES = sys.platform == "win32"  # some hosts then expand %NAME% in their config
THROUGH_A_SHELL = "cmd, /c" if sys.platform == "win32" else "sh, -c"  # as a spec's list of words begins
_PLAIN_IN_CMD = re.compile(r"[\w@+=:,./\\-]+", re.ASCII)
# PowerShell splits -a.b and a,b, rewrites 1kb and 010, and takes a bare -- for its own.
_PLAIN_IN_POWERSHELL = re.compile(r"[A-Za-z_./\\][\w./\\:=+-]*|--?[A-Za-z][\w-]*|0|[1-9]\d{0,8}", re.ASCII)
_OPERATORS_OF_CMD = re.compile(r"[&|<>()^]")
_SINGLE_QUOTES = re.compile("['\u2018-\u201b]")  # PowerShell takes the typographic ones for quotes too
_SPECIAL_IN_DOUBLE_QUOTES = re.compile('[`$"\u201c-\u201e]')


class Shell(StrEnum):
    SH = "sh"  # also bash, zsh and Git Bash
    CMD = "cmd"
    POWERSHELL = "powershell"  # Windows PowerShell 5.1
    PWSH = "pwsh"  # PowerShell 7.3 and later


def users_shell() -> Shell:
    return shell_named(os.environ.get(SHELL_VARIABLE, "")) or _parent_shell()


def shell_named(program: str) -> Shell | None:
    name = re.split(r"[/\\]", program)[-1].lower().removesuffix(".exe")
    if name in ("bash", "zsh", "dash", "fish"):
        return Shell.SH
    return Shell(name) if name in list(Shell) else None


def nearest_shell(parents: Iterable[Sequence[str]]) -> Shell | None:
    """`parents` are command lines, nearest first. Nobody types into the `cmd /c` that npm starts."""
    for words in filter(None, parents):
        shell = shell_named(words[0])
        if shell and not (shell is Shell.CMD and any(word.lower().startswith("/c") for word in words[1:])):
            return shell
    return None


@cache
def _parent_shell() -> Shell:
    if sys.platform == "win32":
        from mcprig.system.windows.shell import command_lines_of_parents

        # Git Bash starts a program through a copy of itself, which may have gone.
        return nearest_shell(command_lines_of_parents()) or (Shell.SH if os.getenv("MSYSTEM") else Shell.CMD)
    return Shell.SH


def quote(word: str, shell: Shell | None = None) -> str:
    return quote_with_variables([word], [], shell)


def join(words: Iterable[str], shell: Shell | None = None) -> str:
    """Arguments, or a command whose program needs no quotes."""
    return " ".join(quote(word, shell) for word in words)


def in_turn(lines: Iterable[str], shell: Shell | None = None) -> str:
    """Several commands on one line. Windows PowerShell has no `&&`."""
    return ("; " if (shell or users_shell()) is Shell.POWERSHELL else " && ").join(lines)


def comment(text: str, shell: Shell | None = None) -> str:
    """For the end of a line."""
    return f"& rem {text}" if (shell or users_shell()) is Shell.CMD else f"# {text}"


def quote_with_variables(texts: Sequence[str], variables: Sequence[str], shell: Shell | None = None) -> str:
    """One word: the texts, with the value of an environment variable between each and the next."""
    shell = shell or users_shell()
    if shell is Shell.SH:
        quoted = [shlex.quote(text) if text or not variables else "" for text in texts]
        return _interleaved(quoted, [f'"${name}"' for name in variables])
    is_plain = (_PLAIN_IN_CMD if shell is Shell.CMD else _PLAIN_IN_POWERSHELL).fullmatch(texts[0])
    if is_plain and not variables:
        return texts[0]
    whole = "-".join(texts)
    if shell is Shell.CMD:
        quoted = _in_double_quotes(texts, '\\"')
        quoted = list(map(_with_carets, quoted)) if _needs_carets(whole) else quoted
        return _interleaved(quoted, [f"%{name}%" for name in variables])
    if shell is Shell.POWERSHELL and (not whole or '"' in whole or whole.endswith("\\")):
        # It hands text to a program unescaped, and adds quotes if a space follows an even number of them.
        texts = _in_double_quotes(texts, '""')
    return _powershell_string(texts, variables)


def _in_double_quotes(texts: Sequence[str], escaped_quote: str) -> list[str]:
    """As a Windows program reads its command line, where backslashes are special only before a quote."""
    quoted = [re.sub(r'(\\*)"', lambda found: found[1] * 2 + escaped_quote, text) for text in texts]
    quoted[-1] = re.sub(r"(\\+)\Z", r"\1\1", quoted[-1]) + '"'
    quoted[0] = '"' + quoted[0]
    return quoted


def _needs_carets(text: str) -> bool:
    """Quotes protect no % or line break, and to cmd they end at one that is escaped for the program."""
    is_exposed = text.count('"') % 2 == 1 or ('"' in text and bool(_OPERATORS_OF_CMD.search(text)))
    return is_exposed or "%" in text or "\n" in text


def _with_carets(text: str) -> str:
    """A caret after a % spoils the name of any variable."""
    return re.sub(rf'{_OPERATORS_OF_CMD.pattern}|"|(?<=%)[^\n]', r"^\g<0>", text).replace("\n", "^\n\n")


def _powershell_string(texts: Sequence[str], variables: Sequence[str]) -> str:
    if not variables and not re.search("[\r\n]", texts[0]):
        return "'" + _SINGLE_QUOTES.sub(r"\g<0>\g<0>", texts[0]) + "'"
    escaped = [_SPECIAL_IN_DOUBLE_QUOTES.sub(r"`\g<0>", text) for text in texts]
    whole = _interleaved(escaped, [f"${{env:{name}}}" for name in variables])
    return '"' + whole.replace("\r", "`r").replace("\n", "`n") + '"'


def _interleaved(texts: Sequence[str], between: Sequence[str]) -> str:
    return "".join(text + following for text, following in zip(texts, [*between, ""], strict=True))
