"""The timelines of loads that are under way, so that another process can show them and a kill loses none."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import msgspec

from mcprig.core.errors import UsageError
from mcprig.core.events import Event, Listener, LoadProgress, RunStarted
from mcprig.core.timeline import LoadSoFar
from mcprig.store.history import STORAGE_ERRORS, History
from mcprig.store.records import RunHeader

_TABLE = """CREATE TABLE IF NOT EXISTS timelines (run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    part INTEGER NOT NULL, progress BLOB NOT NULL, PRIMARY KEY (run, part))"""


class LoadHistory(History):
    def put(self, run: str, part: int, progress: bytes) -> None:
        self._db.execute(_TABLE)
        self._db.execute("INSERT OR REPLACE INTO timelines VALUES (?, ?, ?)", (run, part, progress))

    def progress(self, run: str) -> list[LoadSoFar]:
        """One for each spec that has had its turn, in their order."""
        if not self._db.execute("SELECT 1 FROM sqlite_master WHERE name = 'timelines'").fetchone():
            return []
        rows = self._db.execute("SELECT progress FROM timelines WHERE run = ? ORDER BY part", (run,))
        return [msgspec.msgpack.decode(packed, type=LoadSoFar) for (packed,) in rows]

    def loads_before(self, header: RunHeader, limit: int) -> list[RunHeader]:
        """Those that have figures: first the loads of the same thing, and the newest first."""
        query = """SELECT text FROM (SELECT number, CAST(header AS TEXT) AS text FROM runs)
            WHERE number < (SELECT number FROM runs WHERE id = ?) AND instr(text, '"command":"load"')
            AND json_type(text, '$.report.load') = 'object'
            ORDER BY json_extract(text, '$.label') = ? DESC, number DESC LIMIT ?"""
        rows = self._db.execute(query, (header.id, header.label, limit))
        return [msgspec.json.decode(text, type=RunHeader) for (text,) in rows]


class TimelineWriter:
    """A listener that passes its events on. It writes on a thread, since a wait for the disk would count as
    the server's latency. Trouble with the disk costs the stored timeline, never the run.
    """

    def __init__(self, listener: Listener) -> None:
        self._listener, self._folder = listener, Path.cwd()
        self._run = ""
        self._parts: dict[str, int] = {}
        self._waiting: dict[int, bytes] = {}  # only the latest of each part
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._history: LoadHistory | None = None
        self._has_failed = False

    def __call__(self, event: Event) -> None:
        if type(event) is RunStarted:
            self._run = event.run
        elif type(event) is LoadProgress and not self._has_failed:
            part = self._parts.setdefault(event.session, len(self._parts))
            self._waiting[part] = msgspec.msgpack.encode(LoadSoFar(event.sessions, event.timeline))
            if self._writing is None or self._writing.done():
                self._writing = self._thread.submit(self._write)
        self._listener(event)

    def close(self) -> None:
        self._thread.submit(self._finish)
        self._thread.shutdown(wait=False)

    def _write(self) -> None:
        try:
            while self._waiting and not self._has_failed:
                self._history = self._history or LoadHistory(self._folder)
                self._history.put(self._run, *self._waiting.popitem())
        except (*STORAGE_ERRORS, UsageError):
            self._has_failed = True

    def _finish(self) -> None:
        self._write()
        if self._history:
            self._history.close()
