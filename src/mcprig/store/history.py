"""The history of runs."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.outline import RunOutline
from mcprig.store.database import Database
from mcprig.store.records import RunHeader, StoredRun, StoredTrial

# A row for each trial would cost more than running it, so a row holds a batch of them.
_NUMBER = "number INTEGER PRIMARY KEY AUTOINCREMENT"
_RUN_COLUMN = "run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE"
_TABLES = (
    f"CREATE TABLE runs ({_NUMBER}, id TEXT UNIQUE, header BLOB NOT NULL, tools BLOB, outline BLOB NOT NULL)",
    f"CREATE TABLE batches ({_NUMBER}, {_RUN_COLUMN}, trials BLOB NOT NULL)",
    "CREATE INDEX batches_by_run ON batches (run)",
    f"CREATE TABLE stops ({_RUN_COLUMN}, test TEXT, PRIMARY KEY (run, test)) WITHOUT ROWID",
    "CREATE TABLE failing (folder TEXT, name TEXT, PRIMARY KEY (folder, name)) WITHOUT ROWID",
)
STORAGE_ERRORS = (OSError, sqlite3.Error, msgspec.DecodeError)
H = TypeVar("H", bound="History")


def home() -> Path:
    return Path(os.environ.get("MCPRIG_HOME") or ".mcprig")


def not_kept(error: Exception) -> str:
    """The warning for a run that could not be stored."""
    reason = getattr(error, "strerror", None) or error
    return f"this run is not kept in {home()}: {reason}. MCPRIG_HOME can name another folder."


class History(Database):
    def __init__(self, project: Path = Path()) -> None:
        folder = project / home()
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / "history.db"
        if not (folder / ".gitignore").exists() and not set(os.listdir(folder)) - {self.path.name}:  # noqa: PTH208
            (folder / ".gitignore").write_bytes(b"*\n")  # never in a folder that holds the user's own files
        super().__init__(self.path, _TABLES)

    def begin(self, header: RunHeader, outline: RunOutline) -> None:
        """Stores a new run, or reopens one that is being resumed."""
        with self._transaction():
            self._db.execute(
                "INSERT INTO runs (id, header, outline) VALUES (?, ?, ?) "
                "ON CONFLICT (id) DO UPDATE SET header = excluded.header",
                (header.id, msgspec.json.encode(header), msgspec.msgpack.encode(outline)),
            )
            self._db.execute("DELETE FROM stops WHERE run = ?", (header.id,))

    def add_stops(self, run: str, cases: Iterable[str]) -> None:
        self._db.executemany("INSERT OR IGNORE INTO stops VALUES (?, ?)", ((run, case) for case in cases))

    def stops(self, run: str) -> list[str]:
        return [case for (case,) in self._db.execute("SELECT test FROM stops WHERE run = ?", (run,))]

    def append(
        self, header: RunHeader, trials: list[StoredTrial], failed: Iterable[str], fixed: Iterable[str]
    ) -> None:
        with self._transaction():
            self._add_batch(header, trials)
            self._db.executemany(
                "INSERT OR IGNORE INTO failing VALUES (?, ?)", ((header.folder, name) for name in failed)
            )
            self._db.executemany(
                "DELETE FROM failing WHERE folder = ? AND name = ?", ((header.folder, name) for name in fixed)
            )

    def replace_batch(self, header: RunHeader, old: int | None, trials: list[StoredTrial]) -> int | None:
        """For the trials under way. Even an empty batch is stored, so that the index sees a change."""
        with self._transaction():
            self._db.execute("DELETE FROM batches WHERE number = ?", (old,))
            return self._add_batch(header, trials)

    def _add_batch(self, header: RunHeader, trials: list[StoredTrial]) -> int | None:
        query = "INSERT INTO batches (run, trials) VALUES (?, ?)"
        return self._db.execute(query, (header.id, msgspec.msgpack.encode(trials))).lastrowid

    def finish(self, header: RunHeader, tools: JsonObject) -> None:
        encode = msgspec.json.encode
        self._db.execute(
            "UPDATE runs SET header = ?, tools = ? WHERE id = ?", (encode(header), encode(tools), header.id)
        )

    def failing(self, folder: str) -> set[str]:
        """Returns the cases that did not pass when they last ran from `folder`."""
        return {name for (name,) in self._db.execute("SELECT name FROM failing WHERE folder = ?", (folder,))}

    def headers(self) -> list[RunHeader]:
        """Returns the newest run first."""
        rows = self._db.execute("SELECT header FROM runs ORDER BY number DESC")
        return [msgspec.json.decode(header, type=RunHeader) for (header,) in rows]

    def load(self, header: RunHeader) -> StoredRun:
        batches = self._db.execute("SELECT trials FROM batches WHERE run = ? ORDER BY rowid", (header.id,))
        trials = [
            trial for (batch,) in batches for trial in msgspec.msgpack.decode(batch, type=list[StoredTrial])
        ]
        # A trial is also stored while it runs, and again after a resume. The later result counts.
        if len({trial.result.id for trial in trials}) < len(trials):
            trials = list({trial.result.id: trial for trial in trials}.values())
        header.mark_under_way(trial.result for trial in trials)
        row = self._db.execute("SELECT tools, outline FROM runs WHERE id = ?", (header.id,)).fetchone()
        if row is None:
            raise UsageError(f"the run {header.id} has just been pruned")
        tools, packed = row
        outline = msgspec.msgpack.decode(packed, type=RunOutline)
        order = {session: index for index, session in enumerate(outline.sessions)}
        return StoredRun(
            header,
            outline,
            sorted(trials, key=lambda trial: order.get(trial.session, len(order))),
            msgspec.json.decode(tools or b"{}"),
        )

    def delete(self, choose: Callable[[list[RunHeader]], list[RunHeader]]) -> list[RunHeader]:
        """Chooses and deletes in one transaction, so that no chosen run is resumed in between."""
        with self._transaction():
            chosen = choose(self.headers())
            self._db.executemany("DELETE FROM runs WHERE id = ?", ((header.id,) for header in chosen))
        return chosen

    def vacuum(self) -> None:
        """Frees unused space. No other process can write meanwhile."""
        self._db.execute("VACUUM")


@contextmanager
def reading_history() -> Iterator[History]:
    """Opens the history for a command that needs it, so a missing history is an error."""
    if not (home() / "history.db").exists():
        raise UsageError(f"no run is stored in {home().absolute()}")
    with opened(History) as history:
        yield history


@contextmanager
def opened(kind: type[H]) -> Iterator[H]:
    """Trouble with the history becomes an error for the user."""
    try:
        with closing(kind()) as history:
            yield history
    except STORAGE_ERRORS as error:
        raise UsageError(f"the history cannot be used: {error}", str(home() / "history.db")) from error
