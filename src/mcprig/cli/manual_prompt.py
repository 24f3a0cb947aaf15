"""Prompts the user at the terminal, who runs a trial in a client of their own."""

import asyncio
import os
import sys
import threading
from contextlib import suppress

from mcprig.core.command_text import split_command
from mcprig.core.limits import MEGABYTE
from mcprig.core.transcript import Screenshot
from mcprig.report.console import Console
from mcprig.specs.files import user_path

_MAX_SCREENSHOT_MB = 5
_MIME_TYPES = {
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"RIFF": "image/webp",
    b"GIF8": "image/gif",
}


class TerminalOperator:
    def __init__(self) -> None:
        self._console = Console(sys.stderr)
        self._lines: asyncio.Queue[str | None] | None = None
        self._shown_urls: dict[str, str] = {}

    async def answer(
        self, prompt: str, urls: dict[str, str], is_first: bool, preparations: list[str]
    ) -> tuple[str, Screenshot | None]:
        console = self._console
        console.line()
        if urls != self._shown_urls:
            for name, url in urls.items():
                console.line(f"Add the server {name} to your client, as a URL or as a command:")
                console.line("  ", (url, "cyan"))
                console.line("  ", (f"mcprig record --no-spec {url}", "cyan"))
        self._shown_urls = urls
        for preparation in preparations:
            console.text(preparation, 0, "yellow")
        console.line(f"Send this in {'a new' if is_first else 'the same'} conversation:")
        console.text(prompt, 2, "bold")
        lines = []
        line = await self._read("Paste its answer, and end it with a line of one dot.")
        while line is not None and line.strip() != ".":
            lines.append(line)
            line = await self._read()
        return "\n".join(lines), await self._screenshot()

    async def _screenshot(self) -> Screenshot | None:
        while given := (await self._read("A screenshot's path, or Enter for none:") or "").strip():
            with suppress(ValueError):  # a terminal quotes a file that is dropped on it
                given = given if user_path(given).exists() else " ".join(split_command(given))
            with suppress(OSError, ValueError), user_path(given).open("rb") as file:
                data = file.read(_MAX_SCREENSHOT_MB * MEGABYTE + 1)
                kind = next((kind for start, kind in _MIME_TYPES.items() if data.startswith(start)), None)
                if kind and len(data) <= _MAX_SCREENSHOT_MB * MEGABYTE:
                    return Screenshot(kind, data)
            self._console.line(
                (f"That is no PNG, JPEG, WebP or GIF of up to {_MAX_SCREENSHOT_MB} MB.", "yellow")
            )
        return None

    async def _read(self, request: str | None = None) -> str | None:
        """Returns None at the end of the input."""
        if request:
            self._console.line(request)
            sys.stderr.flush()
        if self._lines is None:
            self._lines, loop = asyncio.Queue(), asyncio.get_running_loop()
            threading.Thread(target=_read_stdin, args=(loop, self._lines), daemon=True).start()
        if (line := await self._lines.get()) is None:
            self._lines.put_nowait(None)
        return line


def _read_stdin(loop: asyncio.AbstractEventLoop, lines: asyncio.Queue[str | None]) -> None:
    with (
        suppress(OSError, RuntimeError),
        os.fdopen(os.dup(0), encoding="utf-8-sig", errors="replace") as stdin,
    ):
        for line in stdin:
            loop.call_soon_threadsafe(lines.put_nowait, line.rstrip("\n"))
        loop.call_soon_threadsafe(lines.put_nowait, None)
