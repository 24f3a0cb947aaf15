"""Any client at all, with a person at it."""

import socket
from typing import Protocol

from mcprig.agents.external import AgentError, ProxiedServers, proxy_session
from mcprig.agents.proxy_server import ProxyServer
from mcprig.core.evals import MANUAL
from mcprig.core.secrets import Redactor
from mcprig.core.transcript import ExternalAgent, Round, Screenshot, Transcript, Turn


class ManualOperator(Protocol):
    async def answer(
        self, prompt: str, urls: dict[str, str], is_first: bool
    ) -> tuple[str, Screenshot | None]:
        """What the client said, and what it looked like."""


class ManualConsole:
    """It lasts for the run, so that the person adds its URL to their client only once."""

    def __init__(self, person: ManualOperator, port: int) -> None:
        self.person = person
        self.has_served_tools = False
        self._port = port
        self._door: ProxyServer | None = None

    async def door(self, redactor: Redactor) -> ProxyServer:
        if self._door is None:
            try:
                listener = socket.create_server(("127.0.0.1", self._port))
            except OSError as error:
                raise AgentError(
                    f"cannot listen on port {self._port}: {error.strerror}", "Give another --manual-port."
                ) from error
            self._door = ProxyServer(redactor.raw)
            await self._door.open(listener, f"http://127.0.0.1:{listener.getsockname()[1]}")
        return self._door

    async def close(self) -> None:
        if self._door:
            await self._door.close()


class ManualAgent:
    def __init__(self, desk: ManualConsole, redactor: Redactor) -> None:
        self._desk, self._redactor = desk, redactor
        self.transcript = Transcript(harness=ExternalAgent(name=MANUAL, version="", is_sandboxed=False))

    async def close(self) -> None:
        pass

    async def ask(self, prompt: str, servers: ProxiedServers) -> Round:
        desk, rounds = self._desk, self.transcript.rounds
        rounds.append(this := Round(prompt=self._redactor.text(prompt)))
        async with proxy_session(await desk.door(self._redactor), servers, self._redactor) as met:
            answer, this.screenshot = await desk.person.answer(this.prompt, met.urls, len(rounds) == 1)
        this.turns = met.witness.turns(servers.shown())
        met.raise_a_servers_failure()
        desk.has_served_tools |= all(relay.has_listed_tools for relay in met.relays)
        if not (desk.has_served_tools or this.calls):
            raise AgentError(
                "no client asked for the server's tools",
                "Add the URL to the client before you give it the prompt.",
            )
        if not answer.strip():
            raise AgentError(
                "no answer was pasted", "Paste the client's answer, and end it with a line of one dot."
            )
        this.answer = self._redactor.text(answer)
        this.turns.append(Turn(text=this.answer))
        return this
