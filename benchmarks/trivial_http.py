"""The trivial server over Streamable HTTP. It prints its URL."""

import socket

from aiohttp import web
from trivial_server import answer


async def post(request: web.Request) -> web.Response:
    message = await request.json()
    if "id" not in message:
        return web.Response(status=202)
    return web.json_response(
        {"jsonrpc": "2.0", "id": message["id"], **answer(message["method"], message.get("params", {}))}
    )


app = web.Application()
app.add_routes([web.post("/mcp", post)])
listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
web.run_app(app, sock=listener, print=None, access_log=None)
