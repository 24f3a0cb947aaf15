"""Finds a file of the repository for each finding, since code scanning shows nothing without one."""

import os
import subprocess
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from mcprig.core.command_text import split_command
from mcprig.core.results import Report
from mcprig.drafting.project import repository_root

_CHECKOUT_VARIABLES = ("CI_PROJECT_DIR", "GITHUB_WORKSPACE")
_SOURCE_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".go", ".rb", ".php", ".java", ".cs", ".sh")
_PROJECT_FILES = ("mcprig.yaml", "package.json", "pyproject.toml", "go.mod", "Cargo.toml", "README.md")


class Repository:
    def __init__(self, report: Report, label: str) -> None:
        self._report, self._label = report, label
        self._root = _root()
        self._paths: dict[str, str | None] = {}

    def path_of(self, file: str) -> str | None:
        """From the root and with slashes, or None for a file outside the repository."""
        if file not in self._paths:
            real = Path(os.path.realpath(file))
            is_inside = self._root in real.parents
            self._paths[file] = real.relative_to(self._root).as_posix() if is_inside else None
        return self._paths[file]

    @cached_property
    def main_file(self) -> str:
        """Stands for the whole run: its first spec, the server's source, or else the project's manifest."""
        specs = dict.fromkeys(each.file for each in self._report.results if each.file)
        folders = (Path.cwd(), *Path.cwd().parents)
        manifests = (str(folder / name) for folder in folders for name in _PROJECT_FILES)
        files = filter(os.path.isfile, (*specs, *_sources_in(self._label), *manifests))
        paths = list(filter(None, map(self.path_of, files)))
        ignored = self._ignored(paths)
        return next((path for path in paths if path not in ignored), _PROJECT_FILES[0])

    def _ignored(self, paths: list[str]) -> set[str]:
        """A build's output is not in the repository that the reader sees."""
        with suppress(OSError, subprocess.SubprocessError):
            done = subprocess.run(
                ["git", "check-ignore", "-z", "--stdin"],
                input=os.fsencode("\0".join(paths)),
                cwd=self._root,
                capture_output=True,
                timeout=10,
            )
            return set(os.fsdecode(done.stdout).split("\0"))
        return set()


def _root() -> Path:
    """CI's own checkout comes first: it holds any submodule, and may have been made without git."""
    nearest, here = repository_root().resolve(), Path.cwd().resolve()
    for folder in (Path(os.environ[name]).resolve() for name in _CHECKOUT_VARIABLES if os.environ.get(name)):
        if here.is_relative_to(folder) and ((folder / ".git").exists() or not (nearest / ".git").exists()):
            return folder
    return nearest


def _sources_in(command: str) -> list[str]:
    try:
        words = split_command(command)
    except ValueError:  # it is the name of a server, and no command
        return []
    return [word for word in words if word.endswith(_SOURCE_SUFFIXES)]
