"""What the sessions of one run share."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mcprig.apps.browser import SharedBrowser
from mcprig.core.events import Listener, TrialFinished
from mcprig.core.finding import Finding
from mcprig.core.plan import Plan, SessionPlan
from mcprig.core.protocol import Era
from mcprig.core.record import EvidenceRecord
from mcprig.core.secrets import redactor_for
from mcprig.core.target import Command, Server
from mcprig.engine.cancellation import Cancellations
from mcprig.engine.findings import finalize
from mcprig.engine.scheduling import ConcurrencyLimit, LocalRateLimit, RateLimit
from mcprig.rules.context import ServerRuleState

if TYPE_CHECKING:
    from mcprig.agents.manual import ManualConsole
    from mcprig.engine.upstreams import RunUpstreams
    from mcprig.models.model import ModelPool

LineLocator = Callable[[str, Sequence[str | int]], int | None]  # the line of a place in a spec file


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"


class RunContext:
    def __init__(
        self,
        plan: Plan,
        servers: Mapping[str, Server],
        stop: asyncio.Event | None = None,
        *,
        locate: LineLocator | None = None,
        models: "ModelPool | None" = None,
        variables: Mapping[str, str] = {},
    ) -> None:
        """Setting `stop` ends the run early. `variables` are laid over the environment's, for the specs."""
        self.id = new_run_id()
        self.plan, self.settings, self.servers = plan, plan.settings, servers
        self.stop = stop or asyncio.Event()
        self.locate, self.models, self.variables = locate, models, variables
        self.emit: Listener = lambda event: None
        self.redactor = redactor_for(servers.values())
        self.rule_states = {
            name: ServerRuleState(self.redactor, plan.settings.limits, plan.hosts) for name in servers
        }
        self.upstreams: RunUpstreams | None = None
        if any(map(plan.has_upstream, plan.sessions)):
            from mcprig.engine import upstreams

            self.upstreams = upstreams.RunUpstreams(plan, servers, variables)
        self.browser = SharedBrowser()
        self.manual_console: ManualConsole | None = None
        # `ready`, and a spec's `check` and `catalog`, are whole actions, which lie above the engine.
        self.run_action: Callable[[RunContext, SessionPlan], Awaitable[None]] | None = None

        targets = (server.target for server in servers.values())
        may_download = any(isinstance(target, Command) and target.is_launcher for target in targets)
        self.concurrency = ConcurrencyLimit(plan.jobs, first_alone=may_download)
        self.rate_limit: RateLimit = LocalRateLimit(plan.settings.tools.rate)
        self.cancellations = Cancellations()
        self.has_bailed = False
        # By session: what gives the evidence so far of its trial that is under way, if it has one.
        self.under_way: dict[str, Callable[[], TrialFinished | None]] = {}

        self.baselines: dict[str, dict[Path, bytes]] = {}  # each folder's digests, before any was updated
        self.listed_for_coverage: set[str] = set()  # names of servers
        self._eras: dict[str, asyncio.Future[Era | None]] = defaultdict(asyncio.Future)

        # A fleet's worker sets these.
        self.defers_judging = False
        self.before_write: Callable[[], Awaitable[None]] | None = None  # runs before anything that may write
        self.keep_failure: Callable[[TrialFinished], Awaitable[None]] | None = None  # before its teardown

    def finalize(self, findings: Iterable[Finding], records: Sequence[EvidenceRecord] = ()) -> list[Finding]:
        return finalize(findings, self.redactor, self.settings, records)

    async def era_of(self, session: str) -> Era | None:
        """The era in which a session opened, or None once it is clear that it will not."""
        return await asyncio.shield(self._eras[session])

    def announce_era(self, session: str, era: Era | None) -> None:
        if not self._eras[session].done():
            self._eras[session].set_result(era)
