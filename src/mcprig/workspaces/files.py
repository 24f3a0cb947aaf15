"""Which names a workspace's files may have, and which of them are tests."""

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from functools import partial
from hashlib import sha256
from itertools import pairwise, product

import regex

from mcprig.core.errors import UsageError
from mcprig.core.file_names import folded
from mcprig.core.limits import MEGABYTE
from mcprig.core.regexes import SharedTimeLimit, compile_regex, search, within_limit
from mcprig.core.text import quote
from mcprig.core.workspaces import Language, Workspace
from mcprig.system.workspaces import as_the_disk_sees, can_be_stored

MAX_FILES, FILE_MB, WORKSPACE_MB = 500, 1, 8
_MAX_PATTERN_LENGTH = 10_000
CODE = re.compile(r"\.[cm]?[jt]sx?$")
JEST_TEST = r"(?:(?:^|/)__tests__/.*|(?:^|[./])(?:test|spec))\.[cm]?[jt]sx?$"
_PYTEST_TEST = r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$"
_HAS_TESTS = re.compile(r"^[ \t]*(?:(?:async )?def test|(?:test|it|describe)\b[\w.]*\s*[(`])", re.MULTILINE)
_FORBIDDEN = re.compile(r'[\x00-\x1f\x7f\ud800-\udfff<>:"|?*\\]')

FileText = tuple[str, str, bool]  # a file's name, its content, and whether it was given as a test


def is_valid_name(name: str) -> bool:
    parts = name.split("/")
    return all(map(can_be_stored, parts)) and not (
        any(part.strip(". ") == "" or as_the_disk_sees(part) == "node_modules" for part in parts)
        or _FORBIDDEN.search(name)
        or name.startswith("-")
        or len(name.encode()) > 200
    )


def checked_name(given: str) -> str:
    if not is_valid_name(name := given.replace("\\", "/").removeprefix("./")):
        raise UsageError(
            f"{quote(given)} cannot be a file's name. Use a relative path of up to 200 bytes, such as "
            'src/cart.ts, without "..", node_modules or any of <>:"|?*. Windows also refuses a name such as '
            "aux.ts or nul, and one that ends in a dot or a space"
        )
    return name


def suits(language: Language, name: str) -> bool:
    return not (CODE.search(name) if language is Language.PYTHON else name.endswith(".py"))


def put_files(workspace: Workspace, given: Iterable[FileText]) -> None:
    """Adds all of the files, or none if one is refused."""
    if not (added := [(checked_name(name), content, is_test) for name, content, is_test in given]):
        return
    if unsuited := next((name for name, _, _ in added if not suits(workspace.language, name)), None):
        raise UsageError(
            f"{unsuited} does not suit a {workspace.language} workspace. Give `language` to run-test, with "
            "no workspaceId."
        )
    files = workspace.files | {name: content for name, content, _ in added}
    sizes = [len(text.encode()) for text in files.values()]
    if max(sizes) > FILE_MB * MEGABYTE or len(sizes) > MAX_FILES or sum(sizes) > WORKSPACE_MB * MEGABYTE:
        raise UsageError(
            f"a file may have {FILE_MB} MB, and a workspace {MAX_FILES} files and {WORKSPACE_MB} MB"
        )
    _require_no_clash(files)
    workspace.files = files
    for name, content, is_test in added:
        if is_test and name not in tests_of(workspace) and _HAS_TESTS.search(content):
            workspace.tests.append(name)


def _require_no_clash(names: Collection[str]) -> None:
    """Two names clash if they differ only in case, or if one is a folder of the other."""
    for first, second in pairwise(sorted(names, key=lambda name: folded(f"{name}/"))):
        if folded(f"{second}/").startswith(folded(f"{first}/")):
            raise UsageError(f"{quote(second)} clashes with the file {quote(first)}")
    spellings: dict[str, str] = {}
    for folder in (name[: slash.start()] for name in names for slash in re.finditer("/", name)):
        if (first := spellings.setdefault(as_the_disk_sees(folder), folder)) != folder:
            raise UsageError(f"the folders {quote(first)} and {quote(folder)} are one to this system")


def add_copies(workspace: Workspace, project: str, files: dict[str, str | None]) -> None:
    """A file that the workspace already has is kept, since it may have been edited."""
    if files := {name: text for name, text in files.items() if name not in workspace.files}:
        put_files(workspace, [(name, text, False) for name, text in files.items() if text is not None])
        workspace.project = project
        digests = {name: "" if text is None else _digest(text) for name, text in files.items()}
        workspace.copied = workspace.copied | digests


def uncopied(workspace: Workspace) -> list[str]:
    """The project's tests and snapshots that could not be copied. A snapshot written since is not theirs."""
    names = (name for name, digest in workspace.copied.items() if not digest)
    return [name for name in names if name not in workspace.files or name.endswith(".snap")]


def is_as_copied(workspace: Workspace, name: str) -> bool:
    return name in workspace.copied and workspace.copied[name] == _digest(workspace.files.get(name, ""))


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]


def is_test_name(language: Language, name: str) -> bool:
    return bool(re.search(_PYTEST_TEST if language is Language.PYTHON else JEST_TEST, name))


def tests_of(workspace: Workspace) -> list[str]:
    language = workspace.language
    return sorted(name for name in workspace.files if name in workspace.tests or is_test_name(language, name))


def files_with_tests(workspace: Workspace) -> list[str]:
    """Leaves out helpers that only have a test file's name or place."""
    return [name for name in tests_of(workspace) if _HAS_TESTS.search(workspace.files[name])]


def require_valid_regex(pattern: str, what: str) -> None:
    try:
        compile_regex(pattern)
    except regex.error as error:
        raise UsageError(f"{what} is not a valid regular expression: {error}") from None


def _glob_matches(names: list[str], glob: str, _seconds_left: float) -> set[str]:
    return {name for name in names if fnmatchcase(name, glob) or fnmatchcase(name.rpartition("/")[2], glob)}


def globbed(names: list[str], pattern: str) -> list[str]:
    if len(pattern) > _MAX_PATTERN_LENGTH:
        raise UsageError(f"a pattern for paths may have {_MAX_PATTERN_LENGTH:,} characters")
    parts = re.split(r"\{([^{}]*,[^{}]*)\}", pattern.replace("**/", "*").removeprefix("./"), maxsplit=4)
    choices = (part.split(",")[:8] if index % 2 else [part] for index, part in enumerate(parts))
    with SharedTimeLimit():
        found: set[str] = set()
        for glob in map("".join, product(*choices)):
            found |= within_limit(pattern, partial(_glob_matches, names, glob))
    return [name for name in names if name in found]


def matching(names: list[str], pattern: str) -> list[str]:
    """Reads the pattern as a glob, or as a regular expression if the glob matches nothing."""
    if (found := globbed(names, pattern)) or pattern.startswith("*"):
        return found
    require_valid_regex(pattern, "the pattern for paths")
    with SharedTimeLimit():
        regex = f"(?i){pattern}"
        return [name for name in names if search(regex, f"/{name}") or search(regex, name)]
