"""An SQLite database with a format version, which several processes may use at once."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from mcprig.core.results import FORMAT, newer_format

_BUSY_SECONDS = 10.0


class Database:
    def __init__(self, path: Path, tables: Sequence[str]) -> None:
        self.path = path
        self._db = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)
        try:
            self._prepare(tables)
        except BaseException:
            self._db.close()
            raise

    def _prepare(self, tables: Sequence[str]) -> None:
        db = self._db
        if (version := self._version()) > FORMAT:
            raise newer_format(version, self.path)
        db.execute("PRAGMA synchronous = NORMAL")  # with WAL, a kill loses no committed row
        db.execute("PRAGMA foreign_keys = ON")
        if version == 0:
            db.execute("PRAGMA page_size = 16384")  # a row spans many pages
            self._use_wal()
            with self._transaction():
                if self._version() == 0:  # another process may have been first
                    for statement in (*tables, f"PRAGMA user_version = {FORMAT}"):
                        db.execute(statement)

    def _version(self) -> int:
        return int(self._db.execute("PRAGMA user_version").fetchone()[0])

    def _use_wal(self) -> None:
        """Retries by itself, since SQLite does not wait for a lock on this statement."""
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def close(self) -> None:
        self._db.close()
