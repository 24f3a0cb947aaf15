"""Which commands may be started. It is checked where a process starts, so no route can go round it."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from fnmatch import fnmatchcase

from mcprig.core.errors import UsageError
from mcprig.core.target import Command

# With one of these, an allowed program would run some other code.
_STEERING = re.compile(
    r"(?i)PATH|(LD|DYLD|PYTHON|NPM_CONFIG|UV|PERL|RUBY|JAVA|JDK)\w*|NODE_(OPTIONS|PATH)|(BASH_)?ENV|HOME"
)
_allowed: ContextVar[Sequence[str] | None] = ContextVar("allowed", default=None)


@contextmanager
def permitting(globs: Sequence[str] | None) -> Iterator[None]:
    """Each glob is on the program as it is named, or on the whole command line. None allows all."""
    token = _allowed.set(globs)
    try:
        yield
    finally:
        _allowed.reset(token)


def refuse_unless_permitted(command: Command) -> None:
    if (globs := _allowed.get()) is None or command.is_confined:
        return
    line = shlex.join(command.argv)
    if not any(
        fnmatchcase(line, glob) or (" " not in glob and fnmatchcase(command.argv[0], glob)) for glob in globs
    ):
        raise UsageError(
            f"--allow-command forbids {command.argv[0]!r} with these arguments. It allows: "
            f"{', '.join(globs) or 'nothing'}"
        )
    if steering := next(filter(_STEERING.fullmatch, command.env), None):
        raise UsageError(f"with --allow-command, a command cannot be given the variable {steering}")
