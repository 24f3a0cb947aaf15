"""Keeping secrets out of everything that is shown or stored."""

from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any, TypeVar
from weakref import WeakSet

from msgspec import Struct, structs

from mcprig.core.credentials import UNMISTAKABLE, ReadableValueName, is_worth_masking, merged
from mcprig.core.finding import Finding, Occurrence
from mcprig.core.spellings import SecretFinder, Span, reads_as_words
from mcprig.core.target import Server

S = TypeVar("S", bound=Struct)

MASK = "[redacted]"
_SHORTEST_MASKED = 3
_SHORTEST_INSIDE_WORDS = 6
_QUOTING = ("message", "diff", "request", "frame", "stderr")  # the fields of a finding with a server's text

_learned: dict[str, str] = {}
_redactors: "WeakSet[Redactor]" = WeakSet()


@lru_cache(maxsize=1024)
def _spellings(secret: str, is_readable: bool) -> SecretFinder:
    is_wordlike = reads_as_words(secret) and (is_readable or len(secret) < UNMISTAKABLE)
    return SecretFinder(secret, as_a_word=is_wordlike or len(secret) < _SHORTEST_INSIDE_WORDS)


class Redactor:
    """Finds and masks secrets, in whatever form a server gives them."""

    def __init__(self, secrets: Mapping[str, str], *, masks_readable: bool = False) -> None:
        self._masks_readable = masks_readable
        self._names: dict[str, str] = {}
        self._masked: dict[str, SecretFinder] = {}
        self.add(merged(secrets, _learned))
        _redactors.add(self)

    @cached_property
    def for_reports(self) -> "Redactor":
        """For what is kept or passed round. It also masks the values that results need, such as a region."""
        return Redactor(self._names, masks_readable=True)

    def add(self, secrets: Mapping[str, str]) -> None:
        self._names = merged(self._names, secrets)
        self._masked = {
            secret: _spellings(secret, isinstance(name, ReadableValueName))
            for secret, name in self._names.items()
            if (self._masks_readable or not isinstance(name, ReadableValueName))
            and len(secret.strip()) >= _SHORTEST_MASKED
            and is_worth_masking(secret)
        }
        self._clues = tuple(set[str]().union(*(each.clues for each in self._masked.values())))
        if "for_reports" in vars(self):
            self.for_reports.add(secrets)

    def __bool__(self) -> bool:
        return bool(self._masked)

    def found_in(self, text: str) -> dict[str, str]:
        """The secrets that are whole in `text`, with their names."""
        if not self._has_a_clue(text):
            return {}
        return {
            secret: self._names[secret]
            for secret, spellings in self._masked.items()
            if any(spellings.whole_in(text))
        }

    def spans_in(self, text: str) -> list[Span]:
        """In order. They may overlap."""
        return sorted(
            span for each in self._masked.values() for span in (*each.whole_in(text), *each.parts_in(text))
        )

    def text(self, text: str) -> str:
        if not self._has_a_clue(text):
            return text
        pieces: list[str] = []
        done = 0
        for start, end in self.spans_in(text):
            if start >= done:
                pieces += (text[done:start], MASK)
            done = max(done, end)
        return "".join((*pieces, text[done:]))

    def _has_a_clue(self, text: str) -> bool:
        """Most texts have none, and this is several times as quick as a search."""
        return any(map(text.__contains__, self._clues))

    def raw(self, raw: bytes) -> bytes:
        return self.text(raw.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def data(self, value: Any) -> Any:
        if not self._masked:
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return list(map(self.data, value))
        if isinstance(value, dict):
            return dict(zip(map(self.text, value), map(self.data, value.values()), strict=True))
        return MASK if type(value) is int and str(value) in self._masked else value


def learn_secret(secret: str | None, name: str) -> None:
    """A secret that turns up in mid-run, such as a new token. Every redactor masks it from now on."""
    if secret and len(secret) >= UNMISTAKABLE and secret not in _learned:
        _learned[secret] = name
        for redactor in list(_redactors):
            redactor.add({secret: name})


def redactor_for(servers: Iterable[Server]) -> Redactor:
    return Redactor(merged(*(server.secrets for server in servers)))


def redacted(record: S, redactor: Redactor) -> S:
    """A copy of `record` with its text and its JSON redacted, in nested records too. Enums are kept."""

    def within(value: Any) -> Any:
        if isinstance(value, Struct):
            return redacted(value, redactor)
        if type(value) is list:
            return list(map(within, value))
        return redactor.data(value) if type(value) in (str, dict) else value

    return structs.replace(record, **{name: within(each) for name, each in structs.asdict(record).items()})


def redacted_finding(finding: Finding, redactor: Redactor) -> Finding:
    """A readable value stays in what names the finding, which `--ignore` and baselines go by."""
    quoted = {field: redactor.for_reports.data(getattr(finding, field)) for field in _QUOTING}
    also = [Occurrence(each.subject, redactor.for_reports.text(each.message)) for each in finding.also]
    return redacted(structs.replace(finding, also=also, **quoted), redactor)
