"""Runs `ready` for the directories in this process, against a test server."""

import asyncio
from pathlib import Path

from mcprig.actions.check import CheckOptions
from mcprig.actions.ready import ready
from mcprig.actions.ready.request import ReadyRequest
from mcprig.core.checklist import Destination
from mcprig.core.target import Endpoint, Server
from tests.servers.over_http import serving
from tests.servers.variants import build

PROBES = ("lists", "tools", "app-resources", "authorization")


def ready_server():
    return build("legacy", "is_ready_for_directories")


def examine(server, *, apps=False, targets=("claude", "chatgpt"), path="/mcp", **endpoint):
    with serving(server, path) as url:
        server.url = url
        request = ReadyRequest(
            targets=tuple(map(Destination, targets)),
            folder=Path(),
            server=Server(target=Endpoint(url=url, **endpoint), label=url, words=url),
            check=CheckOptions(shows_apps=apps, probes=(*PROBES, *["apps"] * apps)),
        )
        return asyncio.run(ready(request, lambda event: None))


def items(report):
    return {item.rule: item for checklist in report.checklists for item in checklist.items}


def faults(report):
    """The level at each place, by the rule and the subject. Notes are left out."""
    return {
        (finding.rule, place.subject): finding.level
        for finding in report.findings
        if finding.level != "info"
        for place in (finding, *finding.also)
    }


def for_both(name, level, subject=None):
    return {(f"{target}-{name}", subject): level for target in ("claude", "chatgpt")}
