"""Reads and encodes users' text files, whatever their encoding and line ends."""

import json
import os
import re
from contextlib import suppress
from io import StringIO
from pathlib import Path
from typing import Any

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, is_integer, load_json
from mcprig.core.limits import FILE_BYTES, MEGABYTE
from mcprig.core.results import FORMAT, newer_format

_LINE_END = re.compile(r"\r\n?|\n")
# The JSONC libraries are too slow or lose line numbers, and edits need the offsets of the comments.
_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
JSON_COMMENT = r"//.*|/\*(?s:.*?)(?:\*/|\Z)"
_COMMENT = re.compile(rf"({_STRING})|{JSON_COMMENT}")
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[]}}])")


def user_path(text: str) -> Path:
    """Expands ~ where it can."""
    if "\0" in text:
        raise UsageError(f"a path cannot hold a NUL character: {text!r}")
    return Path(os.path.expanduser(text))  # noqa: PTH111  # Path.expanduser raises for an unknown user


def matching_paths(pattern: str) -> list[Path]:
    """cmd and PowerShell leave wildcards to the program. Without a match, it names a missing file."""
    if os.path.lexists(pattern) or not re.search(r"[*?]", pattern):
        return [Path(pattern)]
    from glob import glob

    found = glob(pattern, recursive=True)  # noqa: PTH207  # Path.glob takes no absolute pattern
    return sorted(map(Path, found or [pattern]), key=Path.as_posix)


def is_path(value: str, folder: str | None, must_look_like_path: bool = False) -> bool:
    """Whether the value names a file or a folder here, or one to be made in a folder of the root.

    With `must_look_like_path`, a bare word is not a path just because a file has that name.
    """
    if not value or "://" in value or not value.isprintable():
        return False
    path = user_path(value)
    if re.search(r"[?=@;]|\s-", value) and not os.path.exists(Path(folder or "", path)):  # noqa: PTH110
        return False  # a command with its arguments, or a connection string
    if path.is_absolute():
        return len(path.parts) < 2 or os.path.isdir(Path(*path.parts[:2]))  # noqa: PTH112  # it never raises
    if not must_look_like_path and value.replace(os.sep, "/").startswith(("./", "../")):
        return True
    exists = os.path.exists(Path(folder or "", path))  # noqa: PTH110
    return exists and (not must_look_like_path or bool({"/", os.sep, "."} & set(value)))


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decoded(file.read(FILE_BYTES + 1), path)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read it: {getattr(error, 'strerror', error)}", str(path)) from error


def decoded(raw: bytes, path: Path) -> str:
    """Decodes UTF-8 with or without a BOM, or UTF-16 or UTF-32 with one. Line ends become LF."""
    if len(raw) > FILE_BYTES:
        raise UsageError(f"it is larger than {FILE_BYTES // MEGABYTE} MB", str(path))
    try:
        text = raw.decode(_encoding_of(raw)).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise UsageError("it is not valid UTF-8. Save it as UTF-8.", str(path), line) from error
    if "\0" in text:
        raise UsageError("it is binary, or UTF-16 with no byte order mark. Save it as UTF-8.", str(path))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def encoded_like(old: bytes, text: str) -> bytes:
    """Encodes `text` as `old` is. An old line keeps its line end, and a new one gets the commonest."""
    encoding = _encoding_of(old)
    before = old.decode(encoding)
    bom = "\ufeff" if before.startswith("\ufeff") else ""
    if "\r" not in before:
        return (bom + text).encode(encoding)
    *lines, _ = _LINE_END.split(before.removeprefix(bom))
    ends = _LINE_END.findall(before)
    *new_lines, rest = text.split("\n")
    new_ends = [max(("\r\n", "\n", "\r"), key=ends.count)] * len(new_lines)
    if len(set(ends)) > 1:
        from difflib import SequenceMatcher

        for start, new_start, size in SequenceMatcher(None, lines, new_lines).get_matching_blocks():
            new_ends[new_start : new_start + size] = ends[start : start + size]
    return (bom + "".join(map(str.__add__, new_lines, new_ends)) + rest).encode(encoding)


def _encoding_of(raw: bytes) -> str:
    """The name includes the byte order, so that a file is written back as it was. No BOM means UTF-8."""
    if (encoding := json.detect_encoding(raw)) in ("utf-16", "utf-32"):
        return encoding + ("-le" if raw[0] == 0xFF else "-be")
    return "utf-8"


def read_toml(path: Path) -> JsonObject:
    import tomllib  # few commands need it

    try:
        return tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:  # too long a number is no TOMLDecodeError
        line = re.search(r"at line (\d+)", str(error))
        raise UsageError(
            f"it is not valid TOML: {error}", str(path), int(line[1]) if line else None
        ) from error


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, path: Path) -> Any:
    """Allows comments and trailing commas."""
    text = _strip(_TRAILING_COMMA, _strip(_COMMENT, text.removeprefix("\ufeff")))
    try:
        return load_json(text)
    except json.JSONDecodeError as error:
        raise UsageError(f"it is not valid JSON: {error.msg}", str(path), error.lineno) from error
    except (RecursionError, ValueError) as error:
        raise UsageError("its JSON is nested too deeply, or has too long a number", str(path)) from error


def _strip(pattern: re.Pattern[str], text: str) -> str:
    """Removes the matches outside strings. Every line keeps its number."""
    return pattern.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)


def without_json_comments(text: str) -> str:
    """Removes comments only if the result is JSON. In YAML, `//` is part of a key or of a URL."""
    if not re.match(r"\s*[{/]", text) or ("//" not in text and "/*" not in text):
        return text
    plain = _strip(_COMMENT, text)
    with suppress(ValueError, RecursionError):
        if plain != text and json.loads(_strip(_TRAILING_COMMA, plain)):
            return plain
    return text


def blank_json_comments(text: str) -> str:
    """As `without_json_comments`, but every character keeps its offset."""
    if without_json_comments(text) == text:
        return text
    return _COMMENT.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)


def require_supported_format(document: JsonObject, path: Path) -> None:
    if is_integer(version := document.get("format")) and document["format"] > FORMAT:
        raise newer_format(version, path)


def read_env_file(path: Path) -> dict[str, str]:
    """Reads NAME=value lines, with dotenv's quotes, comments and `export`. Nothing is expanded."""
    from dotenv.parser import parse_stream

    variables = {}
    for binding in parse_stream(StringIO(read_text(path))):
        if binding.error or (binding.key and binding.value is None):
            source = binding.original.string
            blank_lines = source[: len(source) - len(source.lstrip())].count("\n")
            raise UsageError("expected NAME=value", str(path), binding.original.line + blank_lines)
        if binding.key and binding.value is not None:
            variables[binding.key] = binding.value
    return variables
