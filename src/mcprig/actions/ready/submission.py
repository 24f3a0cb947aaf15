"""Writes ChatGPT's submission file, and keeps what a person has already written in it."""

from pathlib import Path

from mcprig.actions.ready.request import ReadyRequest
from mcprig.core.checklist import Destination
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, pretty
from mcprig.core.plan import TestCase
from mcprig.core.secrets import Redactor
from mcprig.core.text import count, some_of
from mcprig.drafting.submission import draft_submission, merged_submission, placeholders_in, stale_tools
from mcprig.requirements.directories.candidate import Candidate
from mcprig.requirements.profile import NotChecked
from mcprig.specs.discover import is_spec_name, project_files, read_spec
from mcprig.specs.files import blank_json_comments, decoded, encoded_like, parse_json, read_text
from mcprig.store.user_files import change_file

_OWN_KEYS = frozenset({"schema_version", "app_info", "tools", "test_cases", "negative_test_cases"})


def require_submission(request: ReadyRequest, path: Path) -> None:
    """Raises `UsageError` before the run if the file could not be drafted after it."""
    if Destination.CHATGPT not in request.targets:
        raise UsageError("--submission drafts ChatGPT's file, so it needs --for chatgpt")
    if path.exists():
        _submission_in(read_text(path), path)


def write_submission(
    request: ReadyRequest, path: Path, candidate: Candidate, redactor: Redactor
) -> list[str]:
    """Returns notes for the report."""
    try:
        tools = candidate.tools()
    except NotChecked as reason:
        return [f"{path} was not drafted: {reason}"]
    (tests, notes), identity = _tests_of(request), candidate.checked.identity
    title = (identity.title or identity.name) if identity else None
    draft, written = redactor.data(draft_submission(title, tools, candidate.hints, tests)), JsonObject()

    def change(old: bytes | None) -> bytes:
        nonlocal written
        existing = _submission_in(decoded(old, path), path) if old else {}
        written = merged_submission(existing, draft)
        return old if old and written == existing else encoded_like(old or b"", pretty(written) + "\n")

    try:
        change_file(path, change)
    except UsageError as error:  # the run's result is worth more than the draft
        return [f"the submission was not drafted: {error}"]
    left = count(placeholders_in(written), "value")
    notes.append(f"{path} is drafted, with {left} marked TODO. Choose its category in the form")
    if stale := stale_tools(written, tools):
        notes.append(f"in {path} the hints of {some_of(stale)} are not those that the server declares now")
    return notes


def _submission_in(text: str, path: Path) -> JsonObject:
    document = parse_json(text, path) if text.strip() else {}
    if not isinstance(document, dict) or (document and _OWN_KEYS.isdisjoint(document)):
        raise UsageError("it is no submission file. --submission takes a file name of its own.", str(path))
    if blank_json_comments(text) != text:
        raise UsageError("its comments would be lost, and the form does not take them", str(path))
    return dict(document)


def _tests_of(request: ReadyRequest) -> tuple[list[TestCase], list[str]]:
    if request.spec:
        return request.spec.tests, []
    tests, notes = [], []
    for path in (each for each in project_files(request.folder) if is_spec_name(each.name)):
        try:
            tests += read_spec(path).tests
        except UsageError as error:
            notes.append(f"a spec gave the submission no test cases: {error}")
    return tests, notes
