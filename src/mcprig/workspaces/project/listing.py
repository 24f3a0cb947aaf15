"""Which of a project's files a workspace may see: those that git does not ignore, less files of secrets."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.core.text import one_line

SECRET_FILE = re.compile(
    r"\.env(rc|[._-].*)?|.*\.env|\.dev\.vars.*|\.(npm|pypi|net)rc", re.IGNORECASE | re.DOTALL
)
_NEVER_LISTED = ("node_modules", ".venv", "__pycache__", ".git", ".mcprig")
_GIT_SECONDS = 60


def root_of(folder: Path) -> Path:
    """Returns the repository's root. With none, it is the highest folder that has a .gitignore."""
    folders = [folder, *folder.parents]
    repositories = (each for each in folders if (each / ".git").exists())
    with_rules = (each for each in reversed(folders) if (each / ".gitignore").is_file())
    return next(repositories, None) or next(with_rules, folder)


def visible_files(folder: Path, pattern: str = ".") -> dict[str, Path]:
    """Returns each file's real path, by its name. A link counts only if it leads to another of them."""
    names = [name for name in _listed(folder, pattern) if not any(map(_is_hidden, name.split("/")))]
    environments = tuple(name.removesuffix("pyvenv.cfg") for name in names if name.endswith("/pyvenv.cfg"))
    real = {name: os.path.realpath(folder / name) for name in names if not name.startswith(environments)}
    listed = {os.path.normcase(folder / name) for name in real}  # git may remember a name in another case
    return {
        name: Path(path)
        for name, path in sorted(real.items())
        if os.path.normcase(path) in listed and Path(path).is_file()
    }


def _is_hidden(part: str) -> bool:
    return part in _NEVER_LISTED or bool(SECRET_FILE.fullmatch(part))


def _listed(folder: Path, pattern: str) -> Iterator[str]:
    root = root_of(folder)
    words = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    words += [*(f"--exclude={name}" for name in _NEVER_LISTED), "--", pattern]
    if (root / ".git").exists():
        output = _git(folder, *words)
    else:  # an empty repository elsewhere lets git itself read the .gitignore files
        with tempfile.TemporaryDirectory(prefix="mcprig-git-") as scratch:
            _git(Path(scratch), "init", "--quiet", "--template=")
            output = _git(folder, f"--git-dir={scratch}/.git", f"--work-tree={root}", *words)
    for name in {os.fsdecode(name).rstrip("/") for name in output.split(b"\0")} - {"", "."}:
        if os.path.lexists(f"{folder}/{name}/.git") and (inner := folder / name) == inner.resolve():
            yield from (f"{name}/{each}" for each in _listed(inner, "."))  # a submodule
        else:
            yield name


def _git(folder: Path, *words: str) -> bytes:
    """If git cannot say what it ignores, nothing is shown."""
    env = {name: value for name, value in os.environ.items() if not re.match("GIT_(?!CONFIG)", name)}
    argv = ["git", "-c", "core.fsmonitor=false", *words]
    try:
        ran = subprocess.run(
            argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_GIT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"--project needs git, to learn what it ignores in {folder}: {error}") from None
    if ran.returncode:
        said = one_line(ran.stderr.decode(errors="replace"), 400)
        raise UsageError(f"git cannot say what it ignores in {folder}: {said}")
    return ran.stdout
