"""Snapshot baselines: one JSON file each."""

import json
import re
from hashlib import sha256
from pathlib import Path
from typing import Any

from mcprig.core.errors import BaselineUnusable
from mcprig.core.jsonvalue import as_object, load_json, same
from mcprig.core.plan import SnapshotMode
from mcprig.core.results import FORMAT
from mcprig.core.secrets import Redactor
from mcprig.store.files import write_whole

_LONGEST_NAME = 60


def file_name(name: str) -> str:
    """Safe on every system, and distinct for distinct names, also where case is not."""
    plain = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")[:_LONGEST_NAME]
    return plain if plain == name else f"{plain}-{sha256(name.encode()).hexdigest()[:6]}".lstrip("-")


def _missing(path: Path) -> BaselineUnusable:
    return BaselineUnusable(f"the baseline {path} is missing, and none is written in CI or on a worker")


class Snapshots:
    def __init__(self, folder: str, mode: SnapshotMode, redactor: Redactor) -> None:
        self._folder = Path(folder)
        self._mode = mode
        self._redactor = redactor
        self._updated: set[Path] = set()
        self.default_name = ""
        self.written: list[Path] = []

    def exchange(self, name: str | None, value: Any, *, bare: bool = False) -> tuple[Any, Any]:
        """`bare` is MCP Workbench's form: the value alone, under the name as it is."""
        name = name or self.default_name
        path = self._folder / f"{name if bare else file_name(name)}.json"
        value = self._redactor.data(value)
        if self._mode is SnapshotMode.UPDATE and path not in self._updated:  # a second use must agree
            self._updated.add(path)
            if bare or not self._holds(path, value):
                self._write(path, value, bare)
        elif path.exists():
            return self._read(path, bare), value
        elif self._mode is SnapshotMode.COMPARE:
            raise _missing(path)
        else:
            self._write(path, value, bare)
        return value, value

    def exchange_picture(self, name: str | None, png: bytes) -> bytes:
        path = self._folder / f"{file_name(name or self.default_name)}.png"
        try:
            if path.exists() and (self._mode is not SnapshotMode.UPDATE or path in self._updated):
                return path.read_bytes()
            if self._mode is SnapshotMode.COMPARE:
                raise _missing(path)
            self._updated.add(path)
            if not (path.exists() and path.read_bytes() == png):
                write_whole(path, png)
                self.written.append(path)
        except OSError as error:
            raise BaselineUnusable(f"the baseline {path} cannot be used: {error.strerror}") from error
        return png

    def _holds(self, path: Path, value: Any) -> bool:
        try:
            return same(self._read(path, False), value)
        except BaselineUnusable:
            return False

    def _read(self, path: Path, bare: bool) -> Any:
        try:
            document = load_json(path.read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            raise BaselineUnusable(f"the baseline {path} cannot be read: {error}") from error
        if bare:
            return document
        if (version := as_object(document).get("format")) != FORMAT or "snapshot" not in document:
            raise BaselineUnusable(
                f"the baseline {path} has format {version!r}, and this mcprig reads {FORMAT}"
            )
        return document["snapshot"]

    def _write(self, path: Path, value: Any, bare: bool) -> None:
        document = value if bare else {"format": FORMAT, "snapshot": value}
        try:
            write_whole(path, json.dumps(document, indent=2, ensure_ascii=False) + "\n")
        except (OSError, ValueError) as error:
            raise BaselineUnusable(f"the baseline {path} cannot be written: {error}") from error
        self.written.append(path)
