"""Workspaces and their results.

Their files are rows and never paths, so no name or link can lead anywhere.
"""

from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from mcprig.core.workspaces import CodeResult, Language, Status, Workspace
from mcprig.store.database import Database

FILE_NAME = "mcprig-workspaces.db"
_OWNED = "workspace TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE"
_TABLES = (
    "CREATE TABLE workspaces (id TEXT PRIMARY KEY, language TEXT, created REAL, used REAL, rest BLOB)",
    f"CREATE TABLE files ({_OWNED}, name TEXT, content TEXT, PRIMARY KEY (workspace, name))",
    f"CREATE TABLE results (number INTEGER PRIMARY KEY, id TEXT UNIQUE, {_OWNED}, time REAL, status "
    "TEXT, files BLOB, result BLOB)",
    "CREATE INDEX results_by_workspace ON results (workspace)",
)


class Listed(Struct):
    id: str
    language: Language
    created: float
    used: float
    files: int


class Entry(Struct):
    id: str
    workspace: str
    time: float
    status: Status
    files: list[str]


class Shelf(Database):
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        super().__init__(folder / FILE_NAME, _TABLES)

    def load(self, id: str) -> Workspace | None:
        row = self._db.execute("SELECT rest FROM workspaces WHERE id = ?", (id,)).fetchone()
        if row is None:
            return None
        files = self._db.execute("SELECT name, content FROM files WHERE workspace = ? ORDER BY name", (id,))
        return structs.replace(msgspec.json.decode(row[0], type=Workspace), files=dict(files))

    def save(self, workspace: Workspace, changed: Iterable[str] = ()) -> None:
        """Of its files, only the `changed`, so that another process's edit of a sibling stays."""
        with self._transaction():
            self._save(workspace, changed)

    def add_result(self, workspace: Workspace, changed: Iterable[str], result: CodeResult, most: int) -> None:
        encode = msgspec.json.encode
        with self._transaction():
            self._save(workspace, changed)
            self._db.execute(
                "INSERT INTO results VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                (
                    result.history_id,
                    workspace.id,
                    workspace.used,
                    result.status,
                    encode(result.files),
                    encode(result),
                ),
            )
            self._db.execute(
                "DELETE FROM results WHERE number <= (SELECT number FROM results ORDER BY number DESC "
                "LIMIT 1 OFFSET ?)",
                (most,),
            )

    def _save(self, workspace: Workspace, changed: Iterable[str]) -> None:
        rest = msgspec.json.encode(structs.replace(workspace, files={}))
        self._db.execute(
            "INSERT INTO workspaces VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET used = "
            "excluded.used, rest = excluded.rest",
            (workspace.id, workspace.language, workspace.created, workspace.used, rest),
        )
        for name in changed:
            if name in workspace.files:
                self._db.execute(
                    "REPLACE INTO files VALUES (?, ?, ?)", (workspace.id, name, workspace.files[name])
                )
            else:
                self._db.execute("DELETE FROM files WHERE workspace = ? AND name = ?", (workspace.id, name))

    def listed(self) -> list[Listed]:
        rows = self._db.execute(
            "SELECT id, language, created, used, (SELECT count(*) FROM files WHERE workspace = id) "
            "FROM workspaces"
        )
        return msgspec.convert(
            [dict(zip(Listed.__struct_fields__, row, strict=True)) for row in rows], list[Listed]
        )

    def entries(self) -> list[Entry]:
        """Newest first."""
        rows = self._db.execute("SELECT id, workspace, time, status, files FROM results ORDER BY number DESC")
        return [
            Entry(id, workspace, time, status, msgspec.json.decode(files))
            for id, workspace, time, status, files in rows
        ]

    def result(self, id: str) -> CodeResult | None:
        row = self._db.execute("SELECT result FROM results WHERE id = ?", (id,)).fetchone()
        return msgspec.json.decode(row[0], type=CodeResult) if row else None

    def delete(self, id: str) -> int:
        """How many results went with it."""
        with self._transaction():
            results = self._db.execute("DELETE FROM results WHERE workspace = ?", (id,)).rowcount
            self._db.execute("DELETE FROM workspaces WHERE id = ?", (id,))
        return results
