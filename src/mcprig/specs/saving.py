"""Changes a spec file. The edit is applied to the file's current content, and validated before saving."""

from collections.abc import Callable
from pathlib import Path

from msgspec import structs

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject
from mcprig.specs.discover import parse_spec
from mcprig.specs.editing import edited
from mcprig.specs.files import decoded, encoded_like
from mcprig.specs.source import SpecSource
from mcprig.specs.spec import Spec
from mcprig.specs.writer import spec_text
from mcprig.store.user_files import EditConflict, change_file

# Returns the whole new document, given the current spec, or None if the file does not exist.
Edit = Callable[[Spec | None], JsonObject]


def change_spec(
    path: Path, edit: Edit, comment: str, typed: str | None = None, *, needs_tests: bool = True
) -> str:
    """Returns the new text. `comment` heads a new file, and `typed` is a changed test as its author wrote it.

    If the file cannot be edited, a complete spec with the change is written beside it.
    """
    text = ""

    def as_new_file(document: JsonObject) -> bytes:
        nonlocal text
        text = spec_text(document, comment, as_json=path.suffix == ".json")
        return text.encode()

    def change(old: bytes | None) -> bytes:
        nonlocal text
        if old is None:
            as_new_file(document := edit(None))
            if typed:
                text = edited(SpecSource(path, text=text), document, typed)
            _refuse_invalid(path, text, needs_tests)
            return text.encode()
        try:
            source = SpecSource(path, text=decoded(old, path))
            spec = parse_spec(source, needs_tests=needs_tests)
            wanted = edit(structs.replace(spec, source=source))  # not a moka.json's translation
        except UsageError as error:
            raise EditConflict(error.message.rstrip("."), as_new_file(edit(None))) from None
        try:
            text = edited(source, wanted, typed)
        except UsageError as error:
            raise EditConflict(error.message.rstrip("."), as_new_file(wanted)) from None
        if text == source.text:
            return old
        _refuse_invalid(path, text, needs_tests)
        return encoded_like(old, text)

    change_file(path, change)
    return text


def _refuse_invalid(path: Path, text: str, needs_tests: bool) -> None:
    try:
        parse_spec(SpecSource(path, text=text), needs_tests=needs_tests)
    except UsageError as error:  # the line number would refer to text that was never saved
        raise UsageError(error.message) from None
