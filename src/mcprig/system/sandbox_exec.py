"""macOS's sandbox-exec, which allows all that its profile does not deny."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from mcprig.core.text import one_line

PROGRAM = "/usr/bin/sandbox-exec"
# With the last two, code could have another program do for it what it may not.
_RULES = "(version 1)(allow default)(deny network*)(deny file-write*)(deny lsopen)(deny appleevent-send)"


def prefix(*, hidden: Sequence[Path], readable: Sequence[Path], writable: Sequence[Path]) -> list[str]:
    """The last rule that matches wins, and a rule matches only a real path: /var is /private/var.

    The paths are parameters, so none needs quoting.
    """
    hidden = [path.resolve() for path in hidden]
    # A program in ~/bin must not show the whole home folder.
    readable = [path for path in readable if not any(each.is_relative_to(path.resolve()) for each in hidden)]
    rules = {
        "deny file-read-data": hidden,
        "allow file-read-data": readable,
        "allow file-write*": [*writable, Path("/dev/null")],
    }
    profile, parameters = _RULES, list[str]()
    for rule, paths in rules.items():
        for path in paths:
            name = f"PATH_{len(parameters)}"
            profile += f'({rule} (subpath (param "{name}")))'
            parameters.append(f"-D{name}={path.resolve()}")
    return [PROGRAM, "-p", profile, *parameters]


def why_it_fails() -> str | None:
    """It tries each kind of rule. It cannot start inside another sandbox, such as a coding agent's."""
    argv = prefix(hidden=[Path.home()], readable=[Path("/usr")], writable=[])
    ran = subprocess.run([*argv, "/usr/bin/true"], cwd="/", stdin=subprocess.DEVNULL, capture_output=True)
    said = one_line(ran.stderr.decode(errors="replace"))
    return f"sandbox-exec does not work here: {said}" if ran.returncode else None
