"""Serves a server object or an ASGI app on loopback, with uvicorn on a thread."""

import asyncio
import logging
import socket
import traceback
from concurrent import futures
from importlib import import_module
from typing import Any

from mcprig.core.errors import UsageError
from mcprig.sandbox.loop_thread import LoopThread


class AsgiServer:
    def __init__(self, app: Any, port: int) -> None:
        try:
            uvicorn = import_module("uvicorn")
        except ImportError:
            raise UsageError("serving an app needs uvicorn. Install it with: pip install uvicorn") from None
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise UsageError(f"cannot listen on port {port}: {error.strerror}") from error
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._socket.getsockname()[1]
        self.errors: list[str] = []
        config = uvicorn.Config(
            app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=1
        )
        self._server = uvicorn.Server(config)
        self._thread = LoopThread("mcprig http server")
        self.served = self._thread.submit(self._serve())

    @property
    def has_started(self) -> bool:
        return bool(self._server.started)

    def request_stop(self) -> None:
        self._server.should_exit = True

    def stop(self, timeout: float = 5.0) -> None:
        """Blocks until the app's lifespan has ended."""
        self.request_stop()
        futures.wait([self.served], timeout)
        self._thread.stop()

    async def _serve(self) -> None:
        logger = logging.getLogger("uvicorn.error")
        logger.addFilter(self._filter_log)
        try:
            await self._server.serve([self._socket])
        except asyncio.CancelledError:
            raise
        except SystemExit:
            pass  # uvicorn has logged why
        except Exception as error:
            self.errors += traceback.format_exception(error)
        finally:
            logger.removeFilter(self._filter_log)
            self._socket.close()

    def _filter_log(self, record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR and not self.has_started:
            self.errors.append(logging.Formatter().format(record) + "\n")
        # While stopping, uvicorn logs an error for each open stream. Only a lifespan's failure matters then.
        return not self._server.should_exit or "lifespan" in record.pathname
