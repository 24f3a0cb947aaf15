"""Looks at an app in light, in dark and at a phone's width."""

from collections.abc import AsyncIterator

from mcprig.apps.live import RunningApp
from mcprig.core.app_evidence import IncidentKind

PHONE = 375


async def survey(app: RunningApp) -> AsyncIterator[tuple[str, bytes]]:
    """Yields the name and the screenshot of each appearance. Raises `AppGone`."""
    host = app.host
    yield "light", await app.measure("light")
    if host.view.has_handshake and not host.heights:
        host.add_incident(IncidentKind.NO_SIZE)
    if host.profile == "inspector" and await app.has_ignored_tool_data():
        host.add_incident(IncidentKind.UNCHANGED)
    await app.set_theme("dark")
    await app.settle()
    yield "dark", await app.measure("dark")
    await app.set_theme("light")
    await app.set_width(PHONE)
    await app.settle()
    yield "phone", await app.measure("phone")
