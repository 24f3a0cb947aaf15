"""What every request must get past. The pages can start processes, so only their own user may reach them."""

import hmac

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SANDBOX_PATH = "/sandbox/"
_NO_TOKEN = "This page needs its token. Open the URL that `mcprig ui` printed in your terminal."


def own_origin(port: int) -> str:
    return f"http://127.0.0.1:{port}"


def apps_origin(port: int) -> str:
    """Another site, so that a browser never sends it our cookie, nor lets it send that to us."""
    return f"http://localhost:{port}"


class Guard:
    def __init__(self, pages: ASGIApp, port: int, token: str) -> None:
        self._pages, self._port, self._token = pages, port, token.encode()
        self._cookie = f"mcprig-{port}"
        own = "; ".join(f"{kind}-src 'self'" for kind in ("script", "style", "media", "connect"))
        self._headers = {
            "Content-Security-Policy": f"default-src 'none'; {own}; img-src 'self' data:; frame-src "
            f"{apps_origin(port)}; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "same-origin",
            "Cross-Origin-Opener-Policy": "same-origin",
            "Cache-Control": "no-store",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
            await send(message)

        await (self._instead(Request(scope)) or self._pages)(scope, receive, with_headers)

    def _instead(self, request: Request) -> Response | None:
        headers, path, ours = request.headers, request.scope["path"], own_origin(self._port)
        origin = f"http://{headers.get('host')}"
        if origin == apps_origin(self._port) and request.method == "GET":
            is_an_app = path.startswith(SANDBOX_PATH)  # whose path is a secret of its own
            return None if is_an_app else RedirectResponse(f"{ours}/?{request.url.query}")
        if origin != ours or path.startswith(SANDBOX_PATH):
            return PlainTextResponse(f"This page is served only at {ours}.", 421)
        if headers.get("origin", ours if request.method == "GET" else None) != ours:
            return PlainTextResponse("A request from another origin is refused.", 403)
        if self._is_ours(token := request.query_params.get("token", "")) and request.method == "GET":
            rest = request.url.remove_query_params("token").query
            response = RedirectResponse(f"{ours}{path}{'?' if rest else ''}{rest}")
            response.set_cookie(self._cookie, token, httponly=True, samesite="lax")
            return response
        return (
            None
            if self._is_ours(request.cookies.get(self._cookie, ""))
            else PlainTextResponse(_NO_TOKEN, 401)
        )

    def _is_ours(self, token: str) -> bool:
        return hmac.compare_digest(token.encode(errors="replace"), self._token)
