"""GitHub Actions: annotations on the spec's lines."""

import os
from collections.abc import Iterator
from pathlib import Path

from mcprig.core.results import Report
from mcprig.core.text import printable
from mcprig.report.wording import notable_findings

_MAX_ANNOTATIONS = 50  # GitHub shows no more for a job


def _escape_data(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")


def _escape_property(text: str) -> str:
    return _escape_data(text).replace(":", "%3A").replace(",", "%2C")


def annotations(report: Report) -> Iterator[str]:
    root = Path(os.environ.get("GITHUB_WORKSPACE", ".")).absolute()
    for finding in notable_findings(report)[:_MAX_ANNOTATIONS]:
        location = ""
        if finding.file:
            location = f"file={_escape_property(os.path.relpath(finding.file, root))},line={finding.line},"
        title = " ".join(filter(None, ["mcprig", finding.rule, finding.subject]))
        text = "\n".join(filter(None, [finding.message, finding.diff, f"Fix: {finding.fix}"]))
        yield f"::{finding.level} {location}title={_escape_property(title)}::{_escape_data(text)}"
