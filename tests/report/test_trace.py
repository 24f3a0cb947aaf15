from io import StringIO
from typing import get_args

import pytest

from mcprig.core.documents import TraceEntry
from mcprig.report.console import Console, Style
from mcprig.report.trace import show_trace_entry


@pytest.fixture
def console(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    return Console(StringIO())


@pytest.mark.parametrize("source", ["app", "host"])
def test_an_apps_frames_are_traced_in_colour(source, console):
    show_trace_entry(console, TraceEntry(1.0, source, text="ui/initialize"))
    assert "\x1b[35mapp" in console.stream.getvalue()


@pytest.mark.parametrize("style", [style for style in get_args(Style) if style])
def test_every_style_has_a_colour(style, console):
    console.line(("text", style))
    assert console.stream.getvalue().startswith("\x1b[")
