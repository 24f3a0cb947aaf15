"""The proxy's stdio endpoint, for a host that has started mcprig as its server."""

import asyncio
import os
import sys
import threading
from contextlib import suppress

from mcprig.core.limits import MAX_DEPTH
from mcprig.wire import codec
from mcprig.wire.proxy.relay import Relay

_DRAIN_TIMEOUT = 2.0


async def serve_stdio(relay: Relay) -> None:
    """Relays messages until the host closes stdin."""
    lines, loop = asyncio.Queue[bytes](), asyncio.get_running_loop()
    tasks: set[asyncio.Task[None]] = set()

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

    async def forward_line(raw: bytes) -> None:
        message, _ = codec.decode(raw, MAX_DEPTH)
        for member in message if isinstance(message, list) else [message]:
            if isinstance(member, dict):
                write(await relay.forward(raw if member is message else codec.encode(member), member))

    relay.on_frame = lambda frame: write(frame.raw)
    threading.Thread(target=read, name="mcprig stdin", daemon=True).start()
    try:
        while line := await lines.get():
            tasks.add(task := asyncio.create_task(forward_line(line.strip())))
            task.add_done_callback(tasks.discard)
        if tasks:
            await asyncio.wait(tasks, timeout=_DRAIN_TIMEOUT)
    finally:
        for task in tasks:
            task.cancel()
        await relay.close()
