"""Does the server speak the protocol, and will hosts accept its tools?"""

import asyncio
from collections.abc import Container

from msgspec import Struct

from mcprig.actions.failing_tools import FailingTools
from mcprig.actions.listeners import on_each_trial
from mcprig.actions.stored_run import execute_and_store
from mcprig.core.apps import Profile
from mcprig.core.events import Listener
from mcprig.core.plan import DEFAULT_SERVER, Plan
from mcprig.core.results import Report, Verdict
from mcprig.core.settings import RunSettings
from mcprig.core.target import Command, Server, ServerObject
from mcprig.engine import RunContext
from mcprig.engine.verdicts import withhold_pass
from mcprig.planning.servers import with_other_user
from mcprig.planning.upstreams import deepened
from mcprig.probes.auth import OTHER_TOKEN_TRIAL
from mcprig.probes.plan import check_sessions, require_probes
from mcprig.rules.lists import OFFERS_SOMETHING

_PRELIMINARY = {"open", "negotiation", "lists"}


class CheckOptions(Struct, frozen=True, kw_only=True):
    settings: RunSettings = RunSettings()
    hosts: tuple[str, ...] = ()
    probes: tuple[str, ...] = ()
    shows_apps: bool = False
    app_hosts: tuple[Profile, ...] = ()
    jobs: int = 4
    deep: bool = False
    other_bearer_env: str | None = None


async def check(
    server: Server, options: CheckOptions, listener: Listener, stop: asyncio.Event | None = None
) -> Report:
    prepared = PreparedCheck(server, options, stop)
    return await execute_and_store(
        prepared.run, server.label, prepared.listening(listener), amend=prepared.amend
    )


class PreparedCheck:
    def __init__(self, server: Server, options: CheckOptions, stop: asyncio.Event | None = None) -> None:
        require_probes(options.probes)
        if options.other_bearer_env is not None:
            server = with_other_user(server, options.other_bearer_env)
        self._notes: list[str] = []
        settings = options.settings
        if options.deep:
            server, settings, self._notes = deepened(server, settings)
        self._server, self._probes = server, options.probes
        self._shows_apps = options.shows_apps or bool(options.app_hosts)
        # A URL's sessions share one process. A crash beside another process is tried again alone, and that
        # would show nothing if it took an earlier write, which is never repeated.
        runs_side_by_side = isinstance(server.target, Command) and not settings.tools.allows_writing
        plan = Plan(
            sessions=check_sessions(server.target, settings.protocol, options.probes, self._shows_apps),
            app_hosts=options.app_hosts,
            settings=settings,
            hosts=options.hosts,
            jobs=options.jobs if runs_side_by_side else 1,
        )
        self.run = RunContext(plan, {DEFAULT_SERVER: server}, stop)
        self._failing = FailingTools(self.run.redactor)

    def listening(self, listener: Listener) -> Listener:
        """What the run must be given, for `amend` to know its trials."""
        return on_each_trial(self._failing.add, listener)

    def amend(self, report: Report) -> None:
        report.notes += self.warnings(report)
        self.require_whole(report)

    def warnings(self, report: Report, explained: Container[str] = ()) -> list[str]:
        """The errors of the `explained` tools have their cause in some finding."""
        return [*self._notes, *self._failing.warnings(report.upstream is None, explained)]

    def require_whole(self, report: Report) -> None:
        """Withholds a pass from a check that did not run the probes or apps that it was asked for."""
        if isinstance(self._server.target, ServerObject):
            report.notes.append("it ran in process, so its stdout, framing and shutdown were not checked")
        unused = (
            each
            for each in report.results
            if each.name == OTHER_TOKEN_TRIAL and each.verdict is Verdict.SKIPPED
        )
        report.notes += [f"--other-bearer-env showed nothing: {each.reason}" for each in unused]
        ran = {result.name for result in report.results if result.verdict is not Verdict.SKIPPED}
        only_opened = ran <= _PRELIMINARY and not ran & set(self._probes)
        if self._probes and only_opened:
            withhold_pass(report, "no probe that was named applies to this server")
        if any(finding.rule == OFFERS_SOMETHING.id and not finding.suppressed for finding in report.findings):
            withhold_pass(report, "the server offers nothing that a host could use")
        has_shown = any(name.startswith(("view ", "handshake ")) for name in ran)
        if self._shows_apps and not has_shown:
            skipped = (
                f"{each.name}: {each.reason}" for each in report.results if each.name.startswith("view ")
            )
            why = next(skipped, "a tool names its view in _meta.ui.resourceUri")
            withhold_pass(report, f"no app was shown: {why}")
