"""Keeps our requests to a model out of the log, which a server in this process may have switched on."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LOGGERS = (
    "httpx2",
    "httpcore2.connection",
    "httpcore2.http11",
    "httpcore2.proxy",
    "openai._base_client",
    "anthropic._base_client",
)
_is_our_request = ContextVar("is_our_request", default=False)

# A filter, not a level: the server's own use of these libraries is still logged.
for _name in _LOGGERS:
    logging.getLogger(_name).addFilter(lambda record: not _is_our_request.get())


@contextmanager
def unlogged() -> Iterator[None]:
    token = _is_our_request.set(True)
    try:
        yield
    finally:
        _is_our_request.reset(token)
