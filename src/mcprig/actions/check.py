"""Does the server speak the protocol, and will hosts accept its tools?"""

import asyncio
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.events import Listener
from mcprig.core.finding import Acceptance
from mcprig.core.limits import Limits
from mcprig.core.plan import DEFAULT_SERVER, Plan
from mcprig.core.policy import ToolPolicy
from mcprig.core.results import Report
from mcprig.core.target import Command, Server
from mcprig.engine import execute
from mcprig.probes import PROBES
from mcprig.probes.plan import check_sessions
from mcprig.rules import RULES
from mcprig.specs.baseline import read_baseline


class CheckOptions(Struct, frozen=True, kw_only=True):
    protocol: str | None = None
    limits: Limits = Limits()
    tools: ToolPolicy = ToolPolicy()
    acceptance: Acceptance = Acceptance()
    hosts: tuple[str, ...] = ()
    probes: tuple[str, ...] = ()
    jobs: int = 4


async def check(
    server: Server, options: CheckOptions, listener: Listener, stop: asyncio.Event | None = None
) -> Report:
    for name in options.probes:
        if name not in PROBES:
            raise UsageError(
                f"there is no probe {name!r}.{did_you_mean(name, PROBES)} They are: {', '.join(PROBES)}"
            )
    plan = Plan(
        sessions=check_sessions(server.target, options.protocol, options.probes),
        limits=options.limits,
        tools=options.tools,
        acceptance=options.acceptance,
        hosts=options.hosts,
        jobs=options.jobs if isinstance(server.target, Command) else 1,  # a URL's sessions share one process
    )
    return await execute(plan, {DEFAULT_SERVER: server}, listener, stop)


def acceptance_of(strict: bool, ignore: Iterable[str], baseline: str | None) -> Acceptance:
    ignore = tuple(ignore)
    for entry in ignore:
        if (rule := entry.partition(":")[0]) not in RULES:
            raise UsageError(f"--ignore: there is no rule {rule!r}.{did_you_mean(rule, RULES)}")
    known = read_baseline(Path(baseline)) if baseline else frozenset()
    return Acceptance(strict=strict, ignore=ignore, baseline=known)
