"""`--json`: one document on stdout."""

import json
from typing import BinaryIO

from mcprig.core.jsonvalue import pretty
from mcprig.core.results import Document
from mcprig.core.text import UNPRINTABLE


def write_json(document: Document | dict[str, object], stream: BinaryIO) -> None:
    """Writes UTF-8, with JSON escapes for characters that could control a terminal."""
    text = UNPRINTABLE.sub(
        lambda found: json.dumps(found[0])[1:-1].replace("\x7f", "\\u007f"), pretty(document)
    )
    stream.write(text.encode() + b"\n")
    stream.flush()
