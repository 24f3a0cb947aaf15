"""Stores workspaces and their results.

A workspace's files are database rows, so no file name or link can reach the real file system.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from mcprig.core.workspaces import CodeResult, Language, Status, Workspace
from mcprig.store.database import Database

FILE_NAME = "mcprig-workspaces.db"
_WORKSPACE_COLUMN = "workspace TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE"
_TABLES = (
    "CREATE TABLE workspaces (id TEXT PRIMARY KEY, language TEXT, created REAL, used REAL, rest BLOB)",
    f"CREATE TABLE files ({_WORKSPACE_COLUMN}, name TEXT, content TEXT, PRIMARY KEY (workspace, name))",
    f"CREATE TABLE results (number INTEGER PRIMARY KEY, id TEXT UNIQUE, {_WORKSPACE_COLUMN}, "
    "time REAL, status TEXT, files BLOB, result BLOB)",
    "CREATE INDEX results_by_workspace ON results (workspace)",
)


class WorkspaceSummary(Struct):
    id: str
    language: Language
    created: float
    used: float
    files: int


class ResultSummaryRow(Struct):
    id: str
    workspace: str
    time: float
    status: Status
    files: list[str]


class WorkspaceStore(Database):
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        super().__init__(folder / FILE_NAME, _TABLES)

    def has(self, id: str) -> bool:
        return self._db.execute("SELECT 1 FROM workspaces WHERE id = ?", (id,)).fetchone() is not None

    def add(self, workspace: Workspace) -> None:
        with self._transaction():
            self._db.execute(
                "INSERT INTO workspaces (id, language, created) VALUES (?, ?, ?)",
                (workspace.id, workspace.language, workspace.created),
            )
            self._save(workspace, {})

    @contextmanager
    def changing(self, id: str) -> Iterator[Workspace | None]:
        """Yields the current workspace, and saves it as used when the block ends. Other processes wait."""
        with self._transaction():
            row = self._db.execute("SELECT rest FROM workspaces WHERE id = ?", (id,)).fetchone()
            if row is None:
                yield None
                return
            query = "SELECT name, content FROM files WHERE workspace = ? ORDER BY name"
            stored = dict(self._db.execute(query, (id,)))
            workspace = msgspec.json.decode(row[0], type=Workspace)
            workspace.files, workspace.used = dict(stored), time.time()
            yield workspace
            self._save(workspace, stored)

    def touch(self, id: str) -> None:
        self._db.execute("UPDATE workspaces SET used = ? WHERE id = ?", (time.time(), id))

    def add_result(self, workspace: Workspace, result: CodeResult, limit: int) -> None:
        """Keeps the newest `limit` results. Call this only while `changing` that workspace."""
        encode = msgspec.json.encode
        row = (result.history_id, workspace.id, workspace.used, result.status)
        self._db.execute(
            "INSERT INTO results VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (*row, encode(result.files), encode(result)),
        )
        newest_dropped = "SELECT number FROM results ORDER BY number DESC LIMIT 1 OFFSET ?"
        self._db.execute(f"DELETE FROM results WHERE number <= ({newest_dropped})", (limit,))

    def _save(self, workspace: Workspace, stored: dict[str, str]) -> None:
        id, files = workspace.id, workspace.files
        rest = msgspec.json.encode(structs.replace(workspace, files={}))
        self._db.execute("UPDATE workspaces SET used = ?, rest = ? WHERE id = ?", (workspace.used, rest, id))
        self._db.executemany(
            "REPLACE INTO files VALUES (?, ?, ?)",
            ((id, name, content) for name, content in files.items() if stored.get(name) != content),
        )
        self._db.executemany(
            "DELETE FROM files WHERE workspace = ? AND name = ?",
            ((id, name) for name in stored.keys() - files),
        )

    def workspaces(self) -> list[WorkspaceSummary]:
        rows = self._db.execute(
            "SELECT id, language, created, used, (SELECT count(*) FROM files WHERE workspace = id) "
            "FROM workspaces"
        )
        return msgspec.convert(
            [dict(zip(WorkspaceSummary.__struct_fields__, row, strict=True)) for row in rows],
            list[WorkspaceSummary],
        )

    def results(self) -> list[ResultSummaryRow]:
        """Returns the newest result first."""
        rows = self._db.execute("SELECT id, workspace, time, status, files FROM results ORDER BY number DESC")
        return [
            ResultSummaryRow(id, workspace, time, status, msgspec.json.decode(files))
            for id, workspace, time, status, files in rows
        ]

    def result(self, id: str) -> CodeResult | None:
        row = self._db.execute("SELECT result FROM results WHERE id = ?", (id,)).fetchone()
        return msgspec.json.decode(row[0], type=CodeResult) if row else None

    def delete(self, id: str, unused_since: float) -> int | None:
        """Returns how many results were deleted, or None if the workspace is gone or was used since then."""
        with self._transaction():
            query = "SELECT 1 FROM workspaces WHERE id = ? AND used <= ?"
            if self._db.execute(query, (id, unused_since)).fetchone() is None:
                return None
            results = self._db.execute("DELETE FROM results WHERE workspace = ?", (id,)).rowcount
            self._db.execute("DELETE FROM workspaces WHERE id = ?", (id,))
        return results
