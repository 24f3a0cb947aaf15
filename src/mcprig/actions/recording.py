"""Executes a plan, and keeps it in the history."""

import asyncio
from collections.abc import Mapping

from mcprig.core.events import Event, Listener
from mcprig.core.plan import Plan
from mcprig.core.results import Report
from mcprig.core.secrets import redactor_for
from mcprig.core.target import Server
from mcprig.engine import execute
from mcprig.engine.run import Locate
from mcprig.store.keeper import Keeper


async def execute_and_keep(
    plan: Plan,
    servers: Mapping[str, Server],
    label: str,
    listener: Listener,
    stop: asyncio.Event | None,
    locate: Locate | None = None,
) -> Report:
    keeper = Keeper(plan.command, label, redactor_for(servers.values()))

    def both(event: Event) -> None:
        keeper(event)
        listener(event)

    report = await execute(plan, servers, both, stop, locate)
    report.notes += filter(None, [keeper.warning])
    return report
