"""Which files in a sandbox changed during a call."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from mcprig.core.evidence import FileChange, SandboxFolder

State = tuple[int, int, int] | None  # mode, size and time. None where there is no file


class WatchedFolder(Struct, frozen=True):
    area: SandboxFolder
    folder: Path
    under: Path | None = None  # the real folder, if `folder` is an overlay's and holds only what changed


class WriteWatch:
    def __init__(self, watched: list[WatchedFolder]) -> None:
        self._watched = watched
        self._seen = self._look()
        self._has_begun = self._is_shared = False
        self._calls = 0
        self._restless: set[tuple[SandboxFolder, str]] = set()

    def begin(self) -> None:
        """A file that changes between two calls has a writer in the background, so no call is
        blamed for it.
        """
        self._is_shared = self._calls > 0
        self._calls += 1
        changes = self._changes()
        if self._has_begun and not self._is_shared:
            self._restless |= {(change.area, change.path) for change in changes}
        self._has_begun = True

    def end(self) -> list[FileChange]:
        """Nothing if calls overlapped, since nobody can then say whose writes they are."""
        self._calls -= 1
        changes = [change for change in self._changes() if (change.area, change.path) not in self._restless]
        return [] if self._is_shared else changes

    def _changes(self) -> list[FileChange]:
        before, self._seen = self._seen, self._look()
        changes = []
        for watched, old, new in zip(self._watched, before, self._seen, strict=True):
            for path in sorted(old.keys() | new.keys()) if old != new else ():
                was, now = (side[path] if path in side else _beneath(watched, path) for side in (old, new))
                if was != now:
                    how = "created" if was is None else "deleted" if now is None else "changed"
                    size = now[1] if now and not stat.S_ISDIR(now[0]) else None
                    changes.append(FileChange(watched.area, path, how, size))
        return changes

    def _look(self) -> list[dict[str, State]]:
        return [dict(_states(str(watched.folder))) for watched in self._watched]


def _states(top: str) -> Iterator[tuple[str, State]]:
    folders = [top]
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                with suppress(OSError):  # it went while we looked
                    status = entry.stat(follow_symlinks=False)
                    yield entry.path[len(top) + 1 :], _state_of(status)
                    if stat.S_ISDIR(status.st_mode):
                        folders.append(entry.path)


def _beneath(watched: WatchedFolder, path: str) -> State:
    with suppress(OSError):
        return _state_of((watched.under / path).lstat()) if watched.under else None
    return None


def _state_of(status: os.stat_result) -> State:
    if stat.S_ISCHR(status.st_mode):  # an overlay's mark for a deleted file
        return None
    if stat.S_ISDIR(status.st_mode):  # its time changes with what is in it
        return status.st_mode, 0, 0
    return status.st_mode, status.st_size, status.st_mtime_ns
