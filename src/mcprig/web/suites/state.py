"""What the user has begun on the suites, and no file holds yet."""

import secrets

from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject
from mcprig.specs.ask_test import AskTest
from mcprig.specs.masking import Masks

_MAX_EDITS = 100


class SuggestedTests(Struct):
    tests: dict[str, JsonObject] = {}  # by an id that no other suggestion ever gets
    warnings: list[str] = []


class UnsavedEdit(Struct, frozen=True):
    """Typed text on its way to another view of it."""

    file: str
    text: str
    seen: str  # the digest of what it began from
    form: AskTest | None = None  # with a form, `text` is what the form changes


class UnsavedSuites(Struct):
    drafts: dict[str, JsonObject] = {}  # suites that have no file yet
    suggested: dict[str, SuggestedTests] = {}
    masks: dict[str, Masks] = {}
    edits: dict[str, UnsavedEdit] = {}

    def keep(self, edit: UnsavedEdit) -> str:
        self.edits[id := secrets.token_hex(6)] = edit
        if len(self.edits) > _MAX_EDITS:
            del self.edits[next(iter(self.edits))]
        return id

    def edit(self, file: str, id: str) -> UnsavedEdit | None:
        found = self.edits.get(id)
        return found if found and found.file == file else None
