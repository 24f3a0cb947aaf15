"""Shows a spec's text without its secrets, and puts them back into the text that comes back edited."""

import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from mcprig.core.credentials import KNOWN_KEY_FORMAT, literal_secrets, merged
from mcprig.core.errors import UsageError
from mcprig.core.secrets import MASK, Redactor
from mcprig.core.text import UNPRINTABLE
from mcprig.specs.source import SpecSource

_MASK = re.compile(r"\[(?:redacted|U\+[0-9A-F]+) [0-9a-f]{4}\]")
_ANY_MASK = MASK.removesuffix("]")
_WORD = re.compile(r"""[^\s,"'\[\]]+""")  # of a command, which may be a list
# A value is read only so far, since in a long line each pair would else go to the line's end.
_PAIR = re.compile(
    r"""(?=(?<![\w.-])([\w.-]++)["']?[ \t]*[:=][ \t]*"""
    r"""("(?:[^"\\\n]|\\.)*+|'(?:[^'\n]|'')*+|"""
    r"""[^\s{\[](?:(?!,["'])\S){0,4000}+(?:[ \t]++(?:(?!,["'])\S){1,4000}+){0,8}+))"""
)
# A key whose value is on the lines below it, unless those are a mapping or a list.
_VALUE_BELOW = re.compile(
    r"""^([ \t]*+)(?:- )?["']?([\w.-]++)["']?:[ \t]*+(?:[|>][-+\d]*+)?[ \t]*+(?:#.*)?\n"""
    r"""((?:\1[ \t]++(?!- |#|\S*:\s)\S.*\n?|[ \t]*+\n)++)""",
    re.MULTILINE,
)
_PRIVATE_BLOCK = re.compile(
    r"""\b(?:env|headers)["']?[ \t]*:\s*\{((?:\$\{[^}]*\}|[^}])*)"""
    r"|^([ \t#]*)(?:env|headers):.*\n((?:\2[ \t].*\n?|[ \t]*(?:#.*)?\n)*)",
    re.MULTILINE,
)


@lru_cache(maxsize=16)
def secrets_in(text: str) -> dict[str, str]:
    """The secrets in a spec's text. Its lines are searched too, for comments and for text that is no YAML."""
    found = [dict.fromkeys(KNOWN_KEY_FORMAT.findall(text), "a key"), literal_secrets(list(_pairs_in(text)))]
    words = [word for word in _WORD.findall(text) if word != "-"]
    options = [[flag, word] for flag, word in dict.fromkeys(pairwise(words)) if flag.startswith("-")]
    found.append(literal_secrets([*options, *([word] for word in dict.fromkeys(words))]))
    for flow, _, block in _PRIVATE_BLOCK.findall(text):
        found.append(literal_secrets([{"env": pair} for pair in _pairs_in(flow or block)]))
    with suppress(UsageError):
        found.append(literal_secrets(SpecSource(Path(), text=text).document))
    return merged(*found)


def _pairs_in(text: str) -> Iterator[dict[str, Any]]:
    for name, rest in dict.fromkeys(_PAIR.findall(text)):
        value = rest[1:] if rest[0] in "\"'" else re.split(r"\s#|,\s|[}\]]\W*$", rest)[0].strip()
        yield {name: value}
    for _, name, lines in _VALUE_BELOW.findall(text):
        yield from ({name: line.strip().strip("\"'")} for line in lines.split("\n"))


class Masks:
    """The masks of one file. Each has a random id, which says nothing of its secret and can be moved."""

    def __init__(self, known: Redactor) -> None:
        self._known = known
        self._own = Redactor({})
        self._by_text: dict[str, str] = {}

    def learn(self, text: str) -> None:
        self._own.add(secrets_in(text))

    def redact(self, message: str) -> str:
        """For a text that never comes back."""
        return self._own.text(message)

    def hide(self, text: str) -> str:
        """Also masks the characters that a page cannot show."""
        spans: list[tuple[int, int]] = []
        for start, end in sorted((*self._own.spans_in(text), *self._known.spans_in(text))):
            if spans and start < spans[-1][1]:
                spans[-1] = spans[-1][0], max(end, spans[-1][1])
            else:
                spans.append((start, end))
        pieces: list[str] = []
        done = 0
        for start, end in spans:
            # A mask for each line of a secret keeps the numbers of the lines below it.
            lines = re.sub(r"\S.*", lambda line: self._mask(line[0], "redacted"), text[start:end])
            pieces += text[done:start], lines
            done = end
        shown = "".join((*pieces, text[done:]))
        return UNPRINTABLE.sub(lambda found: self._mask(found[0], f"U+{ord(found[0]):04X}"), shown)

    def restore(self, text: str, original: str) -> str:
        """Refuses a mask that stands for nothing, unless the `original` text has it too."""
        texts = {mask: each for each, mask in self._by_text.items()}
        restored = _MASK.sub(lambda found: texts.get(found[0], found[0]), text)
        if restored.count(_ANY_MASK) > original.count(_ANY_MASK):
            lines = enumerate(restored.split("\n"), 1)
            at = next((number for number, line in lines if _ANY_MASK in line and line not in original), 1)
            place = f"line {at} has" if "\n" in text else "a field has"
            raise UsageError(
                f"{place} a mask that stands for no secret of this file, so nothing was saved. "
                "Undo the change to it, or write ${env:NAME} in its place."
            )
        return restored

    def _mask(self, text: str, label: str) -> str:
        while text not in self._by_text:
            if (mask := f"[{label} {secrets.token_hex(2)}]") not in self._by_text.values():
                self._by_text[text] = mask
        return self._by_text[text]
