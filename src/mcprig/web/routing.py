"""How a page or an action is declared, what it is given, and how its mistakes are told."""

import asyncio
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

from mcprig.core.errors import UsageError
from mcprig.core.flags import SHARED_FLAGS
from mcprig.core.limits import MEGABYTE
from mcprig.core.secrets import Redactor
from mcprig.core.text import printable
from mcprig.core.version import VERSION
from mcprig.report.templating import environment
from mcprig.web.state import UiState

N = TypeVar("N", int, float)
ROUTES: list[Route] = []
_LARGEST_FORM = 16 * MEGABYTE


class NotFound(UsageError):
    pass


def url(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "", False)}
    return f"{path}?{urlencode(given, safe='/:')}" if given else path


@cache
def _templates(redactor: Redactor) -> Environment:
    templates = environment("mcprig.web", censor=redactor.text)
    templates.globals |= {
        "url": url,
        "project": Path.cwd().name,
        "version": VERSION,
        "shared_flags": SHARED_FLAGS,
    }
    return templates


class PageRequest:
    """The values of a request: its path's, its query's and its form's."""

    def __init__(self, request: Request, form: bytes = b"") -> None:
        self.state: UiState = request.app.state.ours
        self.path = request.url.path
        self._values = parse_qs(request.url.query) | parse_qs(form.decode(errors="replace"))
        self._values |= {name: [value] for name, value in request.path_params.items()}

    def raw(self, name: str) -> str:
        return self._values.get(name, [""])[-1].replace("\r\n", "\n")

    def __getitem__(self, name: str) -> str:
        return self.raw(name).strip()

    def all(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def lines(self, name: str) -> list[str]:
        return list(filter(None, map(str.strip, self[name].split("\n"))))

    def names(self, name: str) -> list[str]:
        """From checkboxes, or joined by commas."""
        return list(dict.fromkeys(filter(None, map(str.strip, ",".join(self.all(name)).split(",")))))

    def number(self, name: str, kind: type[N], least: float = 0, most: float = 10**9) -> N | None:
        try:
            if self[name] and not least <= kind(self[name]) <= most:
                raise ValueError
            return kind(self[name]) if self[name] else None
        except ValueError:
            raise UsageError(f"{name.replace('_', ' ')} is a number from {least:g} to {most:,}") from None

    def page(self, template: str, code: int = 200, /, **values: Any) -> Response:
        page = _templates(self.state.redactor).get_template(template)
        return HTMLResponse(page.render(values, asked=self, connected=self.state.connected), code)


Page = Callable[[PageRequest], Response]
Action = Callable[[PageRequest], Awaitable[str | Response]]  # gives where to go next


def page(path: str) -> Callable[[Page], Page]:
    """It runs on a thread, so that reading the history never holds up a run."""

    def register(show: Page) -> Page:
        def answer(asked: PageRequest) -> Response:
            try:
                return show(asked)
            except UsageError as error:
                return asked.page("error.html", 404 if isinstance(error, NotFound) else 400, error=str(error))

        async def endpoint(request: Request) -> Response:
            return await run_in_threadpool(answer, PageRequest(request))

        ROUTES.append(Route(path, endpoint))
        return show

    return register


def action(path: str) -> Callable[[Action], Action]:
    """A mistake goes back as JSON, so that the form keeps what was typed."""

    def register(act: Action) -> Action:
        async def carry_out(asked: PageRequest) -> Response:
            try:
                outcome = await act(asked)
            except (UsageError, OSError) as error:
                return JSONResponse({"error": printable(asked.state.redactor.text(str(error)))}, 400)
            return JSONResponse({"go": outcome}) if isinstance(outcome, str) else outcome

        async def endpoint(request: Request) -> Response:
            form = bytearray()
            async for chunk in request.stream():
                if len(form := form + chunk) > _LARGEST_FORM:
                    return JSONResponse({"error": f"a form may have {_LARGEST_FORM // MEGABYTE} MB"}, 413)
            asked = PageRequest(request, bytes(form))
            return await asyncio.shield(asked.state.begin(carry_out(asked)))

        ROUTES.append(Route(path, endpoint, methods=["POST"]))
        return act

    return register


def no_such_page(request: Request, error: Exception) -> Response:
    return PageRequest(request).page("error.html", 404, error="There is no such page.")


def our_fault(request: Request, error: Exception) -> Response:
    told = "That is a fault in mcprig. The terminal that runs `mcprig ui` has the details."
    return (
        JSONResponse({"error": told}, 500)
        if request.method == "POST"
        else PageRequest(request).page("error.html", 500, error=told)
    )
