"""GitHub Actions: annotations on the spec's lines, and the step's summary."""

import os
from collections.abc import Iterator
from pathlib import Path

from mcprig.core.limits import MEGABYTE
from mcprig.core.results import Report
from mcprig.core.text import printable
from mcprig.report.markdown import markdown_within
from mcprig.report.wording import notable_findings
from mcprig.system.paths import relative_path

_MAX_ANNOTATIONS = 50  # GitHub shows no more for a job
_MAX_SUMMARY_BYTES = MEGABYTE  # GitHub drops the whole summary of a step that writes more


def _escape_data(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")


def _escape_property(text: str) -> str:
    return _escape_data(text).replace(":", "%3A").replace(",", "%2C")


def add_to_summary(path: Path, report: Report, label: str) -> None:
    """A step's commands share one file, so each takes at most half of the room that is left."""
    with path.open("ab") as file:
        file.write(markdown_within(report, label, (_MAX_SUMMARY_BYTES - file.tell()) // 2).encode())


def annotations(report: Report) -> Iterator[str]:
    root = Path(os.environ.get("GITHUB_WORKSPACE", ".")).absolute()
    for finding in notable_findings(report)[:_MAX_ANNOTATIONS]:
        location = ""
        if finding.file:
            location = f"file={_escape_property(relative_path(finding.file, root))},"
            location += f"line={finding.line}," if finding.line else ""
        title = " ".join(filter(None, ["mcprig", finding.rule, finding.subject]))
        text = "\n".join(filter(None, [finding.message, finding.diff, f"Fix: {finding.fix}"]))
        yield f"::{finding.level} {location}title={_escape_property(title)}::{_escape_data(text)}"
