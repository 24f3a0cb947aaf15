"""Serves one client on stdin and stdout, until either has ended."""

import os
import sys
from contextlib import suppress

from mcprig.bridge.channel import Channel
from mcprig.bridge.dispatch import Dispatcher
from mcprig.sandbox.orphans import reaping_orphans
from mcprig.testing.portal import portal, wait_for


def serve() -> None:
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever else is printed must not come between the messages
    dispatcher, loop = Dispatcher(Channel(output)), portal().loop
    with reaping_orphans():
        with suppress(KeyboardInterrupt, ConnectionResetError):
            for line in sys.stdin.buffer:
                loop.call_soon_threadsafe(dispatcher.receive, line)
        wait_for(dispatcher.close())
