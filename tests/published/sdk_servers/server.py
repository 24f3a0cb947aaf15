"""A server on a Python SDK: server.py sdk-1|sdk-2|fastmcp stdio|stateful|stateless PORT [OPTION]

The option is `token`, or a leak such as `call:zombie` or `call:memory:10`, which keeps 10 KB for each call.
Or it is `exits` or `hangs`, which begin at the 200th call, once its event stream is open.
"""

import asyncio
import os
import sys
from itertools import count

from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings

sdk, mode, port, option = [*sys.argv[1:], ""][:4]
when, what, kilobytes = [*option.split(":"), "", ""][:3]
origin = f"http://127.0.0.1:{port}"
http = {"host": "127.0.0.1", "port": int(port), "stateless_http": mode == "stateless"}
TOKENS = ("right-token-1", "right-token-2")
kept, calls = [], count(1)
leaks = {
    "memory": lambda: os.urandom(int(kilobytes) * 1024),
    "descriptor": lambda: os.open(__file__, os.O_RDONLY),
    "zombie": lambda: os.posix_spawnp("true", ["true"], os.environ),
}


class Verifier:
    async def verify_token(self, token):
        is_right = token in TOKENS
        return AccessToken(token=token, client_id=token, scopes=[]) if is_right else None


def echo(text: str) -> str:
    """Echoes."""
    if when == "call":
        kept.append(leaks[what]())
    return text


async def troubled_echo(text: str) -> str:
    """Echoes."""
    if next(calls) >= 200:
        if option == "exits":
            asyncio.get_running_loop().call_later(0.01, os._exit, 7)
        await asyncio.Event().wait()
    return text


if sdk == "fastmcp":
    from fastmcp import FastMCP
    from fastmcp.server.auth import RemoteAuthProvider
    from fastmcp.server.auth.providers.jwt import StaticTokenVerifier

    tokens = {token: {"client_id": token, "scopes": []} for token in TOKENS}
    provider = RemoteAuthProvider(StaticTokenVerifier(tokens), ["https://login.invalid"], origin)
    server = FastMCP("echo", auth=provider if option == "token" else None)
    options = {"show_banner": False, "log_level": "warning"} | ({} if mode == "stdio" else http)
else:
    settings = AuthSettings(issuer_url="https://login.invalid", resource_server_url=f"{origin}/mcp")
    auth = {"auth": settings, "token_verifier": Verifier()} if option == "token" else {}
    if sdk == "sdk-1":
        from mcp.server.fastmcp import FastMCP

        server, options = FastMCP("echo", log_level="WARNING", **auth, **http), {}
    else:
        from mcp.server.mcpserver import MCPServer

        server, options = MCPServer("echo", log_level="WARNING", **auth), {} if mode == "stdio" else http

server.tool(name="echo", annotations={"readOnlyHint": True})(
    troubled_echo if option in ("exits", "hangs") else echo
)
server.run("stdio" if mode == "stdio" else "streamable-http", **options)
