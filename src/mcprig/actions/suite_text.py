"""A spec file as plain text, which can be changed or deleted whether or not it loads."""

import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from mcprig.actions.suites import ChangedMeanwhile, draft_text, require_suite
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, digest
from mcprig.core.limits import MEGABYTE
from mcprig.specs.discover import parse_spec
from mcprig.specs.files import decoded, encoded_like
from mcprig.specs.source import SpecSource
from mcprig.store.history import home
from mcprig.store.user_files import change_file, content_of, remove_file, write_copy

MAX_TEXT_BYTES = 4 * MEGABYTE  # a form may treble it


class SuiteText:
    def __init__(self, name: str, draft: JsonObject | None = None) -> None:
        self.name, self._path = name, require_suite(name)
        try:
            self._content = content_of(self._path)
        except OSError as error:
            raise UsageError(f"cannot read it: {error.strerror}", name) from None
        self.exists = self._content is not None
        self.is_too_large = len(self._content or b"") > MAX_TEXT_BYTES
        self.text = draft_text(self._path, draft) if draft and not self.exists else self._read(self._content)
        self.digest = self._digest(self._content)

    @property
    def is_misencoded(self) -> bool:
        with suppress(UsageError):
            decoded(self._content or b"", self._path)
            return False
        return True

    def problem(self) -> UsageError | None:
        """Why it does not load. A suite with no test does."""
        try:
            parse_spec(SpecSource(self._path, text=None if self.exists else self.text), needs_tests=False)
        except UsageError as error:
            return error
        return None

    def save(self, text: str, expected_digest: str, keeps_copy: bool = False) -> Path | None:
        """Writes any text, as an editor does. Returns the path of the old version's copy, if one was kept."""
        copy = self._backup_path() if self.exists and (keeps_copy or self.is_misencoded) else None

        def change(old: bytes | None) -> bytes:
            if old != self._content or self.digest != expected_digest:
                raise ChangedMeanwhile("this file", self.name)
            if copy and old is not None:
                write_copy(copy, old, like=self._path)
            return text.encode() if old is None or self.is_misencoded else encoded_like(old, text)

        change_file(self._path, change)
        return copy

    def discard(self, expected_digest: str) -> Path:
        """Deletes the file, and returns the path of its backup."""
        backup = self._backup_path()
        if not remove_file(self._path, lambda content: self._digest(content) == expected_digest, backup):
            raise UsageError(
                "it has been changed meanwhile, so it was not deleted. Reload the page.", self.name
            )
        return backup

    def _digest(self, content: bytes | None) -> str:
        return digest(None if content is None else self._read(content))

    def _read(self, content: bytes | None) -> str:
        with suppress(UsageError):
            return decoded(content or b"", self._path)
        return (content or b"").decode(errors="replace").replace("\r\n", "\n")

    def _backup_path(self) -> Path:
        stamp = time.strftime("%Y%m%d-%H%M%S")
        names = (f"{stamp}{f'.{number}' if number else ''}-{self._path.name}" for number in count())
        return next(path for name in names if not (path := home() / "deleted" / name).exists())
