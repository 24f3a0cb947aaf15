"""Finding a value in a server's text: escaped, encoded, wrapped over lines, or in part."""

import json
import re
from base64 import b64encode
from collections.abc import Iterator
from functools import cached_property
from urllib.parse import quote, quote_plus

from mcprig.core.text import ELLIPSIS

Span = tuple[int, int]

_MIN_CLIPPED_LENGTH = 4
_MIN_PART_LENGTH = 8
_CERTAIN_LENGTH = 12  # a part this long is no accident, even inside a longer word
_MAX_WRAPPED_LENGTH = 200  # a longer value is found by its parts, since its pattern would be slow to compile
_SAMPLE, _SAMPLE_STEP = 6, 3

_RUN = re.compile(r"[A-Za-z0-9]+")
_WORD = re.compile(r"\d*(?:[A-Z]+|[A-Z]?[a-z]+(?:[A-Z][a-z]{2,})*|[A-Z][a-z]{3,}[A-Z]{2,4})?\d*")
# A row of consonants, a very long word, or the sign that people add to a word to make it a password.
_LOOKS_RANDOM = re.compile(r"(?i)[b-df-hj-np-tv-xz]{6}|[a-z0-9]{21}|\d[!#$*^]|[!#$*^]\w*\d")
_TOKEN = re.compile(r"[A-Za-z0-9+/=_.~-]{12,}")
_LINE_BREAK = re.compile(r"[\r\n]|\\+[rn]")
_PEM_BOUNDARY = re.compile(r"-----[A-Z0-9 ]+-----")
_WRAP = r"(?:\s|\\++[nrt])*"
_SPACE = r"(?:[\s+]|\\++[nrt]|%(?:20|0[9aAdD])|&#(?:10|13|32|x0?[aAdD]);|<br ?/?>)*"
# An escape or a colour code ends in a letter or a digit, and is no part of the next word.
_WORD_START = (
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})|(?<=\\u[0-9A-Fa-f]{4})|(?<=[\[;]\dm)|(?<=\d\dm))"
)
_WORD_END = r"(?![A-Za-z0-9])"


def reads_as_words(value: str) -> bool:
    """True for `eu-central-1` and `http://localhost:8080`, and false for a random key."""
    return not _LOOKS_RANDOM.search(value) and all(map(_WORD.fullmatch, _RUN.findall(value)))


class SecretFinder:
    def __init__(self, value: str, *, as_a_word: bool, is_one_line: bool = False) -> None:
        """With `as_a_word`, the value is not looked for inside longer words, nor in base64."""
        self._value = value = value.strip()
        self._as_a_word = as_a_word
        self._escaped = _escaped_forms(value)
        self._encoded = set() if as_a_word or is_one_line else _encoded_forms(self._escaped)
        longest = max(_RUN.findall(value), key=len, default="")
        # One of these survives any escaping and one line break, so most texts need no pattern.
        self._hints = (
            {longest} if len(longest) < 4 else {longest[: len(longest) // 2], longest[len(longest) // 2 :]}
        )
        self._lines = [] if is_one_line else list(_lines_of(value))
        tokens = [] if as_a_word or is_one_line else _TOKEN.findall(value)
        if tokens == [value] and len(value) <= _MAX_WRAPPED_LENGTH:  # base64 is often wrapped too
            tokens += _in_base64(value.encode())
        self._samples = [
            (token[at : at + _SAMPLE], token, at)
            for token in tokens
            if len(token) >= _CERTAIN_LENGTH
            for at in {*range(0, len(token) - _SAMPLE, _SAMPLE_STEP), len(token) - _SAMPLE}
        ]
        self._is_one_token = tokens[:1] == [value]

    @cached_property
    def clues(self) -> set[str]:
        """Substrings, one of which is in every text that holds the value or a part of it."""
        samples = {sample for sample, _, _ in self._samples}
        encoded = {form for form in self._encoded if not any(sample in form for sample in samples)}
        return {ELLIPSIS, *self._hints, *samples, *encoded}.union(*(line.clues for line in self._lines))

    def whole_in(self, text: str) -> Iterator[Span]:
        if any(hint in text for hint in self._hints):
            yield from (found.span() for found in self._pattern.finditer(text))
        for form in self._encoded:
            if form in text:
                yield from ((at, at + len(form)) for at in _offsets_of(form, text))

    def parts_in(self, text: str) -> Iterator[Span]:
        for line in self._lines:
            yield from line.whole_in(text)
        for sample, token, offset in self._samples:
            if sample in text:
                shared = (_common_span(text, at, token, offset) for at in _offsets_of(sample, text))
                yield from (span for span in shared if self._is_real_match(text, *span))
        if ELLIPSIS in text:
            for end in _offsets_of(ELLIPSIS, text):
                forms = self._escaped | self._encoded
                yield from filter(None, (_clipped_span(text, end, form) for form in forms))

    def _is_real_match(self, text: str, start: int, end: int) -> bool:
        part = text[start:end]
        if self._is_one_token and any(len(run) >= _CERTAIN_LENGTH for run in _RUN.findall(part)):
            return True
        is_alone = not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum())
        min_length = _MIN_PART_LENGTH if is_alone else _CERTAIN_LENGTH
        return len(part) >= min_length and not reads_as_words(part)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        between = _WRAP if _MIN_PART_LENGTH <= len(self._value) <= _MAX_WRAPPED_LENGTH else ""
        pieces = re.findall(r"(?s)(\s+)|(\\+[rn])|(\\+)|(.)", self._value)
        pattern, follows_a_character = "", False
        for space, written_break, backslashes, character in pieces:
            if space:
                pattern += _SPACE
            elif written_break:  # a server may have turned it into a real line break
                pattern += rf"(?:\\++|(?:%5[cC])++|(?=\s)){written_break[-1]}?+\s*+"
            elif backslashes:
                pattern += r"(?:\\++|(?:%5[cC])++)"
            else:
                pattern += (between if follows_a_character else "") + _any_escape_of(character)
            follows_a_character = bool(character)
        return re.compile(f"{_WORD_START}{pattern}{_WORD_END}" if self._as_a_word else pattern)


def _lines_of(value: str) -> Iterator[SecretFinder]:
    """A log may put each line of a key in its own record. Lines of JSON are not secret on their own."""
    lines = [line.strip() for line in _LINE_BREAK.split(value)]
    if len(lines) > 1 and not value.startswith(("{", "[")):
        for line in lines:
            if len(line) >= _MIN_CLIPPED_LENGTH and not _PEM_BOUNDARY.fullmatch(line):
                yield SecretFinder(line, as_a_word=len(line) < _MIN_PART_LENGTH, is_one_line=True)


def _any_escape_of(character: str) -> str:
    """A pattern for the character as JSON, a literal, a URL, HTML or a shell escapes it, at any depth."""
    from html.entities import codepoint2name

    if _RUN.fullmatch(character):
        return character
    code, raw = ord(character), character.encode(errors="replace")
    units = character.encode("utf-16-be", errors="replace").hex(" ", 2).split()
    escapes = [
        "".join(rf"\\*+u{unit}" for unit in units),
        "".join(rf"\\*+x{byte:02x}" for byte in raw),
        rf"\\*+x{code:02x}" if 0x80 <= code <= 0xFF else rf"\\*+U{code:08x}",
        "".join(f"%(?:25)?{byte:02x}" for byte in raw),
        f"&#(?:0*{code}|x0*{code:x});",
    ]
    if code in codepoint2name:
        escapes.append(f"&{codepoint2name[code]};")
    if character == "'":
        escapes += ["&apos;", r"""'\\*+"'\\*+"'""", r"'\\++''"]
    return rf"(?:(?i:{'|'.join(escapes)})|\\*+{re.escape(character)})"


def _escaped_forms(value: str) -> set[str]:
    forms = {value}
    for _ in range(2):  # JSON inside a text block is escaped twice
        forms |= {json.dumps(form, ensure_ascii=only)[1:-1] for form in forms for only in (True, False)}
    raw = value.encode(errors="replace")
    forms |= {quote(raw), quote(raw, safe=""), quote(raw, safe="!'()*"), quote_plus(raw)}
    return forms | {value.replace("/", "\\/")}


def _encoded_forms(escaped: set[str]) -> set[str]:
    """Base64 and hex of each escaped form, since a cursor or a blob often encodes JSON or a URL."""
    raws = [form.encode(errors="replace") for form in escaped]
    forms = {each for raw in raws for each in _in_base64(raw)}
    return forms | {form.replace("+", "-").replace("/", "_") for form in forms} | {raw.hex() for raw in raws}


def _in_base64(raw: bytes) -> Iterator[str]:
    yield b64encode(raw).decode()
    for shift in range(3):  # inside longer base64, only the characters that no neighbour touches
        whole = b64encode(bytes(shift) + raw).decode()
        yield whole[(shift * 8 + 5) // 6 : (shift + len(raw)) * 8 // 6]


def _offsets_of(part: str, text: str) -> Iterator[int]:
    at = text.find(part)
    while at >= 0:
        yield at
        at = text.find(part, at + len(part))


def _common_span(text: str, at: int, token: str, offset: int) -> Span:
    """The longest span around a sample in which the text and the token agree."""
    start, end, shift = at, at + _SAMPLE, offset - at
    while start > 0 and start + shift > 0 and text[start - 1] == token[start - 1 + shift]:
        start -= 1
    while end < len(text) and end + shift < len(token) and text[end] == token[end + shift]:
        end += 1
    return start, end


def _clipped_span(text: str, end: int, form: str) -> Span | None:
    """Our own clipping can cut a value in two, and leave its start before an ellipsis."""
    start = text.find(form[:_MIN_CLIPPED_LENGTH], max(0, end - len(form)), end)
    while start >= 0 and not form.startswith(text[start:end]):
        start = text.find(form[:_MIN_CLIPPED_LENGTH], start + 1, end)
    return (start, end) if start >= 0 else None
