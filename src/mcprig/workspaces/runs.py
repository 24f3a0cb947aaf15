"""Runs a workspace's tests, with Jest or with pytest."""

import asyncio
import json
import os
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path

import msgspec

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.workspaces import TestFilters, Workspace
from mcprig.sandbox.installs import Say
from mcprig.workspaces.compiler import Compiler
from mcprig.workspaces.config import METRICS, can_be_quick, jest_config, path_regex, tsconfig_of
from mcprig.workspaces.files import CODE, matching, tests_of
from mcprig.workspaces.outcome import START_SECONDS, RunnerOutput, outcome_of
from mcprig.workspaces.pool import WorkerPool
from mcprig.workspaces.sandbox import WorkspaceSandbox
from mcprig.workspaces.toolchains import JEST, PYTEST, Toolchains, toolchain_for
from mcprig.workspaces.worker import Worker, WorkerStopped

Start = Callable[[], Awaitable[Worker]]
_DOCBLOCK = re.compile(r"\s*/\*.*?\*/", re.DOTALL)


class WorkspaceRunner:
    def __init__(self) -> None:
        self.toolchains = Toolchains()
        self.pool = WorkerPool()
        self.compiler = Compiler(self.pool)
        self._seats = asyncio.Semaphore(max(4, os.cpu_count() or 1))

    async def close(self) -> None:
        self.compiler.stop()
        await self.toolchains.close()
        await self.pool.close()

    async def run(
        self, workspace: Workspace, filters: TestFilters, patience: float, say: Say
    ) -> RunnerOutput:
        toolchain = toolchain_for(workspace.language)
        installed = await self.toolchains.folder(toolchain, say)
        async with self._seats:
            say("running the tests")
            return await (self._jest if toolchain == JEST else self._pytest)(
                workspace, installed, filters, patience
            )

    async def complaints(self, workspace: Workspace, say: Say) -> list[str]:
        """What Jest has against the workspace's config. It would only warn of a key that it does not know."""
        installed = await self.toolchains.folder(JEST, say)
        worker = await _start_jest(workspace, installed, {}, onlyChecks=True)
        try:
            return (await outcome_of(worker, {"files": {}}, START_SECONDS)).problems
        finally:
            self.pool.end(worker)

    async def _jest(
        self, workspace: Workspace, installed: Path, filters: TestFilters, patience: float
    ) -> RunnerOutput:
        chosen: JsonObject = (
            {"testNamePattern": filters.test_name_pattern} if filters.test_name_pattern else {}
        )
        if filters.test_path_pattern:
            if not (paths := matching(list(workspace.files), filters.test_path_pattern)):
                return RunnerOutput()
            chosen["testPathPatterns"] = list(map(path_regex, paths))
        is_quick, key = can_be_quick(workspace), _read_before_any_code(workspace, chosen)
        start = partial(_start_jest, workspace, installed, chosen, isQuick=is_quick)
        worker = self.pool.take(workspace.id, key) or await start()
        try:
            outputs = (
                await self.compiler.compile(workspace, installed, worker.jail.folder) if is_quick else None
            )
            outcome = await outcome_of(
                worker, {"files": _with_tsconfig(workspace), "outputs": outputs}, patience
            )
        except WorkerStopped as stopped:
            return RunnerOutput(problems=[f"The compiler {stopped}."])
        finally:
            self.pool.end(worker)
        self.pool.later(self._park(workspace.id, key, start))
        return outcome

    async def _pytest(
        self, workspace: Workspace, installed: Path, filters: TestFilters, patience: float
    ) -> RunnerOutput:
        tests = tests_of(workspace)
        if not (tests := matching(tests, filters.test_path_pattern) if filters.test_path_pattern else tests):
            return RunnerOutput()

        async def start() -> Worker:
            return await Worker.start(WorkspaceSandbox(PYTEST, installed), "runner")

        worker = self.pool.take(PYTEST, PYTEST) or await start()  # it has seen no workspace yet, so any fits
        try:
            job = {
                "folder": worker.jail.folder,
                "files": workspace.files,
                "tests": tests,
                "pattern": filters.test_name_pattern,
            }
            outcome = await outcome_of(worker, job, patience)
        finally:
            self.pool.end(worker)
        self.pool.later(self._park(PYTEST, PYTEST, start))
        least = as_object(as_object(workspace.config.get("coverageThreshold")).get("global"))
        outcome.problems += [
            f"Coverage for {name} ({share:g}%) does not meet the threshold ({least[name]:g}%)"
            for name in METRICS
            if outcome.tests and (share := getattr(outcome.coverage, name)) < least.get(name, 0)
        ]
        return outcome

    async def _park(self, owner: str, key: str, start: Start) -> None:
        await asyncio.sleep(0.005)  # the answer goes first
        with suppress(UsageError):  # the run that needs it will say so
            self.pool.park(owner, key, await start())


async def _start_jest(workspace: Workspace, installed: Path, filters: JsonObject, **mode: bool) -> Worker:
    files = _with_tsconfig(workspace)
    worker = await Worker.start(jail := WorkspaceSandbox(JEST, installed), "runner")
    worker.send(
        {
            "folder": jail.folder,
            "files": files,
            "config": jest_config(workspace, jail.folder, jail.temp),
            "filters": filters,
        }
        | mode
    )
    return worker


def _with_tsconfig(workspace: Workspace) -> dict[str, str]:
    return workspace.files | {"tsconfig.json": json.dumps(tsconfig_of(workspace))}


def _read_before_any_code(workspace: Workspace, filters: JsonObject) -> str:
    """A digest of all that a parked Jest has already acted on.

    If any of it changes, that Jest would be stale.
    """
    heads = {
        name: (found[0] if (found := _DOCBLOCK.match(text)) and "@jest" in found[0] else "")
        if CODE.search(name)
        else text
        for name, text in workspace.files.items()
    }
    parts = [heads, workspace.tests, workspace.config, filters]
    return sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()
