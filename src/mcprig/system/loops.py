"""The event loop for mcprig's own work."""

import asyncio
import logging
import signal
import sys
import threading


def new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        logging.getLogger("asyncio").addFilter(_is_worth_logging)
        loop = asyncio.ProactorEventLoop()  # a user's code may have chosen the other, which starts no process
        if threading.current_thread() is threading.main_thread():
            # If its wake-up socket is busy, the loop is about to wake anyway.
            signal.set_wakeup_fd(signal.set_wakeup_fd(-1), warn_on_full_buffer=False)
        return loop
    return asyncio.new_event_loop()


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """That loop logs a traceback when it closes a socket that the other side has reset."""
    is_reset = record.exc_info and isinstance(record.exc_info[1], ConnectionError)
    return not (is_reset and "_call_connection_lost" in str(record.msg))
