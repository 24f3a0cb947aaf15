"""One job's place in the shared store: a folder, or whatever fsspec can reach."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import fsspec
import msgspec

from mcprig.core.errors import Unavailable
from mcprig.core.text import one_line
from mcprig.fleet.workflows import SEGMENT

T = TypeVar("T")


class ArtifactStore:
    """Every method blocks."""

    def __init__(self, store: str, job: str) -> None:
        self._store = store
        with self._as_unavailable("opened"):  # some kinds of store connect here
            self._files, root = fsspec.core.url_to_fs(store, use_listings_cache=False)
        self._root, self._is_local = f"{root.rstrip('/')}/{job}/fleet", "file" in self._files.protocol

    def put(self, name: str, value: object) -> None:
        """Writes atomically, so that no reader sees half of a value."""
        path, data = f"{self._root}/{name}", msgspec.msgpack.encode(value)
        with self._as_unavailable("written"):
            if self._is_local:
                self._files.makedirs(path.rpartition("/")[0], exist_ok=True)
                self._files.pipe_file(temporary := f"{path}.{uuid.uuid4().hex}", data)
                self._files.mv(temporary, path)
            else:
                self._files.pipe_file(path, data)

    def get(self, name: str, kind: type[T]) -> T | None:
        with self._as_unavailable("read"):
            try:
                return msgspec.msgpack.decode(self._files.cat_file(f"{self._root}/{name}"), type=kind)
            except FileNotFoundError:
                return None

    def has(self, name: str) -> bool:
        return self.get(name, object) is not None

    def positions_in(self, kind: str, segment: int) -> set[int]:
        with self._as_unavailable("read"):
            try:
                paths = self._files.ls(f"{self._root}/{kind}/{segment}", detail=False)
            except FileNotFoundError:
                return set()
        return {int(name) for path in paths if (name := path.rpartition("/")[2]).isdigit()}

    @contextmanager
    def _as_unavailable(self, verb: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each kind of store has errors of its own
            reason = one_line(str(error), 300) or type(error).__name__
            if isinstance(error, ImportError) and self._store.startswith("s3"):
                reason += ". That is: pip install s3fs"
            raise Unavailable(f"the store {self._store} cannot be {verb}: {reason}") from None


def artifact_name(kind: str, position: int) -> str:
    """Groups the files by segment, so that polling for new results lists only a few."""
    return f"{kind}/{position // SEGMENT}/{position}"
