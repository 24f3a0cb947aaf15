"""Which names a workspace's files may have, and which of them are tests."""

import re
from fnmatch import fnmatchcase
from functools import partial
from itertools import product

import regex

from mcprig.core.errors import UsageError
from mcprig.core.limits import MEGABYTE
from mcprig.core.regexes import SharedTimeLimit, compile_regex, search, within_limit
from mcprig.core.text import quote
from mcprig.core.workspaces import Language, Workspace

MAX_FILES, FILE_MB, WORKSPACE_MB = 500, 1, 8
_MAX_PATTERN_LENGTH = 10_000
CODE = re.compile(r"\.[cm]?[jt]sx?$")
JEST_TEST = r"(?:(?:^|/)__tests__/.*|(?:^|[./])(?:test|spec))\.[cm]?[jt]sx?$"
_PYTEST_TEST = r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$"
_HAS_TESTS = re.compile(r"^[ \t]*(?:(?:async )?def test|(?:test|it|describe)\b[\w.]*\s*[(`])", re.MULTILINE)
_FORBIDDEN = re.compile(r'[\x00-\x1f\x7f<>:"|?*]')


def checked_name(given: str) -> str:
    name = given.replace("\\", "/").removeprefix("./")
    parts = name.split("/")
    if (
        any(part.strip(". ") == "" or part == "node_modules" for part in parts)
        or _FORBIDDEN.search(name)
        or name.startswith("-")
        or len(name.encode()) > 200
    ):
        raise UsageError(
            f"{quote(given)} cannot be a file's name. Use a relative path of up to 200 bytes, such as "
            'src/cart.ts, without "..", node_modules or any of <>:"|?*'
        )
    return name


def put_file(workspace: Workspace, given: str, content: str, *, is_test: bool = False) -> str:
    name, files = checked_name(given), workspace.files
    for other in files.keys() - {name}:
        shorter, longer = sorted((f"{other}/".casefold(), f"{name}/".casefold()), key=len)
        if longer.startswith(shorter):
            raise UsageError(f"{quote(name)} clashes with the file {quote(other)}")
    if name.endswith(".py") if workspace.language is not Language.PYTHON else CODE.search(name):
        raise UsageError(
            f"{name} does not suit a {workspace.language} workspace. Give `language` to run-test, with "
            "no workspaceId."
        )
    sizes = {key: len(text.encode()) for key, text in (files | {name: content}).items()}
    if (
        sizes[name] > FILE_MB * MEGABYTE
        or len(sizes) > MAX_FILES
        or sum(sizes.values()) > WORKSPACE_MB * MEGABYTE
    ):
        raise UsageError(
            f"a file may have {FILE_MB} MB, and a workspace {MAX_FILES} files and {WORKSPACE_MB} MB"
        )
    files[name] = content
    if is_test and name not in tests_of(workspace) and _HAS_TESTS.search(content):
        workspace.tests.append(name)
    return name


def tests_of(workspace: Workspace) -> list[str]:
    pattern = _PYTEST_TEST if workspace.language is Language.PYTHON else JEST_TEST
    return sorted(name for name in workspace.files if name in workspace.tests or re.search(pattern, name))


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


def matching(names: list[str], pattern: str) -> list[str]:
    """Reads the pattern as a glob, or as a regular expression if the glob matches nothing."""
    if len(pattern) > _MAX_PATTERN_LENGTH:
        raise UsageError(f"testPathPattern may have {_MAX_PATTERN_LENGTH:,} characters")
    parts = re.split(r"\{([^{}]*,[^{}]*)\}", pattern.replace("**/", "*").removeprefix("./"), maxsplit=4)
    choices = (part.split(",")[:8] if index % 2 else [part] for index, part in enumerate(parts))
    with SharedTimeLimit():
        found: set[str] = set()
        for glob in map("".join, product(*choices)):
            found |= within_limit(pattern, partial(_glob_matches, names, glob))
        globbed = [name for name in names if name in found]
        if globbed or pattern.startswith("*"):
            return globbed
        require_valid_regex(pattern, "testPathPattern")
        regex = f"(?i){pattern}"
        return [name for name in names if search(regex, f"/{name}") or search(regex, name)]
