"""Reads and writes the cassettes of a spec."""

import binascii
import re
from pathlib import Path

import msgspec

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import as_object, pretty
from mcprig.specs.files import parse_json, read_text, require_supported_format
from mcprig.specs.source import SpecSource
from mcprig.store.named_files import named_file
from mcprig.store.user_files import overwrite_file
from mcprig.upstream.cassettes import Cassette
from mcprig.wire.headers import TOKEN

_START_UP = "_start-up.json"  # no test's file has a name like it


def cassette_path(folder: str, test: str | None) -> Path:
    return Path(folder, _START_UP) if test is None else named_file(folder, test, ".json")


def read_cassette(path: Path) -> Cassette | None:
    if not path.exists():
        return None
    document = parse_json(text := read_text(path), path)
    require_supported_format(as_object(document), path)
    try:
        cassette = msgspec.convert(document, Cassette)
    except msgspec.ValidationError:
        cassette = SpecSource(path, "a cassette", text).convert(document, Cassette)  # which finds the line
    for index, recording in enumerate(cassette.requests):
        problem = None
        if not re.fullmatch(r"[A-Z]+ https?://\S+", recording.request):
            problem = "request", "a recording's `request` is a method and a whole URL"
        elif not all(
            TOKEN.fullmatch(name) and "\r" not in value for name, value in recording.reply.headers.items()
        ):
            problem = "reply", "a header has a character that HTTP forbids"
        try:
            binascii.a2b_base64(recording.reply.base64 or "", strict_mode=True)
        except ValueError:
            problem = "reply", "`base64` is not valid"
        if problem:
            raise SpecSource(path, "a cassette", text).error(problem[1], ("requests", index, problem[0]))
    return cassette


def readable_cassette(path: Path) -> Cassette | None:
    """For a recording, which must be able to replace a broken one."""
    try:
        return read_cassette(path)
    except UsageError:
        return None


def write_cassette(path: Path, cassette: Cassette) -> None:
    overwrite_file(path, pretty(cassette) + "\n")
