"""A coding agent's CLI, for one trial.

Its exit code never makes a pass: only the proxy and the gateway are believed.
"""

import asyncio
import uuid
from pathlib import Path
from time import monotonic
from typing import Any

from mcprig.agents.builtin import ReplyTruncated
from mcprig.agents.clis.adapter import CliContext
from mcprig.agents.external import AgentError, ProxiedServers, ProxySession, proxy_session
from mcprig.agents.naming import CliRelease
from mcprig.agents.proxy_server import ProxyServer
from mcprig.agents.sandbox import AgentSandbox
from mcprig.core.errors import UsageError
from mcprig.core.evals import AgentSettings
from mcprig.core.jsonvalue import JsonObject, objects_in
from mcprig.core.limits import MEGABYTE
from mcprig.core.secrets import MASK, Redactor
from mcprig.core.text import quote, seconds
from mcprig.core.transcript import ExternalAgent, Round, Transcript
from mcprig.matchers.observed import parsed
from mcprig.models.gateway import ModelExchange, ModelGateway
from mcprig.models.model import Model
from mcprig.sandbox.helper import HelperProcess
from mcprig.sandbox.installs import find_node

_LONGEST_TRACE = 2 * MEGABYTE
_READ_ITS_OUTPUT = "Read its last output. `mcprig doctor` checks the set-up."


class CliAgent:
    def __init__(
        self, cli: CliRelease, model: Model, settings: AgentSettings, redactor: Redactor, is_sandboxed: bool
    ) -> None:
        self._cli, self._model, self._settings, self._redactor = cli, model, settings, redactor
        self._harness = ExternalAgent(name=cli.adapter.name, version=cli.version, is_sandboxed=is_sandboxed)
        self.transcript = Transcript(system=redactor.text(settings.system or ""), harness=self._harness)
        self._api = next(api for api in model.access.apis if api in cli.adapter.apis)
        name = Path(model.access.model).stem if model.access.script else model.access.model
        self._gateway = ModelGateway(model, self._api, name, self._admit)
        self._door = ProxyServer(redactor.raw, self._gateway)
        self._booth: AgentSandbox | None = None
        self._session = str(uuid.uuid4())
        self._earlier: list[JsonObject] | None = None

    async def close(self) -> None:
        self._gateway.revoke()
        try:
            await self._gateway.drain(0)
            await self._door.close()
        finally:
            if self._booth:
                self._booth.remove()

    async def ask(self, prompt: str, servers: ProxiedServers) -> Round:
        booth = self._booth or await self._prepare()
        self.transcript.rounds.append(this := Round(prompt=self._redactor.text(prompt)))
        self._is_out_of_turns, self._had_its_tools = asyncio.Event(), True
        async with proxy_session(self._door, servers, self._redactor) as self._met:
            process, has_ended = await self._run(booth, this.prompt)
        witness = self._met.witness
        this.turns = witness.turns(servers.shown()) if witness.passages else []
        self.transcript.alterations += witness.alterations
        self._raise_what_went_wrong(this, process, has_ended)
        main = [
            each for each in witness.passages if each.model_input.tools
        ] or witness.passages  # others may name a chat
        if (last := main[-1].completion) and last.is_truncated:
            raise ReplyTruncated
        if not self._is_out_of_turns.is_set():
            if last is None or last.message.tool_calls:
                raise self._trouble("ended before its model had answered", process)
            this.answer = self._redactor.text(last.message.text)
        return this

    async def _prepare(self) -> AgentSandbox:
        cli, node = self._cli, find_node(self._cli.adapter.oldest_node)
        if not (cli.folder.is_dir() and node):
            raise AgentError(
                f"{cli.adapter.name} {cli.version} is not installed", f"Install it with: {cli.setup}"
            )
        booth = self._booth = AgentSandbox(cli.folder / "node_modules", node, self._harness.is_sandboxed)
        self._deadline = monotonic() + self._settings.timeout
        await self._door.open(*booth.listen())
        return booth

    def _admit(self, passage: ModelExchange) -> bool:
        met: ProxySession = self._met
        if len(met.witness.passages) >= self._settings.max_turns:
            self._is_out_of_turns.set()
            return False
        if not met.witness.passages:
            self._had_its_tools = all(relay.has_listed_tools for relay in met.relays)
        met.witness.passages.append(passage)
        return True

    async def _run(self, booth: AgentSandbox, prompt: str) -> tuple[HelperProcess, bool]:
        """With whether it ended by itself."""
        invocation, began = self._cli.adapter.invoke(self._setting(booth)), monotonic()
        try:
            helper = await HelperProcess.start(booth.command(invocation))
        except UsageError as error:
            raise AgentError(
                error.message, f"Delete {self._cli.folder}, and run: {self._cli.setup}"
            ) from error
        stops = (
            self._gateway.has_failed,
            self._is_out_of_turns,
            *(relay.has_failed for relay in self._met.relays),
        )
        waits: list[asyncio.Future[Any]] = [asyncio.ensure_future(event.wait()) for event in stops]
        try:
            helper.process.write(prompt.encode())
            helper.process.close_stdin()
            await asyncio.wait(
                [helper.process.exited, *waits],
                timeout=self._deadline - began,
                return_when=asyncio.FIRST_COMPLETED,
            )
            if has_ended := helper.process.exited.done():
                await helper.process.drain()
                await self._gateway.drain(2)
        finally:
            for wait in waits:
                wait.cancel()
            if not helper.process.exited.done():
                self._gateway.revoke()
            await helper.process.kill()
            self._keep_trace(helper, monotonic() - began)
        self._harness.is_trace_incomplete |= not has_ended
        return helper, has_ended

    def _setting(self, booth: AgentSandbox) -> CliContext:
        return CliContext(
            home=booth.home,
            modules=booth.modules,
            installed=self._cli.folder / "node_modules",
            node=booth.node,
            gateway=self._door.url,
            key=self._gateway.key,
            model=self._gateway.name,
            api=self._api,
            max_tokens=self._model.access.max_tokens,
            servers=self._met.urls,
            system=self.transcript.system or None,
            session=self._session,
            earlier=self._earlier,
            has_tool_search=self._cli.has_tool_search,
            has_own_tools=booth.is_sandboxed,
        )

    def _keep_trace(self, helper: HelperProcess, took: float) -> None:
        harness, text = self._harness, helper.stdout.decode(errors="replace")
        self._earlier = [*(self._earlier or ()), *objects_in(list(map(parsed, text.split("\n")[:20])))]
        whole = harness.trace + self._redactor.text(text).replace(self._gateway.key, MASK)
        harness.is_trace_shortened |= len(whole) > _LONGEST_TRACE
        harness.trace = (
            whole[: whole.rfind("\n", 0, _LONGEST_TRACE) + 1] if len(whole) > _LONGEST_TRACE else whole
        )
        harness.sandbox_ms = round(harness.sandbox_ms + took * 1000, 1)

    def _raise_what_went_wrong(self, this: Round, helper: HelperProcess, has_ended: bool) -> None:
        self._met.raise_a_servers_failure()
        if self._gateway.failure:
            raise self._gateway.failure
        own = (use for turn in this.turns for use in turn.harness_calls)
        if question := next((use for use in own if use.name in self._cli.adapter.questions), None):
            message = (
                f"{self._cli.adapter.name} asked a question, with nobody to answer it: "
                f"{quote(question.arguments, 300)}"
            )
            raise AgentError(message, "Put what it asked for into the prompt.")
        if not (has_ended or self._is_out_of_turns.is_set()):
            raise self._trouble(
                f"did not end within {seconds(self._settings.timeout)}",
                helper,
                "Raise --agent-timeout, or read its last output.",
            )
        if has_ended and helper.process.status and not self._is_out_of_turns.is_set():
            raise self._trouble(helper.process.describe_exit(), helper)
        if not this.turns:
            raise self._trouble("ended without asking its model anything", helper)
        if not self._had_its_tools:
            raise self._trouble(
                "asked its model before it had listed the server's tools",
                helper,
                "The server may start too slowly for this client.",
            )

    def _trouble(self, what: str, helper: HelperProcess, fix: str = _READ_ITS_OUTPUT) -> AgentError:
        return AgentError(
            f"{self._cli.adapter.name} {what}",
            fix,
            (helper.tail() or "").replace(self._gateway.key, MASK) or None,
        )
