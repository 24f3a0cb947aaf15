"""Parses YAML 1.2 into plain JSON data, quickly and within limits."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import yaml_rs

from mcprig.core.errors import UsageError
from mcprig.core.limits import MEGABYTE

_MAX_ALIASED_NODES = 1_000_000
_MAX_ALIASED_BYTES = 256 * MEGABYTE
# The parser recurses on these, and would overflow its stack.
_TOO_DEEP = re.compile(r"- (?: *[-?:] ){200}|\? (?: *[-?:] ){200}")
_TOO_DEEP_INDENT = "\n" + " " * 1000
# The parser reads 1_000, 0b1 and -0x1 as numbers, and the core schema reads them as strings. A mark in the
# middle keeps them strings, and is taken out of every string afterwards.
_NOT_A_CORE_NUMBER = re.compile(r"(?<![\w\\&*])[-+.]*(?:\d[\d.]*(?=_)|0(?=[bBXO]))|(?<![\w\\])[-+]0(?=[xo])")
_MAY_NEED_MARK = re.compile(r"_(?<=\d_)|0[bBXOxo]")
# A number that might not be written back as it was typed: 1.10, 007, +1, 1e3, 0x1F.
_MAY_BE_RESPELT = re.compile(r"([\s\[{,:])([-+.0][\w.+-]+|[1-9]\d*+[.eE][\w+-]*)(?=[\s\]},:]|\Z)")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|0x[\da-fA-F]+|0o[0-7]+")
_MARK = "\U000f0f0f"
OPENING_QUOTES = "\u201c\u2018\u201e\u201a\xab\u201d\u2019"  # which a word processor types for " and '
_CURLY = OPENING_QUOTES + "\xbb"
# Inside [ ] or { }, a comma ends the text before its closing quote.
IN_CURLY_QUOTES = re.compile(rf"(?s)[{OPENING_QUOTES}](?:.+[{_CURLY}]|[^{_CURLY}]+)")
_NOT_FINITE = re.compile(rb"\.(?:inf|nan)\b|[\d.]e\+?\d{3,}\b|\d{309}", re.IGNORECASE)


def load_yaml(text: str, path: Path) -> Any:
    if _TOO_DEEP_INDENT in text or (
        ("- - " in text or "? " in text or "-  " in text) and _TOO_DEEP.search(text)
    ):
        raise UsageError("it is nested too deeply", str(path))
    is_marked = _MAY_NEED_MARK.search(text) is not None
    try:
        document = yaml_rs.loads(
            _NOT_A_CORE_NUMBER.sub(rf"\g<0>{_MARK}", text) if is_marked else text,
            parse_datetime=False,
            alias_limits=yaml_rs.AliasLimits(max_total_replayed_events=_alias_budget(text)),
        )
        encoded = msgspec.json.encode(document)  # also makes strings of keys such as 200
    except yaml_rs.YAMLDecodeError as error:
        raise _explain(str(error).replace(_MARK, ""), text, path) from None
    except ValueError:
        raise UsageError("it has too long a number. Put it in quotes.", str(path)) from None
    except (TypeError, RecursionError):
        raise UsageError(
            "a key is not text or a number (quote true, false and null), or it is nested too deeply",
            str(path),
        ) from None
    if isinstance(document, list) and (separators := list(re.finditer(r"^---", text, re.MULTILINE))):
        raise UsageError(
            "it holds more than one YAML document", str(path), text.count("\n", 0, separators[-1].start()) + 1
        )
    if b"null" in encoded and len(_NOT_FINITE.findall(text.encode())) and _has_infinity(document):
        line = text.encode().count(b"\n", 0, next(_NOT_FINITE.finditer(text.encode())).start()) + 1
        raise UsageError(
            "JSON has no .inf or .nan, and no number beyond 1e308. Put it in quotes.", str(path), line
        )
    return msgspec.json.decode(encoded.replace(_MARK.encode(), b""))


def load_yaml_as_typed(text: str, path: Path) -> Any:
    """As `load_yaml`, but a number whose spelling would be lost is text. None if there is no such number."""
    respelt = {word for _, word in _MAY_BE_RESPELT.findall(text) if _is_respelt(word)}
    if not respelt:
        return None
    marked = _MAY_BE_RESPELT.sub(lambda found: found[0] + _MARK * (found[2] in respelt), text)
    return load_yaml(marked, path)


def _is_respelt(word: str) -> bool:
    with suppress(msgspec.DecodeError):
        return msgspec.json.encode(msgspec.json.decode(word)).decode() != word
    return _NUMBER.fullmatch(word) is not None


def _has_infinity(value: Any) -> bool:
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value - value != 0 if isinstance(value, float) else any(map(_has_infinity, members))


def _alias_budget(text: str) -> int:
    """Each alias copies what it names, so the longest string decides how many copies fit in memory."""
    if "&" not in text or "*" not in text:
        return _MAX_ALIASED_NODES
    plain = yaml_rs.loads(
        text.replace("*", "x"), parse_datetime=False, duplicate_key_policy=yaml_rs.DuplicateKeyPolicy.LastWins
    )
    longest = max(
        map(len, re.findall(r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\"""", repr(plain))), default=1
    )
    return min(_MAX_ALIASED_NODES, _MAX_ALIASED_BYTES // longest)


def _explain(message: str, text: str, path: Path) -> UsageError:
    if message.startswith("duplicate mapping key"):
        from mcprig.specs.lines import duplicate_key_line

        key = message.partition(": ")[2]
        return UsageError(
            f"the key {key} is there twice. Remove or rename one.", str(path), duplicate_key_line(text)
        )
    if "alias" in message and "limit" in message:
        return UsageError("its aliases expand to too much data", str(path))
    line = re.search(r"at line (\d+)", message)
    reason = message.rpartition("\n")[2]
    hint = ""
    if line and "${" in message:
        hint = " Inside { } or [ ], quote a value that has ${…}, [ ] or a comma."
    if no_break_space := re.search(r"^(?: *| *-|[^\n:#]*:)\xa0", text, re.MULTILINE):
        number = text.count("\n", 0, no_break_space.start()) + 1
        hint += f" Line {number} has a no-break space, as from a web page. Type a plain one."
    return UsageError(f"it is not valid YAML: {reason}.{hint}", str(path), int(line[1]) if line else None)
