"""What every request must get past. The pages can start processes, so only their own user may reach them.

The token comes in the query or as a bearer header, never as a cookie: a browser sends those to every port.
"""

import hmac
import re
from urllib.parse import urlencode, urljoin

from starlette.datastructures import URL, MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mcprig.web.assets import static_file

SANDBOX_PATH = "/sandbox/"
# A file's address gets copied, so it holds only the token's first half, which opens nothing else.
_A_RUNS_FILE = re.compile(r"/runs/[^/]+/(file|report\.html|evidence\.json|trace\.jsonl)")
_KEY_LENGTH = 16
_NO_TOKEN = "This page needs its token. Open the URL that `mcprig ui` printed in your terminal."


def own_origin(port: int) -> str:
    return f"http://127.0.0.1:{port}"


def apps_origin(port: int) -> str:
    """Another site, so that an app can read neither our pages nor the token that they store."""
    return f"http://localhost:{port}"


class AccessMiddleware:
    def __init__(self, pages: ASGIApp, port: int, token: str, ticket: str) -> None:
        """The ticket is exchanged for the token, once."""
        self._pages, self._port, self._token = pages, port, token
        self._ticket: str | None = ticket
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
        request = Request(scope)
        is_in_query = _same(request.query_params.get("token", ""), self._token)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
                if is_in_query and self._is_own(target := headers.get("location", "")):
                    headers["location"] = self._with_token(target)
            await send(message)

        # No page is given the token, so none can show it or put it in a link.
        query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
        answer = self._instead(request, is_in_query) or self._pages
        await answer({**scope, "query_string": query.encode()}, receive, with_headers)

    def _instead(self, request: Request, is_in_query: bool) -> Response | None:
        headers, path, ours = request.headers, request.scope["path"], own_origin(self._port)
        origin = f"http://{headers.get('host')}"
        if origin == apps_origin(self._port) and request.method == "GET":
            is_an_app = path.startswith(SANDBOX_PATH)  # whose path is a secret of its own
            return None if is_an_app else RedirectResponse(f"{ours}/?{request.url.query}")
        if origin != ours or path.startswith(SANDBOX_PATH):
            return PlainTextResponse(f"This page is served only at {ours}.", 421)
        if headers.get("origin", ours if request.method == "GET" else None) != ours:
            return PlainTextResponse("A request from another origin is refused.", 403)
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        if (
            is_in_query
            or (scheme.lower() == "bearer" and _same(bearer, self._token))
            or path.startswith("/static/")
            or (
                request.method == "GET"
                and _A_RUNS_FILE.fullmatch(path)
                and _same(request.query_params.get("key", ""), self._token[:_KEY_LENGTH])
            )
        ):
            return None
        if self._ticket and _same(request.query_params.get("token", ""), self._ticket):
            self._ticket = None
            return RedirectResponse(self._with_token("/"))
        if "text/html" in headers.get("accept", ""):  # its script asks again, if the browser has a token
            return HTMLResponse(static_file("refused.html").format(message=_NO_TOKEN), 401)
        return PlainTextResponse(_NO_TOKEN, 401)

    def _is_own(self, target: str) -> bool:
        origin = own_origin(self._port)
        return bool(target) and urljoin(origin, target.replace("\\", "/")).startswith(origin + "/")

    def _with_token(self, target: str) -> str:
        return str(URL(target).include_query_params(token=self._token))


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
