"""A spec's own programs: `exec` steps, and services that are started, awaited and stopped."""

import asyncio
import time
from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.core.finding import Blame
from mcprig.core.jsonvalue import as_words
from mcprig.core.regexes import CannotMatch
from mcprig.core.registry import Rule
from mcprig.core.steps import CommandLine, Service, words_of
from mcprig.core.target import Command
from mcprig.core.text import seconds
from mcprig.engine.failures import StepFailure
from mcprig.matchers import Observed
from mcprig.rules.steps import EXEC_RUNS, SERVICE_RUNS
from mcprig.sandbox.helper import HelperProcess
from mcprig.sandbox.readiness import POLL_INTERVAL, is_port_open, is_ready
from mcprig.system.child_output import AS_IN_A_CONSOLE, text_of_output
from mcprig.system.paths import local_command
from mcprig.system.programs import is_crash

_CLEAN_UP_SECONDS = 2.0


async def _start(rule: Rule, line: CommandLine, folder: Path, env: dict[str, str]) -> HelperProcess:
    try:
        return await HelperProcess.start(
            Command(argv=local_command(words_of(line), folder), env=env, cwd=str(folder), inherit_env=True),
            AS_IN_A_CONSOLE,
        )
    except UsageError as error:
        raise StepFailure.of(rule, error.message) from error


async def _is_ready(service: Service, helper: HelperProcess) -> bool:
    try:
        return await is_ready(service.ready, helper.output)
    except CannotMatch as error:
        raise StepFailure.of(SERVICE_RUNS, error.message, fix=error.fix, blame=Blame.TEST) from None


async def run_command(line: CommandLine, folder: Path, timeout: float) -> Observed:
    """Gives its stdout as a text result, or an error whose code is its exit status."""
    began = time.monotonic()
    helper = await _start(EXEC_RUNS, line, folder, {})
    if not await helper.finish(timeout):
        fix = "Raise the step's timeout. Start a program that should keep running under `services`."
        message = f"the command did not end within {seconds(timeout)}"
        raise StepFailure.of(EXEC_RUNS, message, fix=fix, stderr=helper.tail())
    text = text_of_output(helper.stdout).removesuffix("\n")
    if status := helper.process.status:
        error = {"code": status, "message": helper.tail() or helper.process.describe_exit()}
        return Observed("exec", None, error, time.monotonic() - began)
    return Observed("exec", {"content": [{"type": "text", "text": text}]}, None, time.monotonic() - began)


class Services:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._running: list[HelperProcess] = []

    async def start(self, service: Service) -> None:
        if service.ready.port and await is_port_open(service.ready.port):
            message = f"port {service.ready.port} is in use before the service has started"
            fix = "Stop what listens there, or choose another port."
            raise StepFailure.of(SERVICE_RUNS, message, fix=fix)
        if service.ready.url and not service.ready.log and await is_ready(service.ready, b""):
            message = f"{service.ready.url} answers before the service has started"
            fix = "Stop what answers there, or give `ready` a `log` that only this service writes."
            raise StepFailure.of(SERVICE_RUNS, message, fix=fix)
        env = {name: as_words(value) for name, value in service.env.items()}
        helper = await _start(SERVICE_RUNS, service.command, self._folder / (service.cwd or ""), env)
        self._running.append(helper)
        deadline = time.monotonic() + service.timeout
        while not await _is_ready(service, helper):
            if helper.process.exited.done():
                await helper.process.drain()
            self.check()
            if time.monotonic() > deadline:
                fix = "Check its `ready` condition, or raise its `timeout`."
                message = f"the service was not ready within {seconds(service.timeout)}"
                raise StepFailure.of(SERVICE_RUNS, message, fix=fix, stderr=helper.tail())
            await asyncio.sleep(POLL_INTERVAL)

    def check(self, *, only_crashes: bool = False) -> None:
        """A crash is no status of 0, nor a signal, with which a test may stop a service on purpose."""
        for helper in self._running:
            if helper.process.exited.done() and (not only_crashes or is_crash(helper.process.status or 0)):
                fix = "Read its output. A service must stay in the foreground until the tests end."
                raise StepFailure.of(
                    SERVICE_RUNS, f"a service {helper.process.describe_exit()}", fix=fix, stderr=helper.tail()
                )

    async def stop(self) -> None:
        running, self._running = self._running, []
        await asyncio.gather(*(helper.process.stop(0, _CLEAN_UP_SECONDS) for helper in running))


class SharedServices(Services):
    """For all of a file's trials that have an agent: the first starts them, and none stops them."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._started: list[Service] = []
        self._starting = asyncio.Lock()

    async def start(self, service: Service) -> None:
        async with self._starting:
            if service not in self._started:
                try:
                    await super().start(service)
                except StepFailure:
                    await self.shut_down()
                    raise
                self._started.append(service)

    async def stop(self) -> None:
        pass

    async def shut_down(self) -> None:
        self._started.clear()
        await super().stop()
