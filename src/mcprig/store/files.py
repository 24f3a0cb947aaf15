"""Writes one of mcprig's own files atomically. A user's files are written by `user_files`."""

import os
from pathlib import Path

from mcprig.system.files import patiently, remove


def write_atomically(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.urandom(4).hex()}.tmp")
    try:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)
        patiently(lambda: temporary.replace(path))
    finally:
        remove(temporary)
