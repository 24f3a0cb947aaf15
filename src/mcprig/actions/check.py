"""Does the server speak the protocol, and will hosts accept its tools?"""

import asyncio
from functools import partial

from msgspec import Struct

from mcprig.actions.stored_run import execute_and_store
from mcprig.core.apps import Profile
from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.events import Listener
from mcprig.core.finding import Acceptance
from mcprig.core.limits import Limits
from mcprig.core.plan import DEFAULT_SERVER, Plan
from mcprig.core.policy import ToolPolicy
from mcprig.core.results import Report, Verdict
from mcprig.core.target import Command, Server, ServerObject
from mcprig.probes import PROBES
from mcprig.probes.plan import check_sessions

_PRELIMINARY = {"open", "negotiation", "lists"}


class CheckOptions(Struct, frozen=True, kw_only=True):
    protocol: str | None = None
    limits: Limits = Limits()
    tools: ToolPolicy = ToolPolicy()
    acceptance: Acceptance = Acceptance()
    hosts: tuple[str, ...] = ()
    probes: tuple[str, ...] = ()
    shows_apps: bool = False
    app_hosts: tuple[Profile, ...] = ()
    jobs: int = 4
    min_coverage: float | None = None


async def check(
    server: Server, options: CheckOptions, listener: Listener, stop: asyncio.Event | None = None
) -> Report:
    for name in options.probes:
        if name not in PROBES:
            raise UsageError(
                f"there is no probe {name!r}.{did_you_mean(name, PROBES)} They are: {', '.join(PROBES)}"
            )
    shows_apps = options.shows_apps or bool(options.app_hosts)
    plan = Plan(
        sessions=check_sessions(server.target, options.protocol, options.probes, shows_apps),
        app_hosts=options.app_hosts,
        limits=options.limits,
        tools=options.tools,
        acceptance=options.acceptance,
        hosts=options.hosts,
        min_coverage=options.min_coverage,
        jobs=options.jobs if isinstance(server.target, Command) else 1,  # a URL's sessions share one process
    )
    amend = partial(_amend, server, options, shows_apps)
    return await execute_and_store(plan, {DEFAULT_SERVER: server}, server.label, listener, stop, amend=amend)


def _amend(server: Server, options: CheckOptions, shows_apps: bool, report: Report) -> None:
    """A check that left out what it was asked for is no pass."""
    if isinstance(server.target, ServerObject):
        report.notes.append("it ran in process, so its stdout, framing and shutdown were not checked")
    tried = {result.name for result in report.results if result.verdict is not Verdict.SKIPPED}
    only_opened = tried <= _PRELIMINARY and not tried & set(options.probes)
    if options.probes and only_opened and report.verdict is Verdict.PASSED:
        report.verdict = Verdict.INCONCLUSIVE
        report.notes.append("no probe that was named applies to this server")
    has_shown = any(name.startswith(("view ", "handshake ")) for name in tried)
    if shows_apps and not has_shown and report.verdict is Verdict.PASSED:
        report.verdict = Verdict.INCONCLUSIVE
        report.notes.append("no app was shown: a tool names its view in _meta.ui.resourceUri")
