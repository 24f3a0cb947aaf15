"""Gives each kind of agent the servers in the way that it takes them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING
from zlib import crc32

from mcprig.agents.builtin import BuiltinAgent
from mcprig.agents.toolbox import Toolbox, ToolProvider
from mcprig.core.catalog import ListKind
from mcprig.core.evals import BUILTIN, SHOWING, AgentSettings, Variant
from mcprig.core.evidence import Exchange, Intent
from mcprig.core.finding import Blame
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.transcript import Round, Transcript
from mcprig.engine.context import RunContext
from mcprig.engine.failures import StepFailure
from mcprig.engine.server_session import ServerSession
from mcprig.models.chat import ChatModel, ModelError
from mcprig.probes import ProbeContext
from mcprig.wire.errors import NoAnswer
from mcprig.wire.interception import ToolInterceptor

if TYPE_CHECKING:
    from mcprig.agents.cli_agent import CliAgent
    from mcprig.agents.manual import ManualAgent

Sessions = Mapping[str, ServerSession]


class AgentDriver:
    transcript: Transcript
    code: str | None = None  # that its screenshots show, and nothing else does
    unshown: str | None = None  # a tool whose app is not in them, since it did not really run

    def __init__(self, run: RunContext, settings: AgentSettings, stand_in: ToolInterceptor) -> None:
        self._run, self._settings, self._stand_in = run, settings, stand_in

    async def ask(
        self, prompt: str, links: Sessions, timeout: float | None, check: Callable[[Toolbox], None]
    ) -> Round:
        """`check` is given the tools as soon as they are known."""
        raise NotImplementedError

    async def close(self) -> None:
        pass

    async def _toolbox(self, links: Sessions, timeout: float | None, *, anew: bool) -> Toolbox:
        sources = {name: await self._source(link, timeout, anew) for name, link in links.items()}
        schemas = self._run.settings[next(iter(links.values())).name].schemas
        return Toolbox(sources, self._stand_in, self._run.redactor, schemas, self._settings.prefix_tools)

    async def _source(self, link: ServerSession, timeout: float | None, anew: bool) -> ToolProvider:
        client = await link.client()
        if client.identity.declares("tools") and (anew or not link.catalog.has_listed(ListKind.TOOLS)):
            page = (await client.listing(ListKind.TOOLS, Intent.SURVEY)).pages[-1]
            if page.response is None:
                raise NoAnswer(page)
            if page.result is None:
                fix = "Repair tools/list. `mcprig check` says more."
                raise StepFailure.one("tool-listed", f"tools/list got {page.outcome}", fix, Blame.SERVER)
        return ToolProvider(
            tools=list(link.catalog.named(ListKind.TOOLS).values()),
            instructions=client.identity.instructions,
            revision=client.identity.protocol,
            call=partial(self._call, link, timeout),
        )

    async def _call(
        self, link: ServerSession, timeout: float | None, name: str, arguments: JsonObject
    ) -> Exchange:
        client = await link.client()
        await link.pace(name)
        try:
            return await client.exchange(
                "tools/call", {"name": name, "arguments": arguments}, timeout=timeout
            )
        except NoAnswer as error:
            await ProbeContext(link, self._run.plan, self._run.settings[link.name].schemas).recover(
                client, error
            )
            raise


class BuiltinDriver(AgentDriver):
    def __init__(
        self, run: RunContext, settings: AgentSettings, stand_in: ToolInterceptor, model: ChatModel
    ) -> None:
        super().__init__(run, settings, stand_in)
        self._agent = BuiltinAgent(model, settings, run.redactor)
        self.transcript = self._agent.transcript

    async def ask(
        self, prompt: str, links: Sessions, timeout: float | None, check: Callable[[Toolbox], None]
    ) -> Round:
        check(toolbox := await self._toolbox(links, timeout, anew=True))  # a call may have changed them
        try:
            return await self._agent.ask(prompt, toolbox)
        except ModelError as failure:
            failure.tool = toolbox.own_name(failure.tool)
            raise


class ExternalDriver(AgentDriver):
    """The agent opens the connection itself, so the tools are known only once it has."""

    def __init__(
        self,
        run: RunContext,
        settings: AgentSettings,
        stand_in: ToolInterceptor,
        agent: "CliAgent | ManualAgent",
    ) -> None:
        super().__init__(run, settings, stand_in)
        self._agent, self.transcript = agent, agent.transcript

    async def ask(
        self, prompt: str, links: Sessions, timeout: float | None, check: Callable[[Toolbox], None]
    ) -> Round:
        from mcprig.agents.external import AgentError, ProxiedServers

        try:
            this = await self._agent.ask(
                prompt, ProxiedServers(links=links, stand_in=self._stand_in, timeout=timeout)
            )
        except AgentError as trouble:
            raise StepFailure.one(
                "agent-runs", str(trouble), trouble.fix, Blame.ENVIRONMENT, output=trouble.output
            ) from None
        except ModelError as failure:
            failure.tool = failure.tool and failure.tool.split("__", 2)[-1]
            raise
        check(await self._toolbox(links, timeout, anew=False))
        return this

    async def close(self) -> None:
        await self._agent.close()


def screenshot_code_for(entrant: Variant) -> str:
    """The same in every run, so that a recorded judge can still read it."""
    return str(1000 + crc32(str(entrant).encode()) % 9000)


def driver_for(
    run: RunContext,
    entrant: Variant,
    settings: AgentSettings,
    stand_in: ToolInterceptor,
    model: Callable[[], ChatModel],
) -> AgentDriver:
    if entrant.agent == BUILTIN:
        return BuiltinDriver(run, settings, stand_in, model())
    if profile := SHOWING.get(entrant.agent):
        from mcprig.engine.evals.browser_driver import BrowserDriver

        return BrowserDriver(run, settings, stand_in, model(), profile, screenshot_code_for(entrant))
    from mcprig.agents.cli_agent import CliAgent
    from mcprig.agents.manual import ManualAgent
    from mcprig.agents.naming import cli_named

    assert run.roster is not None
    if cli := cli_named(entrant.agent):
        agent = CliAgent(
            cli, run.roster.models[entrant.model], settings, run.redactor, run.plan.sandboxes_agents
        )
        return ExternalDriver(run, settings, stand_in, agent)
    assert run.desk is not None
    return ExternalDriver(run, settings, stand_in, ManualAgent(run.desk, run.redactor))
