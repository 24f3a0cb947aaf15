"""Where npm and Python put an installed package's programs, and how a host starts one."""

import sys
from pathlib import Path

# Hosts may start a server in /, where it cannot write. In the top of a Windows drive it could, and would
# leave its files there, so an empty folder stands for a host's.
HOSTS_FOLDER = None if sys.platform == "win32" else "/"
_NO_PRIVILEGE = 1314


def python_program(environment: Path, name: str) -> Path:
    return environment / (f"Scripts/{name}.exe" if sys.platform == "win32" else f"bin/{name}")


def npm_program(project: Path, name: str) -> Path:
    return project / "node_modules/.bin" / (f"{name}.cmd" if sys.platform == "win32" else name)


def by_its_first_line(script: Path) -> tuple[str, ...]:
    """The command that runs a script. Windows does not read a #! line, so npm does that for it."""
    if sys.platform == "win32":
        with script.open("rb") as file:
            line = file.readline(1024).decode(errors="replace")
        words = line[2:].split() if line.startswith("#!") else ["node"]
        return (
            *(each.rpartition("/")[2] for each in words if each not in ("/usr/bin/env", "-S")),
            str(script),
        )
    script.chmod(0o755)
    return (str(script),)


def how_to_allow_links(error: OSError) -> str | None:
    if getattr(error, "winerror", None) == _NO_PRIVILEGE:
        return "The project has a symbolic link. Turn on Windows' Developer Mode, which lets you make one."
    return None
