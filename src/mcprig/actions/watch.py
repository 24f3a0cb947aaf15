"""Notices that a spec or the server's source has changed."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from watchfiles import Change, watch

from mcprig.core.errors import UsageError
from mcprig.core.target import Command, Endpoint, Target
from mcprig.specs.discover import is_project_folder, project_files

# Only source files count, so that a server which writes its data or log here does not trigger a run.
_SOURCE = re.compile(
    r".*\.(py|[cm]?[jt]sx?|go|rs|java|kt|cs|rb|php|swift|c|cc|cpp|h|sh|ya?ml|toml)|.*rig\.json"
)


def source_folders(target: Target) -> list[Path]:
    """Where a server starts, and where the source files that its command names are."""
    runs = target.launch.runs if isinstance(target, Endpoint) and target.launch else target
    if not isinstance(runs, Command):
        return []
    start = Path(runs.cwd or "")
    files = (start / word for word in runs.argv if _SOURCE.fullmatch(word))
    return [start, *(file.parent for file in filter(os.path.isfile, files))]


class SourceWatcher:
    """Collects changes from the moment it is made, so an edit during a run is not missed."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._named = {Path(path.partition("::")[0]).resolve() for path in paths}
        self._roots: set[Path] = set()
        self._streams: list[Iterator[set[tuple[Change, str]]]] = []
        self.add([Path(), *(path if path.is_dir() else path.parent for path in self._named)])

    def add(self, folders: Iterable[Path]) -> None:
        if not (roots := {folder.resolve() for folder in folders if folder.is_dir()} - self._roots):
            return
        stream = watch(
            *roots,
            watch_filter=None,
            step=200,
            rust_timeout=1,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        try:
            next(stream)  # a generator starts to watch only when it is first advanced
        except OSError as error:
            raise UsageError(f"cannot watch for changes: {error}. Set WATCHFILES_FORCE_POLLING=1.") from error
        self._roots |= roots
        self._streams.append(stream)

    def wait(self) -> None:
        """Blocks until something has changed that is worth a new run."""
        while True:
            changes = [change for stream in self._streams for change in next(stream)]
            if any(self._is_source(change, Path(path)) for change, path in changes):
                return

    def _is_source(self, change: Change, path: Path) -> bool:
        if path.is_dir():  # the files of a new folder may be there before the folder is watched
            files = project_files(path) if change is Change.added and self._is_in_project(path) else ()
            return any(_SOURCE.fullmatch(file.name) for file in files)
        is_code = bool(_SOURCE.fullmatch(path.name))
        return path in self._named or (is_code and self._is_in_project(path.parent))

    def _is_in_project(self, folder: Path) -> bool:
        roots = filter(folder.is_relative_to, self._roots)
        return any(all(map(is_project_folder, folder.relative_to(root).parts)) for root in roots)
