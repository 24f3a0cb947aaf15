"""A session whose steps are not planned: a program makes them up as it goes. The rules judge each one."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from mcprig.core.evidence import Record, Stderr
from mcprig.core.finding import Finding, Level
from mcprig.core.plan import DEFAULT_SERVER, Plan
from mcprig.core.secrets import redacted_finding
from mcprig.core.target import Server
from mcprig.core.text import last_lines
from mcprig.engine.context import RunContext
from mcprig.engine.scheduling import SlotHolder
from mcprig.engine.server_session import ServerSession
from mcprig.probes import ProbeContext
from mcprig.rules import Grader
from mcprig.wire.answers import ClientAnswers
from mcprig.wire.client import McpClient
from mcprig.wire.errors import NoAnswer

T = TypeVar("T")


class LiveSession:
    def __init__(self, plan: Plan, server: Server, answers: ClientAnswers) -> None:
        """`plan` has one session, with no cases."""
        (session,) = plan.sessions
        self._run = run = RunContext(plan, {DEFAULT_SERVER: server}, lambda event: None, None)
        self.redactor = run.redactor
        self.link = ServerSession(run, session, DEFAULT_SERVER, SlotHolder(run.gate))
        self.link.answers = answers
        setting = run.settings[DEFAULT_SERVER]
        quiet = (Level.INFO,) if plan.acceptance.strict else (Level.INFO, Level.WARNING)
        self._grader = Grader(setting, is_pinned=bool(self.link.revision), told_once=quiet)
        self._bench = ProbeContext(self.link, plan, setting.schemas)

    async def step(self, client: McpClient, work: Callable[[McpClient], Awaitable[T]]) -> T:
        """A server that is no use afterwards is stopped, so that the next step starts a new one."""
        try:
            return await work(client)
        except NoAnswer as error:
            if self.link.current is client:
                await self._bench.recover(client, error)
            raise

    def grade(self) -> tuple[list[Record], list[Finding]]:
        """Whatever has been recorded since the last time, and what the rules make of it."""
        records = self.link.recorder.take()
        findings = self._grader.grade(records)
        for index, finding in enumerate(findings):
            if finding.level is Level.ERROR and not finding.stderr:
                finding.stderr = last_lines("".join(each.text for each in records if type(each) is Stderr))
            findings[index] = finding = redacted_finding(finding, self.redactor)
            finding.suppressed = self._run.plan.acceptance.suppresses(finding)
        return records, findings
