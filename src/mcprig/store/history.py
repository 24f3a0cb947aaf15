"""The history of runs: one SQLite database, which several processes may use at once."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.results import FORMAT, newer_format
from mcprig.store.records import RunHeader, StoredRun, StoredTrial

_BUSY_SECONDS = 10.0
# A row for each trial would cost more than running it, so a row holds a batch of them.
_TABLES = (
    "CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT UNIQUE, header BLOB NOT NULL, tools BLOB)",
    "CREATE TABLE batches (run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE, trials BLOB NOT NULL)",
    "CREATE INDEX batches_by_run ON batches (run)",
    "CREATE TABLE failing (folder TEXT, name TEXT, PRIMARY KEY (folder, name)) WITHOUT ROWID",
)
UNAVAILABLE = (OSError, sqlite3.Error, msgspec.DecodeError)


def home() -> Path:
    return Path(os.environ.get("MCPRIG_HOME") or ".mcprig")


class History:
    def __init__(self, project: Path = Path()) -> None:
        folder = project / home()
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / "history.db"
        if not (folder / ".gitignore").exists() and not set(os.listdir(folder)) - {self.path.name}:  # noqa: PTH208
            (folder / ".gitignore").write_text("*\n")  # never in a folder that holds the user's own files
        self._db = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, isolation_level=None)
        try:
            self._prepare()
        except BaseException:
            self._db.close()
            raise

    def _prepare(self) -> None:
        db = self._db
        if (version := self._version()) > FORMAT:
            raise newer_format(version, self.path)
        db.execute("PRAGMA synchronous = NORMAL")  # with WAL, a kill loses no committed batch
        db.execute("PRAGMA foreign_keys = ON")
        if version == 0:
            db.execute("PRAGMA page_size = 16384")  # a batch spans many pages
            self._use_wal()
            with self._transaction():
                for statement in (
                    (*_TABLES, f"PRAGMA user_version = {FORMAT}") if self._version() == 0 else ()
                ):
                    db.execute(statement)

    def _version(self) -> int:
        return int(self._db.execute("PRAGMA user_version").fetchone()[0])

    def _use_wal(self) -> None:
        """SQLite does not wait for a lock here, as it does everywhere else."""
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

    def begin(self, header: RunHeader) -> None:
        self._db.execute(
            "INSERT INTO runs (id, header) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET header = "
            "excluded.header",
            (header.id, msgspec.json.encode(header)),
        )

    def append(
        self, header: RunHeader, trials: list[StoredTrial], failed: Iterable[str], mended: Iterable[str]
    ) -> None:
        with self._transaction():
            self._db.execute("INSERT INTO batches VALUES (?, ?)", (header.id, msgspec.msgpack.encode(trials)))
            self._db.executemany(
                "INSERT OR IGNORE INTO failing VALUES (?, ?)", ((header.folder, name) for name in failed)
            )
            self._db.executemany(
                "DELETE FROM failing WHERE folder = ? AND name = ?",
                ((header.folder, name) for name in mended),
            )

    def finish(self, header: RunHeader, tools: JsonObject) -> None:
        encode = msgspec.json.encode
        self._db.execute(
            "UPDATE runs SET header = ?, tools = ? WHERE id = ?", (encode(header), encode(tools), header.id)
        )

    def failing(self, folder: str) -> set[str]:
        """The cases that did not pass when they last ran from `folder`."""
        return {name for (name,) in self._db.execute("SELECT name FROM failing WHERE folder = ?", (folder,))}

    def headers(self) -> list[RunHeader]:
        """Newest first."""
        rows = self._db.execute("SELECT header FROM runs ORDER BY number DESC")
        return [msgspec.json.decode(header, type=RunHeader) for (header,) in rows]

    def load(self, header: RunHeader) -> StoredRun:
        batches = self._db.execute("SELECT trials FROM batches WHERE run = ? ORDER BY rowid", (header.id,))
        trials = [
            trial for (batch,) in batches for trial in msgspec.msgpack.decode(batch, type=list[StoredTrial])
        ]
        if len({trial.result.id for trial in trials}) < len(trials):  # it was resumed: the later one counts
            trials = list({trial.result.id: trial for trial in trials}.values())
        order = {session: index for index, session in enumerate(header.sessions)}
        (tools,) = self._db.execute("SELECT tools FROM runs WHERE id = ?", (header.id,)).fetchone() or (None,)
        return StoredRun(
            header,
            sorted(trials, key=lambda trial: order.get(trial.session, len(order))),
            msgspec.json.decode(tools or b"{}"),
        )

    def delete(self, runs: Iterable[str]) -> None:
        with self._transaction():
            self._db.executemany("DELETE FROM runs WHERE id = ?", ((run,) for run in runs))
        self._db.execute("VACUUM")


@contextmanager
def reading_history() -> Iterator[History]:
    """For commands that are about the history, where its absence is an error."""
    if not (home() / "history.db").exists():
        raise UsageError(f"no run is stored in {home().absolute()}")
    try:
        history = History()
        try:
            yield history
        finally:
            history.close()
    except UNAVAILABLE as error:
        raise UsageError(f"the history cannot be used: {error}", str(home() / "history.db")) from error
