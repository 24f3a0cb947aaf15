"""The style sheet, the scripts and the icon."""

from importlib.resources import files

from starlette.responses import Response

from mcprig.apps.sandbox import page_file
from mcprig.report.templating import style_sheet
from mcprig.web.routing import PageRequest, page


def static_file(name: str) -> str:
    return files("mcprig.web").joinpath("static", name).read_text(encoding="utf-8")


@page("/static/ui.css")
def style(request: PageRequest) -> Response:
    return Response(style_sheet() + static_file("ui.css"), media_type="text/css")


@page("/static/ui.js")
def script(request: PageRequest) -> Response:
    return Response(static_file("ui.js") + page_file("frame.js"), media_type="text/javascript")


@page("/static/token.js")
def token_script(request: PageRequest) -> Response:
    return Response(static_file("token.js"), media_type="text/javascript")


@page("/static/icon.svg")
def icon(request: PageRequest) -> Response:
    return Response(static_file("icon.svg"), media_type="image/svg+xml")
