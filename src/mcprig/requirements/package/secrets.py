"""Finds the files of an archive that hold secrets."""

import posixpath
import re
from collections.abc import Iterator

from mcprig.core.credentials import find_secrets
from mcprig.rules.texts.keys import keys_in

_ENV_FILE = re.compile(r"(?i)\.env(?:\..*)?|\.dev\.vars")
_LOGIN_FILE = re.compile(r"\.(?:npm|pypi|net)rc|\.mcpregistry_\w+_token")
_EXAMPLE = re.compile(r"(?i)example|sample|template|\.dist$|default|schema|\.test|\.[cm]?[jt]s$")
TEST_FILE = re.compile(
    r"(?:^|/)_*(?:tests?|e2e|fixtures?|testdata|mocks?)_*/|(?:^|/)test_|[._](?:test|spec)\."
)
_ASSIGNMENT = re.compile(r"(?m)^(?:export )?[^#\n=]*?([\w.-]+) *= *(\S+)")


def secrets_in(files: dict[str, bytes]) -> Iterator[tuple[str, int | None, str]]:
    """Each file, the line of its first key, and words for what it is. Never the key itself."""
    for name, content in files.items():
        if b"\0" in content[:1024] or TEST_FILE.search(name):
            continue
        text, base = content.decode(errors="replace"), posixpath.basename(name)
        if keys := keys_in(text, is_example=True):
            key, kind = next(iter(keys.items()))
            yield name, text.count("\n", 0, text.find(key)) + 1, kind
        elif _ENV_FILE.fullmatch(base) and not _EXAMPLE.search(base) and _ASSIGNMENT.search(text):
            yield name, None, "a file of variables"
        elif _LOGIN_FILE.fullmatch(base) and _has_login(text, base):
            yield name, None, "a file of logins"


def _has_login(text: str, name: str) -> bool:
    literal = [pair for pair in _ASSIGNMENT.findall(text) if "${" not in pair[1]]
    return bool(find_secrets(literal)) if name in (".npmrc", ".pypirc") else bool(text.strip())
