"""What the sandboxes of servers, agents and workspaces share."""

import os
import shutil
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path


class Sandbox:
    """Owns a temporary folder on the host, which is made when it is first used."""

    _root_prefix: str
    _root_parent: Path | None = None

    @cached_property
    def _root(self) -> Path:
        return Path(tempfile.mkdtemp(prefix=self._root_prefix, dir=self._root_parent)).resolve()

    def _make_folder(self, name: str) -> Path:
        (self._root / name).mkdir()
        return self._root / name

    def remove(self) -> None:
        """Also removes folders that the sandboxed program made unreadable. No link is followed."""
        if "_root" not in vars(self):
            return
        for parent, folders, _ in os.walk(self._root):
            for folder in (Path(parent, name) for name in folders):
                with suppress(OSError):
                    if not folder.is_symlink():
                        folder.chmod(0o700)
        shutil.rmtree(self._root, ignore_errors=True)
        if self._root.exists():  # Windows deletes no file that is read-only
            for file in self._root.rglob("*"):
                with suppress(OSError):
                    if not file.is_symlink():
                        file.chmod(0o700)
            shutil.rmtree(self._root, ignore_errors=True)
