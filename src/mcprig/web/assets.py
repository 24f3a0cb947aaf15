"""The style sheet, the scripts and the icon."""

from importlib.resources import files

from starlette.responses import Response

from mcprig.apps.sandbox import page_file
from mcprig.report.templating import style_sheet
from mcprig.web.routing import NotFound, PageRequest, page

_FILES = {each.name: each for each in files("mcprig.web").joinpath("static").iterdir()}
_MEDIA_TYPES = {"js": "text/javascript", "svg": "image/svg+xml"}


def static_file(name: str) -> str:
    return _FILES[name].read_text(encoding="utf-8")


@page("/static/ui.css")
def style(request: PageRequest) -> Response:
    """All the sheets in one. Those of single pages come last, so that they win."""
    own = sorted(name for name in _FILES if name.endswith(".css") and name != "ui.css")
    return Response(style_sheet() + "".join(map(static_file, ["ui.css", *own])), media_type="text/css")


@page("/static/frame.js")
def app_frame_script(request: PageRequest) -> Response:
    return Response(page_file("frame.js") + "export { mountApp };\n", media_type="text/javascript")


@page("/static/{name}")
def script_or_icon(request: PageRequest) -> Response:
    name = request["name"]
    if name not in _FILES or (media_type := _MEDIA_TYPES.get(name.rpartition(".")[2])) is None:
        raise NotFound("There is no such file.")
    return Response(static_file(name), media_type=media_type)
