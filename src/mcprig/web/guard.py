"""Access control. The pages can start processes, so only the user who started them may reach them.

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
# File URLs get copied, so they hold only the token's first half, which gives access to nothing else.
_RUN_FILE_PATH = re.compile(r"/runs/[^/]+/(file|report\.html|evidence\.json|trace\.jsonl)")
_KEY_LENGTH = 16
_NO_TOKEN = "This page needs its token. Open the URL that `mcprig ui` printed in your terminal."


def own_origin(port: int) -> str:
    return f"http://127.0.0.1:{port}"


def apps_origin(port: int) -> str:
    """Apps get another site, so that they can read neither mcprig's pages nor the stored token."""
    return f"http://localhost:{port}"


class AccessMiddleware:
    def __init__(self, pages: ASGIApp, port: int, token: str, ticket: str) -> None:
        """The ticket is exchanged for the token, once."""
        self._pages, self._port, self._token = pages, port, token
        self._ticket: str | None = ticket
        sources = "; ".join(f"{kind}-src 'self'" for kind in ("script", "style", "media", "connect"))
        self._headers = {
            "Content-Security-Policy": f"default-src 'none'; {sources}; img-src 'self' data:; frame-src "
            f"{apps_origin(port)}; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "same-origin",
            "Cross-Origin-Opener-Policy": "same-origin",
            "Cache-Control": "no-store",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        has_query_token = _equals_secret(request.query_params.get("token", ""), self._token)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
                if has_query_token and self._is_own(target := headers.get("location", "")):
                    headers["location"] = self._with_token(target)
            await send(message)

        # No page is given the token, so none can show it or put it in a link.
        query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
        app = self._intercept(request, has_query_token) or self._pages
        await app({**scope, "query_string": query.encode()}, receive, with_headers)

    def _intercept(self, request: Request, has_query_token: bool) -> Response | None:
        """Returns a refusal or a redirect, or None if the request may reach the pages."""
        headers, path, ui_origin = request.headers, request.scope["path"], own_origin(self._port)
        origin = f"http://{headers.get('host')}"
        if origin == apps_origin(self._port) and request.method == "GET":
            is_sandbox = path.startswith(SANDBOX_PATH)  # a sandbox's path is itself a secret
            return None if is_sandbox else RedirectResponse(f"{ui_origin}/?{request.url.query}")
        if origin != ui_origin or path.startswith(SANDBOX_PATH):
            return PlainTextResponse(f"This page is served only at {ui_origin}.", 421)
        if headers.get("origin", ui_origin if request.method == "GET" else None) != ui_origin:
            return PlainTextResponse("A request from another origin is refused.", 403)
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        has_bearer_token = scheme.lower() == "bearer" and _equals_secret(bearer, self._token)
        if has_query_token or has_bearer_token or path.startswith("/static/"):
            return None
        has_file_key = _equals_secret(request.query_params.get("key", ""), self._token[:_KEY_LENGTH])
        if has_file_key and request.method == "GET" and _RUN_FILE_PATH.fullmatch(path):
            return None
        if self._ticket and _equals_secret(request.query_params.get("token", ""), self._ticket):
            self._ticket = None
            return RedirectResponse(self._with_token("/"))
        if "text/html" in headers.get("accept", ""):  # this page retries with the browser's stored token
            return HTMLResponse(static_file("refused.html").format(message=_NO_TOKEN), 401)
        return PlainTextResponse(_NO_TOKEN, 401)

    def _is_own(self, target: str) -> bool:
        origin = own_origin(self._port)
        return bool(target) and urljoin(origin, target.replace("\\", "/")).startswith(origin + "/")

    def _with_token(self, target: str) -> str:
        return str(URL(target).include_query_params(token=self._token))


def _equals_secret(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
