"""A project's spec files, and changes to them that never undo someone else's."""

import os
import re
import time
from itertools import count
from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, compact, digest, replaced, same, value_at
from mcprig.core.secrets import MASK
from mcprig.specs.ask_test import AskTest
from mcprig.specs.discover import is_moka, is_spec_name, parse_spec, project_files
from mcprig.specs.editing import text_of_test
from mcprig.specs.files import decoded
from mcprig.specs.moka import MokaFile
from mcprig.specs.saving import change_spec
from mcprig.specs.source import SpecSource
from mcprig.specs.spec import Spec
from mcprig.specs.spelling import with_digits
from mcprig.specs.syntax import TestEntry
from mcprig.specs.writer import spec_text
from mcprig.specs.yaml_text import load_yaml, load_yaml_as_typed
from mcprig.store.history import home
from mcprig.store.user_files import refuse_existing, remove_file

_COMMENT = "Tests for an MCP server. Run them with: mcprig run"
_PLACEHOLDER_TEST = {"name": "none yet", "list": "tools"}


def require_inside_project(name: str) -> Path:
    path = Path(name)
    if "\0" in name or not _is_in_project(path):
        raise UsageError(f"it is outside the project, {Path.cwd()}", name)
    return path


def suite_names() -> list[str]:
    return [path.as_posix() for path in project_files(Path()) if _is_suite(path) and _is_in_project(path)]


def _is_in_project(path: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(Path.cwd().resolve())


def new_suite_name(given: str) -> str:
    if not re.fullmatch(r"\w[\w .-]*(/\w[\w .-]*)*", given) or len(given) > 120:
        raise UsageError(
            "a suite's name has letters, digits and any of - _ . /, such as search or tests/search"
        )
    name = given if is_spec_name(Path(given).name) else f"{given}.rig.yaml"
    refuse_existing(require_inside_project(name), "Choose another name.")
    return name


def _is_suite(path: Path) -> bool:
    return is_spec_name(path.name) or path.name == "moka.json"


def _settings_of(source: SpecSource) -> JsonObject:
    return {key: value for key, value in source.document.items() if key != "tests"}


def _reject_typed_mask(old: JsonObject | None, new: JsonObject) -> None:
    if compact(new).count(MASK) > compact(old).count(MASK):
        raise UsageError(f"{MASK} stands for a secret. Write ${{env:NAME}} in its place.")


class EditableSpec:
    """A spec file as it is on disk now.

    Each change takes the digest of what its author saw, and is refused if that has changed.
    """

    def __init__(self, name: str, draft: JsonObject | None = None) -> None:
        """A spec needs a test, so one that has none yet is only a `draft` of its other keys."""
        self.name, self._path = name, require_inside_project(name)
        if not _is_suite(self._path):
            raise UsageError("a suite is named mcprig.yaml, *.rig.yaml or moka.json", name)
        self.draft = None if self._path.exists() else draft
        text = spec_text(self.draft | {"tests": [_PLACEHOLDER_TEST]}, _COMMENT) if self.draft else None
        self.source = SpecSource(self._path, text=text)
        self.spec = parse_spec(self.source)
        self.format = "Workbench" if self.spec.is_workbench else "native"
        self._place: tuple[str | int, ...] = ("tests",)
        if is_moka(self.source):
            self.format, self._place = "Moka", ("workspaces", MokaFile(self.source).place[1], "tests")
        self.cases = [] if self.draft else self.spec.tests
        self.tests: list[JsonObject] = (
            [] if self.draft else as_list(value_at(self.source.document, self._place))
        )

    @property
    def settings(self) -> JsonObject:
        return _settings_of(self.source)

    def index_of(self, id: str, expected_digest: str | None = None) -> int:
        index = next((case.index for case in self.cases if case.id == id), None)
        if index is None or expected_digest not in (None, digest(self.tests[index])):
            raise self._conflict(f"the test {id!r}")
        return index

    def form_of(self, index: int) -> AskTest | None:
        if self.format == "Moka":
            return AskTest.from_moka(self.tests[index])
        return AskTest.from_native(self._as_spelt(index))

    def _as_spelt(self, index: int) -> JsonObject:
        """The test as a run reads it: where text is meant, 1.10 is not 1.1."""
        test = self.tests[index]
        if "ask" not in test or "cases" in test:  # it has no form
            return test
        typed = self.source.as_typed["tests"][index]
        return as_object(with_digits(self.source, test, typed, TestEntry, ("tests", index)))

    def text_of(self, index: int) -> str:
        return text_of_test(self.source, self.tests[index], index)

    def put_form(self, index: int | None, form: AskTest) -> None:
        old = {} if index is None else self.tests[index]
        if self.format == "Moka":
            old = old or {"id": self.unused_name(re.sub(r"\W+", "-", form.name.lower()))}
            self.put(index, form.apply_to_moka(old))
        else:
            self.put(index, form.apply_to_native(old, None if index is None else self.form_of(index)))

    def put_text(self, index: int | None, text: str) -> None:
        given, typed = load_yaml(text, Path("the test")), load_yaml_as_typed(text, Path("the test"))
        if typed and isinstance(given, dict):  # it is written anew, which would lose a number's spelling
            given = with_digits(SpecSource(Path("the test"), text=text), given, typed, TestEntry)
        test = given[0] if isinstance(given, list) and len(given) == 1 else given
        if not isinstance(test, dict):
            raise UsageError("that is not one test: a mapping with `name` and a step")
        self.put(index, test, text if test is not given and self.format != "Moka" else None)

    def put(self, index: int | None, test: JsonObject, typed_text: str | None = None) -> None:
        """Replaces the test at `index`, or adds a test if that is None."""
        old = None if index is None else self.tests[index]
        _reject_typed_mask(old, test)
        self._change_tests(old, [test], typed_text)

    def add_redacted(self, test: JsonObject) -> None:
        """Adds a test that `NewTestWriter` has redacted, so its name may hold the mask."""
        self._change_tests(None, [test])

    def remove(self, index: int) -> None:
        if len(self.tests) == 1:
            raise UsageError("a suite needs a test. Delete the whole suite, under its settings.")
        self._change_tests(self.tests[index], [])

    def unused_name(self, name: str) -> str:
        taken = {case.id for case in self.cases}
        candidates = (name if number == 1 else f"{name}-{number}" for number in count(1))
        return next(candidate for candidate in candidates if candidate not in taken)

    def change_settings(self, settings: JsonObject, expected_digest: str) -> None:
        if expected_digest != digest(self.settings):
            raise self._conflict("this suite")
        _reject_typed_mask(self.settings, settings)

        def document(spec: Spec | None) -> JsonObject:
            if spec and digest(_settings_of(spec.source)) != expected_digest:
                raise UsageError("its settings have been changed meanwhile")
            return settings | {"tests": spec.source.document["tests"] if spec else self.tests}

        change_spec(self._path, document, _COMMENT)

    def discard(self, expected_digest: str) -> Path:
        """Deletes the file, and returns the path of its backup."""
        stamp = time.strftime("%Y%m%d-%H%M%S")
        names = (f"{stamp}{f'.{number}' if number else ''}-{self._path.name}" for number in count())
        backup = next(path for name in names if not (path := home() / "deleted" / name).exists())
        if not remove_file(
            self._path, lambda content: digest(decoded(content, self._path)) == expected_digest, backup
        ):
            raise self._conflict("this suite")
        return backup

    def _change_tests(
        self, old: JsonObject | None, new: list[JsonObject], typed_text: str | None = None
    ) -> None:
        """Puts `new` in the place of the test `old`, or after the others."""

        def document(spec: Spec | None) -> JsonObject:
            if spec is None and self.draft:
                return self.draft | {"tests": new}
            if self.draft:
                raise UsageError("it has been created meanwhile")
            current = (spec.source if spec else self.source).document
            tests = list(value_at(current, self._place))
            if old is None:
                tests += new
            elif (at := next((at for at, test in enumerate(tests) if same(test, old)), None)) is not None:
                tests[at : at + 1] = new
            else:
                raise UsageError("that test has been changed or removed meanwhile")
            changed: JsonObject = replaced(current, self._place, tests)
            return changed

        change_spec(self._path, document, _COMMENT, typed_text)

    def _conflict(self, what: str) -> UsageError:
        return UsageError(
            f"{what} has been changed or removed meanwhile, so nothing was saved. Reload the page.", self.name
        )
