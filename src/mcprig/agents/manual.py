"""The manual agent: a human operator runs the prompt in any client, and pastes its answer."""

import socket
from collections.abc import Callable
from typing import Protocol

from mcprig.agents.external import AgentError, ProxiedServers, proxy_session
from mcprig.agents.proxy_server import ProxyServer
from mcprig.core.evals import MANUAL
from mcprig.core.secrets import Redactor
from mcprig.core.transcript import ExternalAgent, ModelTurn, PromptRound, Screenshot, Transcript

_REFRESH = "Reconnect the client or refresh its tools, since `hide` or `describe` differs for this test."


class ManualOperator(Protocol):
    async def answer(
        self, prompt: str, urls: dict[str, str], is_first: bool, preparations: list[str]
    ) -> tuple[str, Screenshot | None]:
        """Returns the client's answer, and a screenshot of the client if there is one.

        `preparations` are what to do in the client before the prompt is sent.
        """


class ManualConsole:
    """The console lasts for the whole run, so that the operator adds its URL to the client only once."""

    def __init__(self, operator: ManualOperator, port: int) -> None:
        self.operator = operator
        self.has_served_tools = False
        self.served_changes: object = None  # how a test had changed the tools when they were last listed
        self._port = port
        self._proxy: ProxyServer | None = None

    async def proxy(self, redactor: Redactor) -> ProxyServer:
        if self._proxy is None:
            try:
                listener = socket.create_server(("127.0.0.1", self._port))
            except OSError as error:
                message = f"cannot listen on port {self._port}: {error.strerror}"
                raise AgentError(message, "Give another --manual-port.") from error
            self._proxy = ProxyServer(redactor.raw)
            await self._proxy.open(listener, f"http://127.0.0.1:{listener.getsockname()[1]}")
        return self._proxy

    async def close(self) -> None:
        if self._proxy:
            await self._proxy.close()


class ManualAgent:
    def __init__(self, console: ManualConsole, system: str | None, redactor: Redactor) -> None:
        self._console, self._redactor = console, redactor
        harness = ExternalAgent(name=MANUAL, version="", is_sandboxed=False)
        self.transcript = Transcript(system=redactor.text(system or ""), harness=harness)
        self.turns_so_far: Callable[[], list[ModelTurn]] | None = None  # of a prompt that has not ended

    async def close(self) -> None:
        pass

    async def ask(self, prompt: str, servers: ProxiedServers) -> PromptRound:
        console, rounds = self._console, self.transcript.rounds
        rounds.append(current := PromptRound(prompt=self._redactor.text(prompt)))
        is_first, preparations = len(rounds) == 1, []
        changes = servers.interceptor.overrides.hidden, servers.interceptor.overrides.overlays
        # A client keeps its list of tools from one conversation to the next.
        if is_stale := console.has_served_tools and changes != console.served_changes:
            preparations.append(_REFRESH)
        if is_first and self.transcript.system:
            preparations.append(f"Give the client these instructions for this test: {self.transcript.system}")
        async with proxy_session(await console.proxy(self._redactor), servers, self._redactor) as session:
            self.turns_so_far = lambda: session.builder.turns(servers.visible_tools())
            answer, current.screenshot = await console.operator.answer(
                current.prompt, session.urls, is_first, preparations
            )
        current.turns, self.turns_so_far = self.turns_so_far(), None
        session.raise_server_failure()
        if all(relay.has_listed_tools for relay in session.relays):
            console.has_served_tools, console.served_changes = True, changes
        elif is_stale:
            raise AgentError("the client still had the tools of an earlier test", _REFRESH)
        if not (console.has_served_tools or current.calls):
            fix = "Add the URL to the client before you give it the prompt."
            raise AgentError("no client asked for the server's tools", fix)
        if not answer.strip():
            fix = "Paste the client's answer, and end it with a line of one dot."
            raise AgentError("no answer was pasted", fix)
        current.answer = self._redactor.text(answer)
        current.turns.append(ModelTurn(text=current.answer))
        return current
