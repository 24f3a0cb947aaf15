"""What the sessions of one run share."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mcprig.apps.browser import SharedBrowser
from mcprig.core.events import Listener
from mcprig.core.plan import Plan
from mcprig.core.protocol import Era
from mcprig.core.secrets import redactor_for
from mcprig.core.target import Command, Server
from mcprig.engine.cancellation import Cancellations
from mcprig.engine.scheduling import ConcurrencyLimit, LocalRateLimit, RateLimit
from mcprig.rules.context import ServerContext

if TYPE_CHECKING:
    from mcprig.agents.manual import ManualConsole
    from mcprig.models.model import ModelPool

LineLocator = Callable[[str, Sequence[str | int]], int | None]  # the line of a place in a spec file


class RunContext:
    def __init__(
        self,
        plan: Plan,
        servers: Mapping[str, Server],
        emit: Listener,
        locate: LineLocator | None,
        roster: "ModelPool | None" = None,
        id: str = "",
        desk: "ManualConsole | None" = None,
        halts: Cancellations | None = None,
        variables: Mapping[str, str] = {},
    ) -> None:
        self.variables = variables  # for the specs' references, over the environment's
        # Each folder's digests, from before any was updated.
        self.baselines: dict[str, dict[Path, bytes]] = {}
        self.id = id
        self.desk = desk
        self.halts = halts or Cancellations()
        self.browser = SharedBrowser()
        self.roster = roster
        self.plan = plan
        self.servers = servers
        self.emit = emit
        self.locate = locate
        self.has_bailed = False
        self.surveyed: set[str] = set()  # the servers whose lists are known, for coverage
        self.defers_judging = False
        self.before_a_write: Callable[[], Awaitable[None]] | None = None  # or what may be one
        self.pacer: RateLimit = LocalRateLimit(plan.tools.rate)
        targets = [server.target for server in servers.values()]
        may_download = any(isinstance(target, Command) and target.is_launcher for target in targets)
        self.gate = ConcurrencyLimit(plan.jobs, first_alone=may_download)
        self.redactor = redactor_for(servers.values())
        self.settings = {name: ServerContext(self.redactor, plan.limits, plan.hosts) for name in servers}
        loop = asyncio.get_running_loop()
        self._eras: dict[str, asyncio.Future[Era | None]] = {
            session.id: loop.create_future() for session in plan.sessions if not session.suite
        }

    async def era_of(self, session: str) -> Era | None:
        """The era in which a session opened, or None once it is clear that it will not."""
        return await asyncio.shield(self._eras[session])

    def announce(self, session: str, era: Era | None) -> None:
        if session in self._eras and not self._eras[session].done():
            self._eras[session].set_result(era)
