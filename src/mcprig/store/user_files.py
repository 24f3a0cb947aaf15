"""The one way to write a user's file: a spec, a snapshot, a recording, a config or a report.

Concurrent edits are preserved, and so are the file's mode, owner and links. A change that cannot be made is
refused, and its content is written beside the file.
"""

import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.system.files import (
    advice_on,
    copy_owner,
    is_in_use,
    is_read_only,
    locked,
    patiently,
    remove,
    why_unusable,
)

_LOCK_SECONDS = 10.0
_MAX_ATTEMPTS = 20

Change = Callable[[bytes | None], bytes]  # takes the current content, or None if there is no file


class EditConflict(Exception):
    """Raised by a `Change` whose content must not replace the file."""

    def __init__(self, reason: str, content: bytes) -> None:
        self.reason, self.content = reason, content


class NotSaved(UsageError):
    def __init__(self, reason: str, path: Path, beside: Path) -> None:
        super().__init__(f"{reason}, so it was left as it is. The new version is in {beside}", str(path))
        self.beside = beside


def change_file(path: Path, change: Change) -> None:
    """Calls `change` again if another program saves the file meanwhile."""
    with _as_usage_error(path):
        if problem := why_unusable(path):
            raise UsageError(f"cannot write it: {problem}", str(path))
        real = Path(os.path.realpath(path))
        real.parent.mkdir(parents=True, exist_ok=True)
        with locked(real.parent, _LOCK_SECONDS):  # without it, the last check still protects the file
            try:
                _change(real, change)
            except EditConflict as conflict:
                raise NotSaved(conflict.reason, path, _write_beside(path, conflict.content)) from None


def replace_file(path: Path, content: bytes, expected: bytes | None) -> None:
    """Writes only if the file still holds `expected`, or does not exist if that is None."""

    def unless_changed(current: bytes | None) -> bytes:
        if current not in (expected, content):
            raise EditConflict(
                f"it has been {'created' if expected is None else 'changed'} meanwhile", content
            )
        return content

    change_file(path, unless_changed)


def create_file(path: Path, content: str | bytes) -> None:
    replace_file(path, content.encode() if isinstance(content, str) else content, None)


def overwrite_file(path: Path, content: str | bytes) -> None:
    """Writes a report or a recording, which the user expects to replace the last one."""
    data = content.encode() if isinstance(content, str) else content
    if path.exists() and not path.is_file():  # /dev/stdout, a pipe, or a folder, which then fails
        with _as_usage_error(path):
            path.write_bytes(data)
    else:
        change_file(path, lambda _: data)


def remove_file(path: Path, is_unchanged: Callable[[bytes], bool], copy: Path) -> bool:
    """Moves the file to `copy` if its content `is_unchanged`, and returns whether it did."""
    with _as_usage_error(path):
        if is_read_only(path):
            raise UsageError("it is read-only, so it was left as it is", str(path))
        with locked(Path(os.path.realpath(path)).parent, _LOCK_SECONDS):
            if not is_unchanged(content := path.read_bytes()):
                return False
            write_copy(copy, content, like=path)
            patiently(path.unlink)
    return True


def write_copy(copy: Path, content: bytes, like: Path) -> None:
    """Keeps a version of the file `like`, for no more readers than that has."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    remove(copy)
    _write_new(copy, content, like)


def refuse_existing(path: Path, advice: str) -> None:
    if path.exists() or path.is_symlink():
        raise UsageError(f"it exists, and is never overwritten. {advice}", str(path))


def content_of(path: Path) -> bytes | None:
    try:
        return patiently(path.read_bytes)
    except FileNotFoundError:
        return None


def _change(path: Path, change: Change) -> None:
    for _ in range(_MAX_ATTEMPTS):
        old = content_of(path)
        if (new := change(old)) == old:
            return
        if old is not None and is_read_only(path):
            raise EditConflict("it is read-only", new)
        if _try_replace(path, old, new):
            return
    raise EditConflict("another program keeps changing it", new)


def _try_replace(path: Path, old: bytes | None, new: bytes) -> bool:
    """Returns False if the file no longer holds `old`. Editors take no lock, so that is checked last."""
    temporary = path.with_name(f".{os.urandom(4).hex()}.tmp")
    try:
        _write_new(temporary, new, like=None if old is None else path)
        try:
            if old is None or _can_rename_over(temporary, path):
                return patiently(lambda: _rename_unless_changed(temporary, path, old))
        except FileNotFoundError:  # it has been removed meanwhile
            return False
        except OSError as error:
            if old is None or not is_in_use(error):
                raise
        if old is None or content_of(path) != old:
            return False
        _write_in_place(path, old, new)
        return True
    finally:
        remove(temporary)


def _rename_unless_changed(temporary: Path, path: Path, old: bytes | None) -> bool:
    if is_unchanged := content_of(path) == old:
        temporary.replace(path)
    return is_unchanged


def _write_new(path: Path, content: bytes, like: Path | None) -> None:
    """Creates a file, and gives it the owner and mode of `like` before writing any content."""
    with path.open("xb") as file:
        if like:
            copy_owner(like, path)
            with suppress(PermissionError):  # some file systems have no modes
                shutil.copystat(like, path)
        file.write(content)
        if like:  # otherwise a power cut could lose both versions
            file.flush()
            os.fsync(file.fileno())


def _can_rename_over(temporary: Path, path: Path) -> bool:
    """A rename would break a hard link, or give the file the temporary file's owner."""
    new, old = temporary.stat(), path.stat()
    return old.st_nlink == 1 and (new.st_uid, new.st_gid) == (old.st_uid, old.st_gid)


def _write_in_place(path: Path, old: bytes, new: bytes) -> None:
    def write(content: bytes) -> None:
        with path.open("r+b") as file:  # not truncated first, so that there is room to restore `old`
            file.write(content)
            file.truncate()

    try:
        path.open("r+b").close()
    except PermissionError:
        raise EditConflict("another program has it open, or it is not yours to change", new) from None
    try:
        write(new)
    except BaseException:
        write(old)
        raise


def _write_beside(path: Path, content: bytes) -> Path:
    """Picks a name that no search for specs or snapshots finds, and never overwrites an earlier one."""
    names = (path.with_name(f"{path.name}.new{number if number > 1 else ''}") for number in count(1))
    beside = next(name for name in names if not os.path.lexists(name) or content_of(name) == content)
    if not beside.exists():
        _write_new(beside, content, like=path if path.exists() else None)
        beside.chmod(beside.stat().st_mode | stat.S_IWUSR)
    return beside


@contextmanager
def _as_usage_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write it: {error.strerror}{advice_on(path)}", str(path)) from error
