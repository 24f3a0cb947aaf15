"""Keeping secrets out of everything that is shown or stored."""

from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any, TypeVar
from weakref import WeakSet

from msgspec import Struct, structs

from mcprig.core.credentials import MIN_DISTINCTIVE_LENGTH, ReadableValueName, is_worth_masking, merged
from mcprig.core.finding import Finding, Occurrence
from mcprig.core.spellings import SecretFinder, Span, reads_as_words
from mcprig.core.target import Server

S = TypeVar("S", bound=Struct)

MASK = "[redacted]"
_MIN_MASKED_LENGTH = 3
_MIN_LENGTH_INSIDE_WORDS = 6
_SERVER_TEXT_FIELDS = ("message", "diff", "request", "upstream", "frame", "stderr")  # of a finding

_learned: dict[str, str] = {}
_redactors: "WeakSet[Redactor]" = WeakSet()


@lru_cache(maxsize=1024)
def _finder_for(secret: str, is_readable: bool) -> SecretFinder:
    is_wordlike = reads_as_words(secret) and (is_readable or len(secret) < MIN_DISTINCTIVE_LENGTH)
    return SecretFinder(secret, as_a_word=is_wordlike or len(secret) < _MIN_LENGTH_INSIDE_WORDS)


class Redactor:
    """Finds and masks secrets, in whatever form a server gives them."""

    def __init__(self, secrets: Mapping[str, str], *, masks_readable: bool = False) -> None:
        self._masks_readable = masks_readable
        self.placeholders: dict[str, str] = {}  # for the secrets that must stay distinct
        self._names: dict[str, str] = {}
        self._finders: dict[str, SecretFinder] = {}
        self.add(merged(secrets, _learned))
        _redactors.add(self)

    @cached_property
    def for_reports(self) -> "Redactor":
        """A redactor for stored or shared text. It also masks readable values, such as a region."""
        return Redactor(self._names, masks_readable=True)

    def add(self, secrets: Mapping[str, str]) -> None:
        self._names = merged(self._names, secrets)
        self._finders = {
            secret: _finder_for(secret, isinstance(name, ReadableValueName))
            for secret, name in self._names.items()
            if (self._masks_readable or not isinstance(name, ReadableValueName))
            and len(secret.strip()) >= _MIN_MASKED_LENGTH
            and is_worth_masking(secret)
        }
        self._clues = tuple(set[str]().union(*(each.clues for each in self._finders.values())))
        if "for_reports" in vars(self):
            self.for_reports.add(secrets)

    def __bool__(self) -> bool:
        return bool(self._finders)

    def found_in(self, text: str) -> dict[str, str]:
        """The secrets that are whole in `text`, with their names."""
        if not (self._clues and self._may_hold_a_secret(text)):
            return {}
        return {
            secret: self._names[secret]
            for secret, finder in self._finders.items()
            if any(finder.whole_in(text))
        }

    def spans_in(self, text: str) -> list[Span]:
        """Where secrets or parts of them are in `text`, in order. Spans may overlap."""
        return sorted(
            span for each in self._finders.values() for span in (*each.whole_in(text), *each.parts_in(text))
        )

    def text(self, text: str) -> str:
        if not (self._clues and self._may_hold_a_secret(text)):
            return text
        pieces: list[str] = []
        began = done = 0
        for start, end in self.spans_in(text):
            if start >= done:
                pieces += (text[done:start], MASK)
                began = start
            done = max(done, end)
            pieces[-1] = self.placeholders.get(text[began:done], MASK)
        return "".join((*pieces, text[done:]))

    def _may_hold_a_secret(self, text: str) -> bool:
        """A check that is several times faster than a search, and rules out most texts."""
        return any(map(text.__contains__, self._clues))

    def raw(self, raw: bytes) -> bytes:
        return self.text(raw.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def data(self, value: Any) -> Any:
        if not self._finders:
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return list(map(self.data, value))
        if isinstance(value, dict):
            return dict(zip(map(self.text, value), map(self.data, value.values()), strict=True))
        return MASK if type(value) is int and str(value) in self._finders else value


def learn_secret(secret: str | None, name: str) -> None:
    """Makes every redactor mask a secret that appears during the run, such as a new token."""
    if secret and len(secret) >= MIN_DISTINCTIVE_LENGTH and secret not in _learned:
        _learned[secret] = name
        for redactor in list(_redactors):
            redactor.add({secret: name})


def redactor_for(servers: Iterable[Server]) -> Redactor:
    return Redactor(merged(*(server.secrets for server in servers)))


def redacted(record: S, redactor: Redactor) -> S:
    """A copy of `record` with its text and its JSON redacted, in nested records too. Enums are kept."""

    def redact(value: Any) -> Any:
        if isinstance(value, Struct):
            return redacted(value, redactor)
        if type(value) is list:
            return list(map(redact, value))
        return redactor.data(value) if type(value) in (str, dict) else value

    return structs.replace(record, **{name: redact(each) for name, each in structs.asdict(record).items()})


def redacted_finding(finding: Finding, redactor: Redactor) -> Finding:
    """Readable values stay in the fields that identify a finding, which `--ignore` and baselines match."""
    quoted = {field: redactor.for_reports.data(getattr(finding, field)) for field in _SERVER_TEXT_FIELDS}
    also = [Occurrence(each.subject, redactor.for_reports.text(each.message)) for each in finding.also]
    return redacted(structs.replace(finding, also=also, **quoted), redactor)
