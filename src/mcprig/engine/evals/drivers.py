"""Drivers give each kind of agent the servers in the way that it takes them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from mcprig.agents.builtin import BuiltinAgent
from mcprig.agents.toolbox import Toolbox, ToolProvider
from mcprig.core.evals import AgentSettings
from mcprig.core.evidence import Exchange
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.secrets import Redactor
from mcprig.core.transcript import PromptRound, Transcript
from mcprig.engine.failures import StepFailure
from mcprig.engine.server_session import ServerSession
from mcprig.models.chat import ChatModel, ModelError
from mcprig.rules.steps import AGENT_RUNS
from mcprig.wire.interception import ToolInterceptor

if TYPE_CHECKING:
    from mcprig.agents.cli_agent import CliAgent
    from mcprig.agents.manual import ManualAgent

Sessions = Mapping[str, ServerSession]
CheckTools = Callable[[Toolbox], None]


class AgentDriver(ABC):
    transcript: Transcript
    toolbox: Toolbox  # of the latest prompt
    code: str | None = None  # a number that only its screenshots show, to prove that a judge saw them
    hidden_app: str | None = None  # a tool whose app is not in them, since the tool did not really run

    def __init__(self, settings: AgentSettings, interceptor: ToolInterceptor, redactor: Redactor) -> None:
        self._settings, self._interceptor, self._redactor = settings, interceptor, redactor
        self.definitions: dict[str, JsonObject] = {}  # of every tool that the agent has been offered

    @abstractmethod
    async def ask(
        self, prompt: str, sessions: Sessions, timeout: float | None, check: CheckTools
    ) -> PromptRound:
        """`check` is given the tools as soon as they are known."""

    def update_transcript(self) -> None:  # noqa: B027
        """Adds what has happened so far in a prompt that has not ended."""

    async def close(self) -> None:  # noqa: B027
        pass

    async def _load_tools(self, sessions: Sessions, timeout: float | None, *, refresh: bool) -> Toolbox:
        providers = {}
        for name, session in sessions.items():
            tools = await session.tools(refresh=refresh)
            assert session.identity is not None
            providers[name] = ToolProvider(
                tools=list(tools.values()),
                instructions=session.identity.instructions,
                revision=session.identity.protocol,
                call=partial(_call_tool, session, timeout),
            )
        schemas = next(iter(sessions.values())).schemas
        self.toolbox = Toolbox(
            providers, self._interceptor, self._redactor, schemas, self._settings.prefix_tools
        )
        self.definitions |= self.toolbox.definitions()
        return self.toolbox


async def _call_tool(
    session: ServerSession, timeout: float | None, name: str, arguments: JsonObject
) -> Exchange:
    client = await session.client()
    await session.before_call(name)
    return await client.exchange("tools/call", {"name": name, "arguments": arguments}, timeout=timeout)


class BuiltinDriver(AgentDriver):
    def __init__(
        self, settings: AgentSettings, interceptor: ToolInterceptor, redactor: Redactor, model: ChatModel
    ) -> None:
        super().__init__(settings, interceptor, redactor)
        self.agent = BuiltinAgent(model, settings, redactor)
        self.transcript = self.agent.transcript

    async def ask(
        self, prompt: str, sessions: Sessions, timeout: float | None, check: CheckTools
    ) -> PromptRound:
        check(
            toolbox := await self._load_tools(sessions, timeout, refresh=True)
        )  # a call may have changed them
        try:
            return await self.agent.ask(prompt, toolbox)
        except ModelError as error:
            error.tool = toolbox.server_side_name(error.tool)
            raise


class ExternalDriver(AgentDriver):
    """The agent opens the connection itself, so the tools are known only once it has."""

    def __init__(
        self,
        settings: AgentSettings,
        interceptor: ToolInterceptor,
        redactor: Redactor,
        agent: "CliAgent | ManualAgent",
    ) -> None:
        super().__init__(settings, interceptor, redactor)
        self._agent, self.transcript = agent, agent.transcript

    async def ask(
        self, prompt: str, sessions: Sessions, timeout: float | None, check: CheckTools
    ) -> PromptRound:
        from mcprig.agents.external import AgentError, ProxiedServers

        servers = ProxiedServers(sessions=sessions, interceptor=self._interceptor, timeout=timeout)
        try:
            round = await self._agent.ask(prompt, servers)
        except AgentError as error:
            raise StepFailure.of(AGENT_RUNS, str(error), fix=error.fix, stderr=error.output) from None
        except ModelError as error:
            error.tool = error.tool and error.tool.split("__", 2)[-1]
            raise
        check(await self._load_tools(sessions, timeout, refresh=False))
        return round

    def update_transcript(self) -> None:
        if self._agent.turns_so_far:
            self.transcript.rounds[-1].turns = self._agent.turns_so_far()

    async def close(self) -> None:
        await self._agent.close()
