"""Runs a coding agent's CLI for one trial.

The CLI's exit code never makes a trial pass. Only what the proxy and the gateway saw counts as evidence.
"""

import asyncio
import uuid
from collections.abc import Callable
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
from mcprig.core.transcript import ExternalAgent, ModelTurn, PromptRound, Transcript
from mcprig.matchers.observed import parse_json_or_unset
from mcprig.models.gateway import ModelExchange, ModelGateway
from mcprig.models.model import Model
from mcprig.sandbox.helper import HelperProcess
from mcprig.sandbox.installs import find_node

_MAX_TRACE_LENGTH = 2 * MEGABYTE
_DEFAULT_FIX = "Read its last output. `mcprig doctor` checks the set-up."


class CliAgent:
    def __init__(
        self, cli: CliRelease, model: Model, settings: AgentSettings, redactor: Redactor, is_sandboxed: bool
    ) -> None:
        self._cli, self._model, self._settings, self._redactor = cli, model, settings, redactor
        self._harness = ExternalAgent(name=cli.adapter.name, version=cli.version, is_sandboxed=is_sandboxed)
        self.turns_so_far: Callable[[], list[ModelTurn]] | None = None  # of a prompt that has not ended
        self.transcript = Transcript(system=redactor.text(settings.system or ""), harness=self._harness)
        self._api = next(api for api in model.access.apis if api in cli.adapter.apis)
        name = Path(model.access.model).stem if model.access.script else model.access.model
        self._gateway = ModelGateway(model, self._api, name, self._admit)
        self._proxy = ProxyServer(redactor.raw, self._gateway)
        self._sandbox: AgentSandbox | None = None
        self._session_id = str(uuid.uuid4())
        self._earlier_trace: list[JsonObject] | None = None

    async def close(self) -> None:
        self._gateway.revoke()
        try:
            await self._gateway.drain(0)
            await self._proxy.close()
        finally:
            if self._sandbox:
                self._sandbox.remove()

    async def ask(self, prompt: str, servers: ProxiedServers) -> PromptRound:
        sandbox = self._sandbox or await self._prepare()
        self.transcript.rounds.append(current := PromptRound(prompt=self._redactor.text(prompt)))
        self._is_out_of_turns, self._listed_tools_first = asyncio.Event(), True
        async with proxy_session(self._proxy, servers, self._redactor) as self._proxy_session:
            builder = self._proxy_session.builder
            self.turns_so_far = lambda: (
                builder.turns(servers.visible_tools()) if builder.model_exchanges else []
            )
            process, has_ended = await self._run(sandbox, current.prompt)
        current.turns, self.turns_so_far = self.turns_so_far(), None
        self.transcript.alterations += builder.alterations
        self._raise_if_failed(current, process, has_ended)
        # A request without tools may be a side task, such as naming the chat.
        exchanges = builder.model_exchanges
        main = [exchange for exchange in exchanges if exchange.model_input.tools] or exchanges
        if (last := main[-1].completion) and last.cutoff:
            raise ReplyTruncated(last.cutoff)
        if not self._is_out_of_turns.is_set():
            if last is None or last.message.tool_calls:
                raise self._error("ended before its model had answered", process)
            current.answer = self._redactor.text(last.message.text)
        return current

    async def _prepare(self) -> AgentSandbox:
        cli, node = self._cli, find_node(self._cli.adapter.oldest_node)
        if not (cli.folder.is_dir() and node):
            message = f"{cli.adapter.name} {cli.version} is not installed"
            raise AgentError(message, f"Install it with: {cli.setup}")
        sandbox = self._sandbox = AgentSandbox(cli.folder / "node_modules", node, self._harness.is_sandboxed)
        self._deadline = monotonic() + self._settings.timeout
        await self._proxy.open(*sandbox.listen())
        return sandbox

    def _admit(self, exchange: ModelExchange) -> bool:
        session: ProxySession = self._proxy_session
        if len(session.builder.model_exchanges) >= self._settings.max_turns:
            self._is_out_of_turns.set()
            return False
        if not session.builder.model_exchanges:
            self._listed_tools_first = all(relay.has_listed_tools for relay in session.relays)
        session.builder.model_exchanges.append(exchange)
        return True

    async def _run(self, sandbox: AgentSandbox, prompt: str) -> tuple[HelperProcess, bool]:
        """Returns the process, and whether it ended by itself."""
        invocation, started = self._cli.adapter.invoke(self._cli_context(sandbox)), monotonic()
        try:
            helper = await HelperProcess.start(sandbox.command(invocation))
        except UsageError as error:
            fix = f"Delete {self._cli.folder}, and run: {self._cli.setup}"
            raise AgentError(error.message, fix) from error
        relay_failures = (relay.has_failed for relay in self._proxy_session.relays)
        stop_events = (self._gateway.has_failed, self._is_out_of_turns, *relay_failures)
        waits: list[asyncio.Future[Any]] = [asyncio.ensure_future(event.wait()) for event in stop_events]
        has_ended = False
        try:
            helper.process.write(prompt.encode())
            helper.process.close_stdin()
            endings = [helper.process.exited, *waits]
            await asyncio.wait(endings, timeout=self._deadline - started, return_when="FIRST_COMPLETED")
            if has_ended := helper.process.exited.done():
                await helper.process.drain()
                await self._gateway.drain(2)
        finally:
            for wait in waits:
                wait.cancel()
            if not helper.process.exited.done():
                self._gateway.revoke()
            await helper.process.kill()
            self._record_trace(helper, monotonic() - started)
            self._harness.is_trace_incomplete |= not has_ended
        return helper, has_ended

    def _cli_context(self, sandbox: AgentSandbox) -> CliContext:
        return CliContext(
            home=sandbox.home,
            modules=sandbox.modules,
            installed=self._cli.folder / "node_modules",
            node=sandbox.node,
            gateway=self._proxy.url,
            key=self._gateway.key,
            model=self._gateway.name,
            api=self._api,
            max_tokens=self._model.access.max_tokens,
            servers=self._proxy_session.urls,
            system=self.transcript.system or None,
            session=self._session_id,
            earlier=self._earlier_trace,
            has_tool_search=self._cli.has_tool_search,
            has_own_tools=sandbox.is_sandboxed,
        )

    def _record_trace(self, helper: HelperProcess, duration: float) -> None:
        harness, text = self._harness, helper.stdout.decode(errors="replace")
        first_events = objects_in(list(map(parse_json_or_unset, text.split("\n")[:20])))
        self._earlier_trace = [*(self._earlier_trace or ()), *first_events]
        trace = harness.trace + self._redactor.text(text).replace(self._gateway.key, MASK)
        if len(trace) > _MAX_TRACE_LENGTH:
            harness.is_trace_shortened = True
            trace = trace[: trace.rfind("\n", 0, _MAX_TRACE_LENGTH) + 1]
        harness.trace = trace
        harness.sandbox_ms = round(harness.sandbox_ms + duration * 1000, 1)

    def _raise_if_failed(self, current: PromptRound, helper: HelperProcess, has_ended: bool) -> None:
        self._proxy_session.raise_server_failure()
        if self._gateway.failure:
            raise self._gateway.failure
        harness_calls = (use for turn in current.turns for use in turn.harness_calls)
        if question := next((use for use in harness_calls if use.name in self._cli.adapter.questions), None):
            arguments = quote(question.arguments, 300)
            message = f"{self._cli.adapter.name} asked a question, with nobody to answer it: {arguments}"
            raise AgentError(message, "Put what it asked for into the prompt.")
        if not (has_ended or self._is_out_of_turns.is_set()):
            fix = "Raise --agent-timeout, or read its last output."
            raise self._error(f"did not end within {seconds(self._settings.timeout)}", helper, fix)
        if has_ended and helper.process.status and not self._is_out_of_turns.is_set():
            raise self._error(helper.process.describe_exit(), helper)
        if not current.turns:
            raise self._error("ended without asking its model anything", helper)
        if not self._listed_tools_first:
            fix = "The server may start too slowly for this client."
            raise self._error("asked its model before it had listed the server's tools", helper, fix)

    def _error(self, problem: str, helper: HelperProcess, fix: str = _DEFAULT_FIX) -> AgentError:
        output = (helper.tail() or "").replace(self._gateway.key, MASK)
        return AgentError(f"{self._cli.adapter.name} {problem}", fix, output or None)
