"""Declares pages (GET) and actions (POST), parses their requests, and reports their errors."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qs, urlencode

from jinja2 import Environment
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from mcprig.core.errors import UnsetVariable, UsageError
from mcprig.core.flags import SHARED_FLAGS
from mcprig.core.limits import MEGABYTE
from mcprig.core.secrets import Redactor
from mcprig.core.text import printable
from mcprig.report.templating import environment
from mcprig.web.pending import PendingAction
from mcprig.web.state import UiState

N = TypeVar("N", int, float)
ROUTES: list[Route] = []
_MAX_FORM_BYTES = 16 * MEGABYTE


class NotFound(UsageError):
    pass


class ErrorWithLink(UsageError):
    """An error that another page can mend."""

    def __init__(self, message: str, title: str, address: str) -> None:
        super().__init__(message)
        self.link = {"title": title, "address": address}


def url(path: str, **query: object) -> str:
    params = {name: value for name, value in query.items() if value not in (None, "", False)}
    return f"{path}?{urlencode(params, safe='/:')}" if params else path


def say(message: str, go: str | None = None) -> Response:
    """An action's answer: a short message, and perhaps the next page."""
    return JSONResponse({"say": message, "go": go})


def stay(address: str, message: str = "") -> Response:
    """An action's answer: the page at `address` is shown without a reload, so its forms keep their values.

    With no address it is the page that the user is on.
    """
    return JSONResponse({"say": message, "show": address})


@cache
def _templates(redactor: Redactor) -> Environment:
    templates = environment("mcprig.web", censor=redactor.text)
    templates.globals.update(is_served=True, url=url, project=Path.cwd().name, shared_flags=SHARED_FLAGS)
    return templates


class PageRequest:
    """The parameters of a request, from its path, its query and its form."""

    def __init__(self, http_request: Request, form: bytes = b"") -> None:
        self.state: UiState = http_request.app.state.ui
        self.path = http_request.url.path
        self._values = parse_qs(http_request.url.query) | parse_qs(form.decode(errors="replace"))
        self._values |= {name: [value] for name, value in http_request.path_params.items()}
        self.pending = PendingAction(http_request.headers.get("x-action-id") or secrets.token_hex(8))

    def announce(self, title: str | None) -> None:
        """From now on every page shows that this action is under way, with a button that cancels its task."""
        self.pending.title = title

    def raw(self, name: str) -> str:
        return self._values.get(name, [""])[-1].replace("\r\n", "\n")

    def __getitem__(self, name: str) -> str:
        return self.raw(name).strip()

    def all(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def lines(self, name: str) -> list[str]:
        return list(filter(None, map(str.strip, self[name].split("\n"))))

    def names(self, name: str) -> list[str]:
        """Returns the distinct values of a group of checkboxes or of a comma-separated field."""
        return list(dict.fromkeys(filter(None, map(str.strip, ",".join(self.all(name)).split(",")))))

    def number(self, name: str, kind: type[N], minimum: float = 0, maximum: float = 10**9) -> N | None:
        try:
            if self[name] and not minimum <= kind(self[name]) <= maximum:
                raise ValueError
            return kind(self[name]) if self[name] else None
        except ValueError:
            label = name.replace("_", " ")
            raise UsageError(f"{label} is a number from {minimum:g} to {maximum:,}") from None

    @property
    def skip(self) -> int:
        """The number of rows before this page of a list."""
        return self.number("skip", int) or 0

    def render(self, template: str, code: int = 200, /, **values: Any) -> Response:
        page = _templates(self.state.redactor).get_template(template)
        return HTMLResponse(page.render(values, request=self), code)


Page = Callable[[PageRequest], Response]
Action = Callable[[PageRequest], Awaitable[str | Response]]  # a string is the URL to go to next


def page(path: str) -> Callable[[Page], Page]:
    """Registers a GET handler. It runs on a thread, so that reading the history never blocks a run."""

    def register(handler: Page) -> Page:
        def respond(request: PageRequest) -> Response:
            try:
                return handler(request)
            except UsageError as error:
                status = 404 if isinstance(error, NotFound) else 400
                return request.render("error.html", status, error=str(error), link=_link_for(error))

        async def endpoint(http_request: Request) -> Response:
            return await run_in_threadpool(respond, PageRequest(http_request))

        ROUTES.append(Route(path, endpoint))
        return handler

    return register


def action(path: str) -> Callable[[Action], Action]:
    """Registers a POST handler. Errors are returned as JSON, so that the form keeps what was typed."""

    def register(handler: Action) -> Action:
        async def respond(request: PageRequest) -> Response:
            try:
                outcome = await handler(request)
            except (UsageError, OSError) as error:
                message = printable(request.state.redactor.text(str(error)))
                return JSONResponse({"error": message, "link": _link_for(error)}, 400)
            return JSONResponse({"go": outcome}) if isinstance(outcome, str) else outcome

        async def endpoint(http_request: Request) -> Response:
            form = bytearray()
            async for chunk in http_request.stream():
                if len(form := form + chunk) > _MAX_FORM_BYTES:
                    return JSONResponse({"error": f"a form may have {_MAX_FORM_BYTES // MEGABYTE} MB"}, 413)
            request = PageRequest(http_request, bytes(form))
            state = request.state
            if (pending := state.pending.get(request.pending.id)) is None:
                pending = request.pending
                pending.task = state.start_task(respond(request))
                state.pending.add(pending)
            return await outcome_of(pending)

        ROUTES.append(Route(path, endpoint, methods=["POST"]))
        return handler

    return register


async def outcome_of(pending: PendingAction) -> Response:
    await asyncio.wait([pending.task])  # the task goes on if this request is dropped
    if pending.task.cancelled():
        return JSONResponse({"say": "Cancelled", "cancelled": True})
    return pending.task.result()


def _link_for(error: Exception) -> dict[str, str] | None:
    if isinstance(error, UnsetVariable):
        return {"title": "Set it", "address": url("/setup", name=error.name) + "#variable"}
    return error.link if isinstance(error, ErrorWithLink) else None


def no_such_page(http_request: Request, error: Exception) -> Response:
    return PageRequest(http_request).render("error.html", 404, error="There is no such page.", link=None)


def server_error(http_request: Request, error: Exception) -> Response:
    message = "That is a fault in mcprig. The terminal that runs `mcprig ui` has the details."
    if http_request.method == "POST":
        return JSONResponse({"error": message}, 500)
    return PageRequest(http_request).render("error.html", 500, error=message, link=None)
