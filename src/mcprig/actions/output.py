"""Writing a file that the user asked for."""

from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.store.files import write_whole


def refuse_existing(path: Path, advice: str) -> None:
    if path.exists() or path.is_symlink():
        raise UsageError(f"it exists, and is never overwritten. {advice}", str(path))


def write_output(path: Path, content: str | bytes) -> None:
    try:
        write_whole(path, content)
    except OSError as error:
        raise UsageError(f"cannot write it: {error.strerror}", str(path)) from error
