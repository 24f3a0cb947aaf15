"""GitHub Actions: annotations on the spec's lines."""

import os
from collections.abc import Iterator
from pathlib import Path

from mcprig.core.results import Report
from mcprig.core.text import printable
from mcprig.report.wording import worth_showing

_MOST = 50  # GitHub shows no more for a job


def _data(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")


def annotations(report: Report) -> Iterator[str]:
    root = Path(os.environ.get("GITHUB_WORKSPACE", ".")).absolute()
    for finding in worth_showing(report)[:_MOST]:
        place = (
            f"file={_property(os.path.relpath(finding.file, root))},line={finding.line},"
            if finding.file
            else ""
        )
        title = " ".join(filter(None, ["mcprig", finding.rule, finding.subject]))
        text = "\n".join(filter(None, [finding.message, finding.diff, f"Fix: {finding.fix}"]))
        yield f"::{finding.level} {place}title={_property(title)}::{_data(text)}"
