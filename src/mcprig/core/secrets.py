"""Telling which values are secrets, and keeping them out of everything that is shown or stored."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus, unquote
from weakref import WeakSet

from msgspec import Struct, structs

from mcprig.core.target import Server
from mcprig.core.text import ELLIPSIS

S = TypeVar("S", bound=Struct)

MASK = "[redacted]"
_SHORTEST = 8
_SHORTEST_PREFIX = 4

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r".*(key|token|secret|password|passwd|passphrase|credential|cookie|authorization)s?"
    r"|auth|bearer|jwt|pass|pat|pw|pwd|sig|signature"
)
# TOKEN_URL and KEY_FILE say where a secret is; they are none themselves.
_POINTER_WORDS = frozenset({"dir", "endpoint", "file", "path", "sock", "uri", "url", "mode", "type", "env"})
# A password may hold / or @ unescaped. Without one, the user's name is the credential.
_USERINFO = re.compile(r"://(?:[^/:@\s]*:(?!\d+/)(\S+)|([^/:@\s]+))@")
_PARAMETER = re.compile(r"[?&;]([\w.-]+)=([^&;#\s]+)")
_PLAIN_HEADER = re.compile(r"(?i)accept.*|content-type|user-agent|origin|mcp-.*")
_learned: dict[str, str] = {}
_redactors: "WeakSet[Redactor]" = WeakSet()


def is_secret_name(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    if name in ("PWD", "OLDPWD") or words[:1] in (["no"], ["disable"], ["skip"]):
        return False
    return any(map(_SECRET_WORD.fullmatch, words)) and words[-1] not in _POINTER_WORDS


def find_secrets(named: Iterable[tuple[str, str]], words: Sequence[str] = ()) -> dict[str, str]:
    """Each secret among headers or variables and the words of a command, with a name for it."""
    found: dict[str, str] = {}
    for name, value in (*named, *_options(words)):
        for secret in _secrets_in(name, value):
            if len(secret) >= _SHORTEST:
                found.setdefault(secret, name)
    return found


def literal_secrets(document: Any) -> dict[str, str]:
    """Those that a spec's settings spell out, and do not merely refer to."""
    found: dict[str, str] = {}
    pending: list[tuple[str, Any]] = [("", document)]
    for name, value in pending:
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, str):
            found |= find_secrets([(name, value)], value.split())
        elif isinstance(value, list):
            found |= find_secrets((), [each for each in value if isinstance(each, str)])
            pending += ((name, each) for each in value)
    return {
        secret: name for secret, name in found.items() if "${" not in secret and not secret.startswith("env:")
    }


class Private(str):
    """The name of a value that is not to be shown or kept, though a server may send it back."""


def private_values(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Of every header, whatever its name, but for the standard ones that say nothing of the caller."""
    return {
        value.strip(): Private(name)
        for name, value in headers
        if len(value.strip()) >= _SHORTEST and not _PLAIN_HEADER.fullmatch(name)
    }


def variable_for(secret: str, name: str, environment: Mapping[str, str]) -> str:
    """The variable to write in a secret's place: one that holds it already, or else one named after it."""
    held_by = (key for key, value in environment.items() if value == secret and key.isidentifier())
    return next(held_by, re.sub(r"\W+", "_", name).strip("_").upper())


def _options(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    for previous, word in zip(("", *words), words, strict=False):
        yield "a URL", word
        if previous.startswith("-") and "=" not in previous and not word.startswith("-"):
            yield previous, word
        if previous == "-c":  # a shell's script
            yield from _options(re.findall(r"""[^\s'";&|]+""", word))
            continue
        while pair := re.fullmatch(r"([\w.-]+)(?:=|: *)(.+)", word):  # --env=KEY=value holds two
            yield pair[1], (word := pair[2])


def _secrets_in(name: str, value: str) -> Iterator[str]:
    for password, user in _USERINFO.findall(value):
        yield from (password or user, unquote(password or user))
    for parameter, given in _PARAMETER.findall(value):
        if is_secret_name(parameter):
            yield from (given, unquote(given))
    if value.startswith("{"):  # headers or credentials, packed into one variable
        for key, member in re.findall(r'"([\w.-]+)"\s*:\s*"([^"\\]+)"', value):
            yield from _secrets_in(key, member)
    if not is_secret_name(name):
        return
    scheme, _, credential = value.partition(" ")
    has_scheme = scheme.lower() in ("bearer", "basic", "token") or "authorization" in name.lower()
    yield credential.strip() if has_scheme and credential else value
    if scheme.lower() == "basic":
        with suppress(ValueError):
            yield b64decode(credential).decode().partition(":")[2]
    if "cookie" in name.lower():
        yield from (pair.partition("=")[2].strip() for pair in value.split(";"))


def _spellings(secret: str) -> set[str]:
    forms = {secret}
    for _ in range(2):  # JSON inside a text block is escaped twice
        forms |= {json.dumps(form, ensure_ascii=only)[1:-1] for form in forms for only in (True, False)}
    raw = secret.encode(errors="replace")
    forms |= {quote(raw), quote(raw, safe=""), quote(raw, safe="!'()*"), quote_plus(raw)}
    forms.add(secret.replace("/", "\\/"))
    # A cursor or a blob is often the base64 of JSON or of a URL, so of an escaped form.
    encodings = {each for form in forms for each in _in_base64(form.encode(errors="replace"))}
    return forms | encodings | {form.replace("+", "-").replace("/", "_") for form in encodings}


def _in_base64(raw: bytes) -> Iterator[str]:
    yield b64encode(raw).decode()
    for shift in range(3):  # inside longer base64, only the characters that no neighbour touches
        whole = b64encode(bytes(shift) + raw).decode()
        yield whole[(shift * 8 + 5) // 6 : (shift + len(raw)) * 8 // 6]


class Redactor:
    """Finds and masks secrets: plain, JSON-escaped, URL-encoded or base64."""

    def __init__(self, secrets: Mapping[str, str]) -> None:
        self._names: dict[str, str] = {}
        self._secret_of: dict[str, str] = {}
        self._pattern: re.Pattern[str] | None = None
        self.add({**secrets, **_learned})
        _redactors.add(self)

    def add(self, secrets: Mapping[str, str]) -> None:
        if secrets.keys() <= self._names.keys():
            return
        self._names = self._names | dict(secrets)
        self._secret_of = self._secret_of | {
            form: secret for secret in secrets for form in _spellings(secret)
        }
        longest_first = sorted(self._secret_of, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first))) if self._names else None

    def __bool__(self) -> bool:
        return self._pattern is not None

    def found_in(self, text: str) -> dict[str, str]:
        """The secrets in `text`, with their names."""
        return {secret: self._names[secret] for form, secret in self._secret_of.items() if form in text}

    def text(self, text: str) -> str:
        if self._pattern is None:
            return text
        *clipped, rest = self._pattern.sub(MASK, text).split(ELLIPSIS)
        return ELLIPSIS.join([*map(self._without_clipped_secret, clipped), rest])

    def raw(self, raw: bytes) -> bytes:
        return self.text(raw.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def data(self, value: Any) -> Any:
        if self._pattern is None:
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return list(map(self.data, value))
        if isinstance(value, dict):
            return dict(zip(map(self.text, value), map(self.data, value.values()), strict=True))
        return MASK if type(value) is int and str(value) in self._names else value

    def _without_clipped_secret(self, text: str) -> str:
        """Clipping can cut a secret in two, and the first half is then no longer a match."""
        for form in self._secret_of:
            start = text.find(form[:_SHORTEST_PREFIX], max(0, len(text) - len(form)))
            while start >= 0:
                if form.startswith(text[start:]):
                    return text[:start] + MASK
                start = text.find(form[:_SHORTEST_PREFIX], start + 1)
        return text


def learn_secret(secret: str | None, name: str) -> None:
    """A secret that turns up in mid-run, such as a new token. Every redactor masks it from now on."""
    if secret and len(secret) >= _SHORTEST and secret not in _learned:
        _learned[secret] = name
        for redactor in list(_redactors):
            redactor.add({secret: name})


def redactor_for(servers: Iterable[Server]) -> Redactor:
    return Redactor({value: name for server in servers for value, name in server.secrets.items()})


def redacted(record: S, redactor: Redactor) -> S:
    """A copy of `record` with its text and its JSON redacted, in nested records too. Enums are kept."""

    def within(value: Any) -> Any:
        if isinstance(value, Struct):
            return redacted(value, redactor)
        if type(value) is list:
            return list(map(within, value))
        return redactor.data(value) if type(value) in (str, dict) else value

    return structs.replace(record, **{name: within(each) for name, each in structs.asdict(record).items()})
