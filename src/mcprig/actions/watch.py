"""Noticing that a spec or the server's source has changed."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from mcprig.specs.discover import project_files
from mcprig.wire.objects.loading import forget_project_modules

__all__ = ["forget_project_modules", "stamps"]

# Source only: a server that writes its data or its log here must not set off another run.
_SOURCE = re.compile(
    r".*\.(py|[cm]?[jt]sx?|go|rs|java|kt|cs|rb|php|swift|c|cc|cpp|h|sh|ya?ml|toml)|.*rig\.json"
)


def stamps(paths: Iterable[str], folders: Collection[Path]) -> dict[Path, tuple[int, int]]:
    """Differs from an earlier call's once something worth a new run has changed."""
    named = [Path(path.partition("::")[0]) for path in paths]
    roots = {Path(), *folders, *(path if path.is_dir() else path.parent for path in named)}
    found = (path for root in roots for path in project_files(root) if _SOURCE.fullmatch(path.name))
    seen = {}
    for path in (*found, *(path for path in named if not path.is_dir())):
        with suppress(OSError):
            status = path.stat()
            seen[path.absolute()] = (status.st_mtime_ns, status.st_size)
    return seen
