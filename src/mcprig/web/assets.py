"""The style sheet, the script and the icon."""

from importlib.resources import files

from starlette.responses import Response

from mcprig.apps.sandbox import page_file
from mcprig.report.templating import style_sheet
from mcprig.web.routing import Asked, page


def _own(name: str) -> str:
    return files("mcprig.web").joinpath("static", name).read_text(encoding="utf-8")


@page("/static/ui.css")
def style(asked: Asked) -> Response:
    return Response(style_sheet() + _own("ui.css"), media_type="text/css")


@page("/static/ui.js")
def script(asked: Asked) -> Response:
    return Response(_own("ui.js") + page_file("frame.js"), media_type="text/javascript")


@page("/static/icon.svg")
def icon(asked: Asked) -> Response:
    return Response(_own("icon.svg"), media_type="image/svg+xml")
