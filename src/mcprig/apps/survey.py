"""Looks at an app in light, in dark and at a phone's width."""

import re
from collections.abc import AsyncIterator

from mcprig.apps import claude
from mcprig.apps.live import RunningApp
from mcprig.core.app_evidence import IncidentKind
from mcprig.core.jsonvalue import JsonObject, compact
from mcprig.core.steps import Viewport

PHONE = 375
_TOUCH: JsonObject = {"platform": "mobile", "deviceCapabilities": {"touch": True, "hover": False}}
_UNFILLED = re.compile(r"\bundefined\b|\bNaN\b|\[object (?:Object|Promise)\]|Invalid Date")


async def survey(app: RunningApp) -> AsyncIterator[tuple[str, bytes]]:
    """Yields the name and the screenshot of each appearance. Raises `AppGone`."""
    host = app.host
    yield "light", await app.measure("light")
    if host.view.has_handshake and not host.heights:
        host.add_incident(IncidentKind.NO_SIZE)
    if await app.has_ignored_tool_data():
        host.add_incident(IncidentKind.UNCHANGED)
    sent = compact([host.arguments, host.result, [call.result for call in host.calls]])
    shown = _UNFILLED.findall((await app.texts())[0])
    if unfilled := next((word for word in shown if word not in sent), None):
        host.add_incident(IncidentKind.UNFILLED, unfilled)
    await app.set_theme("dark")
    await app.settle()
    yield "dark", await app.measure("dark")
    await app.set_theme("light")
    if host.profile == "claude":
        insets = {"safeAreaInsets": claude.PHONE_INSETS} if host.view.is_borderless else {}
        await app.set_viewport(Viewport(width=claude.PHONE_WIDTH), _TOUCH | insets)
    else:
        await app.set_viewport(Viewport(width=PHONE), _TOUCH)
    await app.settle()
    yield "phone", await app.measure("phone")
