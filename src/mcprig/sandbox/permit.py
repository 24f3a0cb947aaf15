"""The allow list of commands. It is checked where a process starts, so no caller can bypass it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from mcprig.core.command_text import split_command
from mcprig.core.errors import UsageError
from mcprig.core.target import Command
from mcprig.system.command_globs import matches_argument, matches_program, with_slashes

# With one of these, an allowed program would run some other code.
_CODE_LOADING_VARIABLES = re.compile(
    r"(?i)PATH|(LD|DYLD|PYTHON|NPM_CONFIG|UV|PERL|RUBY|JAVA|JDK)\w*|NODE_(OPTIONS|PATH)|(BASH_)?ENV|HOME"
    r"|PATHEXT|COMSPEC|SYSTEMROOT|USERPROFILE|(LOCAL)?APPDATA|__PYVENV_LAUNCHER__"
)
_allowed: ContextVar[Sequence[str] | None] = ContextVar("allowed", default=None)


@contextmanager
def permitting(globs: Sequence[str] | None) -> Iterator[None]:
    """A glob matches the program as it is named, or the command line word by word. None allows all."""
    token = _allowed.set(globs)
    try:
        yield
    finally:
        _allowed.reset(token)


def require_permitted(command: Command) -> None:
    if (globs := _allowed.get()) is None or command.is_confined:
        return
    if not any(_matches(command.argv, glob) for glob in globs):
        raise UsageError(
            f"--allow-command forbids {command.argv[0]!r} with these arguments. It allows: "
            f"{', '.join(globs) or 'nothing'}"
        )
    if variable := next(filter(_CODE_LOADING_VARIABLES.fullmatch, command.env), None):
        raise UsageError(f"with --allow-command, a command cannot be given the variable {variable}")


def _matches(argv: Sequence[str], glob: str) -> bool:
    """After a program alone, or a last word `*`, any arguments may follow. No wildcard stands for `..`."""
    try:
        words = split_command(with_slashes(glob))
    except ValueError:
        return False
    allows_more = len(words) == 1 or words[-1:] == ["*"]
    words = words[:-1] if allows_more and len(words) > 1 else words
    has_room = len(argv) >= len(words) if allows_more else len(argv) == len(words)
    return has_room and matches_program(argv[0], words[0]) and all(map(matches_argument, argv[1:], words[1:]))
