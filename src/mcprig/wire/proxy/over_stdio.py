"""The proxy's face to a host that has started mcprig as its server."""

import asyncio
import os
import sys
import threading
from contextlib import suppress

from mcprig.core.limits import DEEPEST_ALLOWED
from mcprig.wire import codec
from mcprig.wire.proxy.relay import Relay

_LAST_ANSWERS = 2.0


async def serve_stdio(relay: Relay) -> None:
    """Until the host closes stdin."""
    lines, loop = asyncio.Queue[bytes](), asyncio.get_running_loop()
    passing: set[asyncio.Task[None]] = set()

    def read() -> None:
        with suppress(OSError, RuntimeError), os.fdopen(os.dup(0), "rb") as stdin:
            for line in stdin:
                loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, b"")

    def write(raw: bytes | None) -> None:
        with suppress(OSError):
            if raw:
                sys.stdout.buffer.write(raw.replace(b"\n", b" ") + b"\n")
                sys.stdout.buffer.flush()

    async def pass_on(raw: bytes) -> None:
        message, _ = codec.decode(raw, DEEPEST_ALLOWED)
        for each in message if isinstance(message, list) else [message]:
            if isinstance(each, dict):
                write(await relay.forward(raw if each is message else codec.encode(each), each))

    relay.on_frame = lambda frame: write(frame.raw)
    threading.Thread(target=read, name="mcprig stdin", daemon=True).start()
    try:
        while line := await lines.get():
            passing.add(task := asyncio.create_task(pass_on(line.strip())))
            task.add_done_callback(passing.discard)
        if passing:
            await asyncio.wait(passing, timeout=_LAST_ANSWERS)
    finally:
        for task in passing:
            task.cancel()
        await relay.close()
