"""Whether a program that was started is ready for requests."""

import asyncio

from mcprig.core.regexes import search
from mcprig.core.target import Readiness
from mcprig.system.child_output import text_of_output
from mcprig.system.sockets import LOOPBACK_CONNECT_TIMEOUT

POLL_INTERVAL = 0.02


async def is_ready(ready: Readiness, output: bytes | bytearray) -> bool:
    if ready.log and not search(ready.log, text_of_output(output)):
        return False
    if ready.port and not await is_port_open(ready.port):
        return False
    return not ready.url or await asyncio.to_thread(_url_responds, ready.url)


async def is_port_open(port: int | str) -> bool:
    for host in ("127.0.0.1", "::1"):
        try:
            async with asyncio.timeout(LOOPBACK_CONNECT_TIMEOUT):
                _, writer = await asyncio.open_connection(host, port)
        except OSError:
            continue
        writer.close()
        return True
    return False


def _url_responds(url: str) -> bool:
    import http.client
    from urllib.error import HTTPError
    from urllib.request import ProxyHandler, build_opener

    try:
        with build_opener(ProxyHandler({})).open(url, timeout=1):
            return True
    except HTTPError as error:
        return error.code < 500
    except (OSError, ValueError, http.client.HTTPException):
        return False
