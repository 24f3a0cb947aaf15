"""A server's app metadata, under the MCP Apps extension's keys and ChatGPT's older ones."""

import re
from base64 import b64decode
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, objects_in
from mcprig.core.text import quote

Profile = Literal["inspector", "chatgpt", "claude"]
Theme = Literal["light", "dark"]
PROFILES: tuple[Profile, ...] = ("inspector", "chatgpt", "claude")
CLAUDE_INLINE_HEIGHT = 500  # the most that its directory accepts
MEDIA_TYPE, SKYBRIDGE = "text/html;profile=mcp-app", "text/html+skybridge"
CAPABILITIES: JsonObject = {"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": [MEDIA_TYPE]}}}
OLD_KEY, OPENAI_KEY = "ui/resourceUri", "openai/outputTemplate"
PERMISSIONS = {
    "camera": "camera",
    "microphone": "microphone",
    "geolocation": "geolocation",
    "clipboardWrite": "clipboard-write",
}
_DOMAIN_LISTS = ("connect", "resource", "frame", "baseUri")


class UnusableView(Exception):
    pass


class View(Struct, frozen=True, kw_only=True):
    """An app's page."""

    uri: str
    html: str
    csp: dict[str, list[str]] | None = None  # by connect, resource, frame and baseUri
    permissions: tuple[str, ...] = ()
    modes: list[str] | None = None
    has_handshake: bool = True
    is_borderless: bool = False


def meta_of(item: JsonObject) -> JsonObject:
    return as_object(item.get("_meta"))


def ui_of(item: JsonObject) -> JsonObject:
    return as_object(meta_of(item).get("ui"))


def view_uri(tool: JsonObject, profile: Profile = "chatgpt") -> str | None:
    meta = meta_of(tool)
    openai = meta.get(OPENAI_KEY) if profile == "chatgpt" else None
    return as_text(openai or ui_of(tool).get("resourceUri") or meta.get(OLD_KEY)) or None


def profile_for(tool: JsonObject) -> Profile:
    """The simplest host profile that can show the tool's app."""
    return "inspector" if view_uri(tool, "inspector") else "chatgpt"


def is_for_the_model(tool: JsonObject) -> bool:
    if "_meta" not in tool:
        return True
    if isinstance(visibility := ui_of(tool).get("visibility"), list):
        return "model" in visibility
    return meta_of(tool).get("openai/visibility") != "private"


def is_for_the_app(tool: JsonObject, profile: Profile) -> bool:
    if isinstance(visibility := ui_of(tool).get("visibility"), list):
        return "app" in visibility
    return profile != "chatgpt" or meta_of(tool).get("openai/widgetAccessible") is not False


def view_in(uri: str, result: JsonObject, listed: JsonObject, profile: Profile) -> View:
    """Builds a view from a resources/read result and the resource's list entry. Raises `UnusableView`."""
    contents = objects_in(result.get("contents"))
    content = next((each for each in contents if each.get("uri") == uri), contents[0] if contents else {})
    media_type = content.get("mimeType")
    if content and media_type != MEDIA_TYPE and (profile, media_type) != ("chatgpt", SKYBRIDGE):
        raise UnusableView(f"its mimeType is {quote(media_type)}, and not {MEDIA_TYPE}")
    try:
        html = as_text(content.get("text")) or b64decode(as_text(content.get("blob"))).decode("utf-8-sig")
    except ValueError:
        raise UnusableView("its blob is not UTF-8 in base64") from None
    if not html.strip():
        raise UnusableView("it is empty")
    ui = ui_of(content) or ui_of(listed)
    if profile == "chatgpt" and (openai := (meta_of(listed) | meta_of(content)).get("openai/widgetCSP")):
        ui = {"csp": {key.replace("_d", "D"): value for key, value in as_object(openai).items()}} | ui
    return view_of(uri, html, ui, has_handshake=media_type == MEDIA_TYPE)


def view_of(uri: str, html: str, ui: JsonObject, has_handshake: bool = True) -> View:
    if fault := next(_ui_problems(ui), None):
        raise UnusableView(fault)
    csp = ui.get("csp")
    return View(
        uri=uri,
        html=html.removeprefix("\ufeff"),
        csp=None if csp is None else {name: as_list(csp.get(f"{name}Domains")) for name in _DOMAIN_LISTS},
        permissions=tuple(name for name in as_object(ui.get("permissions")) if name in PERMISSIONS),
        modes=as_list(ui.get("availableDisplayModes")) or None,
        has_handshake=has_handshake,
        is_borderless=ui.get("prefersBorder") is False,
    )


def _ui_problems(ui: JsonObject) -> Iterator[str]:
    for key in ("csp", "permissions"):
        if not isinstance(ui.get(key), dict | None):
            yield f"its _meta.ui.{key} is {quote(ui[key])}, and not an object"
    for name, value in as_object(ui.get("permissions")).items():
        if not isinstance(value, dict | None):
            yield f"its permission {name} is {quote(value)}, and not {{}}"
    for name in _DOMAIN_LISTS:
        domains = as_object(ui.get("csp")).get(f"{name}Domains")
        if domains is not None and not (isinstance(domains, list) and all(map(_is_source, domains))):
            yield f"its csp.{name}Domains is {quote(domains)}, and not a list of origins"


def _is_source(entry: Any) -> bool:
    """An entry with a space, a quote or a separator could rewrite the content security policy."""
    return isinstance(entry, str) and re.fullmatch(r"[A-Za-z0-9*:/._~%@+\[\]-]+", entry) is not None
