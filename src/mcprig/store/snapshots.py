"""Snapshot baselines, each in one JSON or PNG file.

A new baseline stays in memory until `save`, since the rules have not yet checked the result that it is from.
"""

import json
import os
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from mcprig.core.errors import BaselineUnusable, UsageError
from mcprig.core.jsonvalue import as_object, load_json, same
from mcprig.core.plan import SnapshotMode
from mcprig.core.results import FORMAT
from mcprig.core.secrets import Redactor
from mcprig.store.named_files import named_file, workbench_file
from mcprig.store.user_files import EditConflict, change_file, content_of


class Snapshots:
    def __init__(
        self,
        folder: str,
        mode: SnapshotMode,
        redactor: Redactor,
        at_start: dict[Path, bytes] | None = None,
        updated: set[Path] | None = None,
    ) -> None:
        """`at_start` holds the files' earlier digests. A baseline that differs from them is not replaced.

        `updated` gathers the baselines that this run has written, for a run with several `Snapshots`.
        """
        self._folder = Path(folder)
        self._mode = mode
        self._redactor = redactor
        self._updated = set() if updated is None else updated
        self._at_start = at_start
        self.default_name = ""
        self.expects_failure = False  # the result is then known to be wrong, and must not become a baseline
        self.unsaved: dict[Path, bytes] = {}

    def baseline_for(self, name: str | None, value: Any, *, bare: bool = False) -> tuple[Any, Any]:
        """Returns the baseline and the value to compare with it. A missing baseline is taken from the value.

        `bare` selects MCP Workbench's form: the value alone, in a file with Workbench's name for it.
        """
        name = name or self.default_name
        path = (
            workbench_file(self._folder, name, self.unsaved)
            if bare
            else named_file(self._folder, name, ".json")
        )
        value = self._redactor.data(value)
        if (baseline := self._baseline(path)) is not None:
            # The baseline may date from before one of its values was known to be a secret.
            return self._redactor.data(_parsed(path, baseline, bare)), value
        if bare or not _file_matches(path, value):
            document = value if bare else {"format": FORMAT, "snapshot": value}
            try:
                self.unsaved[path] = (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode()
            except ValueError as error:
                raise BaselineUnusable(
                    f"the baseline {path.as_posix()} cannot be written: {error}"
                ) from error
        else:
            self._updated.add(path)
        return value, value

    def is_from_this_run(self, name: str) -> bool:
        path = named_file(self._folder, name, ".json")
        return path in self.unsaved or path in self._updated

    def picture_baseline_for(self, name: str | None, png: bytes) -> bytes:
        path = named_file(self._folder, name or self.default_name, ".png")
        if (baseline := self._baseline(path)) is not None:
            return baseline
        if _content(path) == png:
            self._updated.add(path)
        else:
            self.unsaved[path] = png
        return png

    def save(self) -> int:
        """Writes the new baselines, and returns how many. All are tried before an error is raised."""
        unsaved, self.unsaved = self.unsaved, {}
        errors = []
        for path, content in unsaved.items():
            try:
                change_file(path, partial(self._unless_saved_meanwhile, path, content))
            except UsageError as error:
                errors.append(f"the baseline {error}")
            else:
                self._updated.add(path)
                if self._at_start is not None:
                    self._at_start[path] = sha256(content).digest()
        if errors:
            raise BaselineUnusable("\n".join(errors))
        return len(unsaved)

    def _unless_saved_meanwhile(self, path: Path, content: bytes, current: bytes | None) -> bytes:
        if current is None or current == content:
            return content
        if self._mode is not SnapshotMode.UPDATE:
            raise EditConflict("it has been created meanwhile", content)
        if self._at_start is not None and self._at_start.get(path) != sha256(current).digest():
            raise EditConflict("it has been changed meanwhile", content)
        return content

    def _baseline(self, path: Path) -> bytes | None:
        """Returns None if the current value is to become the baseline. A second use must match the first."""
        if path in self.unsaved:
            return self.unsaved[path]
        if self.expects_failure:
            if (content := _content(path)) is None:
                message = f"the baseline {path.as_posix()} is missing, and an xfail test writes none"
                raise BaselineUnusable(message, is_tests_fault=False)
            return content
        if self._mode is SnapshotMode.UPDATE and path not in self._updated:
            return None
        if (content := _content(path)) is None and self._mode is SnapshotMode.COMPARE:
            raise BaselineUnusable(
                f"the baseline {path.as_posix()} is missing, and none is written in CI or on a worker"
            )
        return content


def digests_in(folder: Path) -> dict[Path, bytes]:
    digests = {}
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with suppress(OSError):
                digests[path] = sha256(path.read_bytes()).digest()
    return digests


def _content(path: Path) -> bytes | None:
    try:
        return content_of(path)
    except (OSError, ValueError) as error:
        raise BaselineUnusable(f"the baseline {path.as_posix()} cannot be read: {error}") from error


def _file_matches(path: Path, value: Any) -> bool:
    try:
        return same(_parsed(path, _content(path) or b"", False), value)
    except BaselineUnusable:
        return False


def _parsed(path: Path, content: bytes, bare: bool) -> Any:
    try:
        document = load_json(content)
    except (ValueError, RecursionError) as error:
        raise BaselineUnusable(f"the baseline {path.as_posix()} cannot be read: {error}") from error
    if bare:
        return document
    if (version := as_object(document).get("format")) != FORMAT or "snapshot" not in document:
        raise BaselineUnusable(
            f"the baseline {path.as_posix()} has format {version!r}, and this mcprig reads {FORMAT}"
        )
    return document["snapshot"]
