"""Which files in a sandbox changed during a call."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from mcprig.core.evidence import FileChange, SandboxFolder

_FileState = tuple[int, int, int] | None  # mode, size and time. None where there is no file


class WatchedFolder(Struct, frozen=True):
    area: SandboxFolder
    folder: Path
    under: Path | None = None  # the real folder, if `folder` is an overlay's and holds only what changed


class WriteWatch:
    def __init__(self, watched: list[WatchedFolder]) -> None:
        self._watched = watched
        self._first_snapshot = self._last_snapshot = self._snapshot()
        self._has_begun = self._calls_overlap = False
        self._active_calls = 0
        self._background_files: set[tuple[SandboxFolder, str]] = set()

    def begin(self) -> None:
        """A file that changes between calls has a background writer, so no call is blamed for it."""
        self._calls_overlap = self._active_calls > 0
        self._active_calls += 1
        changes = self._changes()
        if self._has_begun and not self._calls_overlap:
            self._background_files |= {(change.area, change.path) for change in changes}
        self._has_begun = True

    def end(self) -> list[FileChange]:
        """Returns no changes if calls overlapped, since the writes cannot then be tied to one call."""
        self._active_calls -= 1
        changes = [
            change for change in self._changes() if (change.area, change.path) not in self._background_files
        ]
        return [] if self._calls_overlap else changes

    def _changes(self) -> list[FileChange]:
        before, self._last_snapshot = self._last_snapshot, self._snapshot()
        changes = []
        snapshots = zip(self._watched, self._first_snapshot, before, self._last_snapshot, strict=True)
        for watched, first, old, new in snapshots:
            if old == new:
                continue
            for path in sorted(old.keys() | new.keys()):
                original, old_state, new_state = (
                    side[path] if path in side else _original_state(watched, path)
                    for side in (first, old, new)
                )
                if old_state != new_state:
                    how = "created" if old_state is None else "deleted" if new_state is None else "changed"
                    changes.append(
                        FileChange(watched.area, path, how, _size_in(new_state), _size_in(original))
                    )
        return changes

    def _snapshot(self) -> list[dict[str, _FileState]]:
        return [dict(_states(str(watched.folder))) for watched in self._watched]


def _size_in(state: _FileState) -> int | None:
    return state[1] if state and not stat.S_ISDIR(state[0]) else None


def _states(top: str) -> Iterator[tuple[str, _FileState]]:
    folders = [top]
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                with suppress(OSError):  # the file was deleted during the scan
                    status = entry.stat(follow_symlinks=False)
                    yield entry.path[len(top) + 1 :], _state_of(status)
                    if stat.S_ISDIR(status.st_mode):
                        folders.append(entry.path)


def _original_state(watched: WatchedFolder, path: str) -> _FileState:
    with suppress(OSError):
        return _state_of((watched.under / path).lstat()) if watched.under else None
    return None


def _state_of(status: os.stat_result) -> _FileState:
    if stat.S_ISCHR(status.st_mode):  # an overlay's mark for a deleted file
        return None
    if stat.S_ISDIR(status.st_mode):  # its time changes with what is in it
        return status.st_mode, 0, 0
    return status.st_mode, status.st_size, status.st_mtime_ns
