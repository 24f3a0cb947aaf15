"""One job's place in the shared store: a folder, or whatever fsspec can reach."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import fsspec
import msgspec

from mcprig.core.errors import Unavailable, UsageError
from mcprig.core.text import one_line
from mcprig.fleet.workflows import SEGMENT

T = TypeVar("T")


class ArtifactStore:
    """Every method blocks."""

    def __init__(self, store: str, job: str) -> None:
        self._store = store
        try:
            self._files, root = fsspec.core.url_to_fs(store, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise UsageError(
                f"the store {store} cannot be used: {error}. For s3:// that is: pip install s3fs"
            ) from None
        self._root, self._is_a_folder = f"{root.rstrip('/')}/{job}/fleet", "file" in self._files.protocol

    def put(self, name: str, value: object) -> None:
        """Nobody ever reads half of it."""
        path, data = f"{self._root}/{name}", msgspec.msgpack.encode(value)
        with self._told("written"):
            if self._is_a_folder:
                self._files.makedirs(path.rpartition("/")[0], exist_ok=True)
                self._files.pipe_file(draft := f"{path}.{uuid.uuid4().hex}", data)
                self._files.mv(draft, path)
            else:
                self._files.pipe_file(path, data)

    def get(self, name: str, kind: type[T]) -> T | None:
        with self._told("read"):
            try:
                return msgspec.msgpack.decode(self._files.cat_file(f"{self._root}/{name}"), type=kind)
            except FileNotFoundError:
                return None

    def done_in(self, segment: int) -> set[int]:
        with self._told("read"):
            try:
                paths = self._files.ls(f"{self._root}/done/{segment}", detail=False)
            except FileNotFoundError:
                return set()
        return {int(name) for path in paths if (name := path.rpartition("/")[2]).isdigit()}

    @contextmanager
    def _told(self, verb: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each kind of store has errors of its own
            raise Unavailable(
                f"the store {self._store} cannot be {verb}: {one_line(str(error), 300)}"
            ) from None


def name_of(kind: str, position: int) -> str:
    """By segment, so that looking for news lists few files."""
    return f"{kind}/{position // SEGMENT}/{position}"
