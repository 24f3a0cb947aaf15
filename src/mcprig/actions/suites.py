"""A project's spec files, and changes to them that never undo someone else's."""

import re
from collections.abc import Collection
from itertools import count
from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_list, compact, digest, replaced, same, value_at
from mcprig.core.secrets import MASK
from mcprig.specs.ask_test import AskTest
from mcprig.specs.discover import is_moka, is_spec_name, parse_spec, project_files
from mcprig.specs.editing import keeps_typed_text, retyped, text_of_test
from mcprig.specs.moka import MokaFile
from mcprig.specs.saving import change_spec
from mcprig.specs.source import SpecSource
from mcprig.specs.spec import Spec
from mcprig.specs.typed_test import TypedTest, as_spelt
from mcprig.specs.writer import spec_text
from mcprig.store.user_files import refuse_existing
from mcprig.system.places import is_inside

_COMMENT = "Tests for an MCP server. Run them with: mcprig run"


class ChangedMeanwhile(UsageError):
    def __init__(self, what: str, file: str) -> None:
        super().__init__(f"{what} has been changed or removed meanwhile, so nothing was saved.", file)


def require_inside_project(name: str) -> Path:
    path = Path(name)
    if "\0" in name or not _is_in_project(path):
        raise UsageError(f"it is outside the project, {Path.cwd()}", name)
    return path


def require_suite(name: str) -> Path:
    if not _is_suite(path := require_inside_project(name)):
        raise UsageError("a suite is named mcprig.yaml, *.rig.yaml or moka.json", name)
    return path


def draft_text(path: Path, draft: JsonObject) -> str:
    return spec_text(draft | {"tests": []}, _COMMENT, as_json=path.suffix == ".json")


def suite_names() -> list[str]:
    return [path.as_posix() for path in project_files(Path()) if _is_suite(path) and _is_in_project(path)]


def _is_in_project(path: Path) -> bool:
    return is_inside(path, Path.cwd())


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


def _moka_id(name: str) -> str:
    return re.sub(r"\W+", "-", name.lower())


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
        """A `draft` has the settings of a suite whose file is written with its first test."""
        self.name, self._path = name, require_suite(name)
        self.draft = None if self._path.exists() else draft
        self.source = SpecSource(self._path, text=draft_text(self._path, self.draft) if self.draft else None)
        self.spec = parse_spec(self.source, needs_tests=False)
        self.format = "Workbench" if self.spec.is_workbench else "native"
        self._place: tuple[str | int, ...] = ("tests",)
        if is_moka(self.source):
            self.format, self._place = "Moka", (*MokaFile(self.source, needs_tests=False).place, "tests")
        self.cases = self.spec.tests
        self.tests: list[JsonObject] = as_list(value_at(self.source.document, self._place))

    @property
    def settings(self) -> JsonObject:
        return _settings_of(self.source)

    def index_of(self, id: str, expected_digest: str | None = None) -> int:
        index = next((case.index for case in self.cases if case.id == id), None)
        if index is None or expected_digest not in (None, digest(self.tests[index])):
            raise ChangedMeanwhile(f"the test {id!r}", self.name)
        return index

    def form_of(self, index: int) -> AskTest | None:
        if self.format == "Moka":
            return AskTest.from_moka(self.tests[index])
        return self._form_in(self.source, index) if self.format == "native" else None

    def form_of_text(self, text: str) -> AskTest | None:
        return self._form_in(TypedTest(text, self.source).source, 0)

    def _form_in(self, source: SpecSource, index: int) -> AskTest | None:
        test = source.document["tests"][index]
        if "ask" not in test or "cases" in test:  # a row's values are not yet where they can be spelt
            return None
        return AskTest.from_native(as_spelt(source, index), self._saved_for(test))

    def _saved_for(self, test: JsonObject) -> set[str]:
        """The names of the values that are saved before the test's own step."""
        own = (step.get("save") for step in as_list(test.get("setup")) if isinstance(step, dict))
        shared = (step.save for step in (*self.spec.suite.setup, *self.spec.suite.before_each))
        return {name for saves in (*own, *shared) if isinstance(saves, dict) for name in saves}

    def text_of(self, index: int) -> str:
        return text_of_test(self.source, self.tests[index], index)

    def text_with_form(self, text: str, form: AskTest) -> str:
        """Returns a test's text with the form's changes. Its comments and its other keys stay."""
        typed = TypedTest(text, self.source)
        shown = self._form_in(typed.source, 0)
        return retyped(typed, form.apply_to_native(typed.test, shown, self._saved_for(typed.test)))

    def put_form(self, index: int | None, form: AskTest) -> None:
        old = {} if index is None else self.tests[index]
        if self.format == "Moka":
            self.put(index, form.apply_to_moka(old or {"id": self.unused_name(_moka_id(form.name))}))
        else:
            shown = None if index is None else self.form_of(index)
            self.put(index, form.apply_to_native(old, shown, self._saved_for(old)))

    def put_text(self, index: int | None, text: str) -> None:
        typed = TypedTest(text, self.source)
        if keeps_typed_text(self.source):
            self.put(index, typed.test, typed.text)
        else:
            self.put(index, as_spelt(typed.source, 0))

    def add_all(self, tests: list[JsonObject]) -> list[str]:
        """Adds native `ask:` tests, all or none. Returns their names: one that is taken gets a number."""
        names: list[str] = []
        added: list[JsonObject] = []
        for test in tests:
            if self.format == "Moka" and (form := AskTest.from_native(test)):
                id = self.unused_name(_moka_id(form.name), [each["id"] for each in added])
                added.append(form.apply_to_moka({"id": id}))
                names.append(form.name)
            else:
                names.append(self.unused_name(test["name"], names))
                added.append(test | {"name": names[-1]})
        self._change_tests(None, added)
        return names

    def put(self, index: int | None, test: JsonObject, typed_text: str | None = None) -> None:
        """Replaces the test at `index`, or adds a test if that is None."""
        old = None if index is None else self.tests[index]
        _reject_typed_mask(old, test)
        self._change_tests(old, [test], typed_text)

    def add_redacted(self, test: JsonObject) -> None:
        """Adds a test that `NewTestWriter` has redacted, so its name may hold the mask."""
        self._change_tests(None, [test])

    def remove(self, index: int) -> None:
        self._change_tests(self.tests[index], [])

    def unused_name(self, name: str, also_taken: Collection[str] = ()) -> str:
        taken = {*also_taken, *(case.id for case in self.cases)}
        candidates = (name if number == 1 else f"{name}-{number}" for number in count(1))
        return next(candidate for candidate in candidates if candidate not in taken)

    def change_settings(self, settings: JsonObject, expected_digest: str) -> None:
        if expected_digest != digest(self.settings):
            raise ChangedMeanwhile("this suite", self.name)
        _reject_typed_mask(self.settings, settings)

        def document(spec: Spec | None) -> JsonObject:
            if spec and digest(_settings_of(spec.source)) != expected_digest:
                raise UsageError("its settings have been changed meanwhile")
            return settings | {"tests": spec.source.document.get("tests") if spec else self.tests}

        change_spec(self._path, document, _COMMENT, needs_tests=False)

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
            tests = list(as_list(value_at(current, self._place)))
            if old is None:
                tests += new
            elif (at := next((at for at, test in enumerate(tests) if same(test, old)), None)) is not None:
                tests[at : at + 1] = new
            else:
                raise UsageError("that test has been changed or removed meanwhile")
            changed: JsonObject = replaced(current, self._place, tests)
            return changed

        change_spec(self._path, document, _COMMENT, typed_text, needs_tests=False)
