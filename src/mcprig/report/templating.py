"""The templates that the HTML report and the web pages share. Whatever they print is escaped."""

import re
from collections.abc import Callable
from datetime import datetime
from importlib.resources import files
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from mcprig.core.jsonvalue import pretty
from mcprig.core.text import clip, count, printable, quote, seconds
from mcprig.report import (
    checklist,
    figures,
    fix_prompt,
    frame_rows,
    hints,
    load,
    load_charts,
    load_totals,
    wording,
)
from mcprig.report.prose import as_html
from mcprig.system import shell


def style_sheet() -> str:
    """All the sheets in one. Those of single parts come last, so that they win."""
    sheets = (each for each in files("mcprig.report").iterdir() if each.name.endswith(".css"))
    in_order = sorted(sheets, key=lambda sheet: (sheet.name != "page.css", sheet.name))
    return "".join(sheet.read_text(encoding="utf-8") for sheet in in_order)


def _brief(label: str) -> str:
    """A command without the folders of its absolute paths, which would push the rest out of sight."""
    return clip(re.sub(r"(?<!\S)/\S*/(?=\S)", "", label), 120)


def environment(*packages: str, censor: Callable[[str], str] = str) -> Environment:
    def finalize(value: Any) -> Any:
        return value if isinstance(value, Markup) else "" if value is None else printable(censor(str(value)))

    templates = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, "mcprig.report")]),
        autoescape=True,
        finalize=finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals |= {
        "checklist_words": checklist,
        "figures": figures,
        "hint_words": hints,
        "load_figures": load,
        "load_charts": load_charts,
        "load_totals": load_totals,
        "wording": wording,
        "count": count,
        "quote": quote,
        "frame_rows": frame_rows,
        "prompts": fix_prompt,
        "is_served": False,  # as a page of `mcprig ui`, and not written to a file
    }
    templates.filters |= {
        "brief": _brief,
        "clip": clip,
        "json": pretty,
        "markdown": lambda text: as_html(printable(censor(text))),
        "ms": lambda duration: seconds(duration / 1000),
        "number": lambda value: figures.UNKNOWN if value is None else f"{value:,}",
        "shell_word": shell.quote,
        "when": lambda moment: datetime.fromtimestamp(moment).strftime("%b %d, %H:%M"),
    }
    return templates
