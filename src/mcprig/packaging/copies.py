"""Copies a project, so that its build writes nothing into the user's folder."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

_NEVER_COPIED = frozenset({"node_modules", "__pycache__", ".git", ".mcprig"})
_MARKS = ("pyvenv.cfg", "CACHEDIR.TAG")  # of a virtual environment, and of a tool's cache


def own_files(folder: Path) -> Iterator[Path]:
    """Files and links, also those that git ignores, since they can be published too."""
    folders = [folder]
    for parent in folders:
        for entry in os.scandir(parent):
            if entry.name in _NEVER_COPIED:
                continue
            path = Path(entry.path)
            if not entry.is_dir(follow_symlinks=False):
                yield from [path] * (entry.is_symlink() or entry.is_file())
            elif os.access(path, os.R_OK | os.X_OK) and not _is_generated(path):
                folders.append(path)


def _is_generated(folder: Path) -> bool:
    return any((folder / mark).exists() for mark in _MARKS)


class ProjectCopy:
    def __init__(self, root: Path, scratch: Path) -> None:
        self._root, self._scratch = root, scratch
        self._made: set[Path] = set()

    def of(self, path: Path) -> Path:
        """What lies outside the project is copied only if a link leads to it."""
        if path.is_relative_to(self._root):
            return self._scratch / (self._root.name or "project") / path.relative_to(self._root)
        return self._scratch / ".linked" / path.relative_to(path.anchor)

    def add_folder(self, folder: Path) -> None:
        self.of(folder).mkdir(parents=True, exist_ok=True)
        for path in own_files(folder):
            if not path.is_relative_to(self._scratch):
                self.add(path)

    def add(self, path: Path) -> None:
        if path in self._made:
            return
        self._made.add(path)
        copy = self.of(path)
        if path.parent not in self._made:
            self._made.add(path.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink():
            self._add_link(path, copy)
        elif path.is_file() and os.access(path, os.R_OK):
            shutil.copy2(path, copy)

    def _add_link(self, path: Path, copy: Path) -> None:
        """It stays a link, since packers treat links in their own ways, but leads to a copy."""
        target = Path(os.path.realpath(path))
        copy.symlink_to(os.path.relpath(self.of(target), copy.parent), target.is_dir())
        if target.is_relative_to(self._root) or self._root.is_relative_to(target) or target in self._made:
            return
        if target.is_dir() and not _is_generated(target):
            self._made.add(target)
            self.add_folder(target)
        else:
            self.add(target)
