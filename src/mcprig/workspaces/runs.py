"""Runs a workspace's tests, with Jest or with pytest."""

import asyncio
import json
import os
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path

import msgspec

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.workspaces import Language, TestFilters, Workspace
from mcprig.sandbox.installs import ProgressCallback
from mcprig.workspaces.compiler import Compiler
from mcprig.workspaces.config import (
    babel_options,
    can_precompile,
    has_config_file,
    jest_config,
    path_regex,
    sources_of,
    tsconfig_of,
    with_config_file,
)
from mcprig.workspaces.files import CODE, files_with_tests, matching, tests_of
from mcprig.workspaces.outcome import START_SECONDS, RunnerOutput, outcome_of, with_forward_slashes
from mcprig.workspaces.pool import RunnerPool
from mcprig.workspaces.project.project import ServedProject
from mcprig.workspaces.project.view import ProjectView
from mcprig.workspaces.sandbox import WorkspaceSandbox, can_mount_packages
from mcprig.workspaces.toolchains import JEST, PYTEST, Toolchains, toolchain_for
from mcprig.workspaces.worker import RunnerProcess, WorkerStopped

_StartWorker = Callable[[], Awaitable[RunnerProcess]]
_DOCBLOCK = re.compile(r"\s*/\*.*?\*/", re.DOTALL)
_PYTEST_ERROR = re.compile(
    r"^(?:E +|ERROR: (?!usage)|.*: error: |INTERNALERROR> (?=[\w.]+: ))(.*\w.*)", re.MULTILINE
)


class WorkspaceRunner:
    def __init__(self, project: ServedProject | None) -> None:
        self.project = project
        self.toolchains = Toolchains()
        self.pool = RunnerPool()
        self.compiler = Compiler(self.pool)
        self._slots = asyncio.Semaphore(max(4, os.cpu_count() or 1))

    async def close(self) -> None:
        self.compiler.stop()
        await self.toolchains.close()
        await self.pool.close()
        if self.project:
            self.project.close()

    def require_same_project(self, workspace: Workspace) -> None:
        """Servers share the store, and another project's packages would give a verdict that means nothing."""
        if workspace.project not in (None, self.project and str(self.project.folder)):
            raise UsageError(
                f"this workspace has the files of the project {workspace.project}. Use a server that was "
                "started with that as --project, or start a new workspace."
            )

    async def view_of_project(self, workspace: Workspace) -> ProjectView | None:
        self.require_same_project(workspace)
        if self.project and can_mount_packages():
            return await asyncio.to_thread(self.project.view, workspace)
        return None

    async def run(
        self, workspace: Workspace, filters: TestFilters, timeout: float, report: ProgressCallback
    ) -> RunnerOutput:
        toolchain = toolchain_for(workspace.language)
        installed = await self.toolchains.folder(toolchain, report)
        async with self._slots:
            report("running the tests")
            run_tests = self._jest if toolchain == JEST else self._pytest
            project = await self.view_of_project(workspace)
            outcome = await run_tests(workspace, installed, project, filters, timeout)
        with_forward_slashes(outcome, workspace.files)
        if outcome.succeeded and filters == TestFilters():
            outcome.warnings[:0] = _files_not_run(workspace, outcome)
        return outcome

    async def config_problems(self, workspace: Workspace, report: ProgressCallback) -> list[str]:
        """Returns Jest's errors and warnings about the config. An unknown key is only a warning to Jest."""
        installed = await self.toolchains.folder(JEST, report)
        project = await self.view_of_project(workspace)
        return (await self._ask_jest(workspace, installed, project, "check")).problems

    async def _ask_jest(
        self, workspace: Workspace, installed: Path, project: ProjectView | None, question: str
    ) -> RunnerOutput:
        worker = await _start_jest(workspace, installed, project, {}, question=question)
        try:
            return await outcome_of(worker, {"files": {}}, START_SECONDS)
        finally:
            self.pool.stop_worker(worker)

    async def _jest(
        self,
        workspace: Workspace,
        installed: Path,
        project: ProjectView | None,
        filters: TestFilters,
        timeout: float,
    ) -> RunnerOutput:
        if has_config_file(workspace):
            if (read := await self._ask_jest(workspace, installed, project, "config")).problems:
                return read
            try:
                workspace = with_config_file(workspace, read.config)
            except UsageError as error:
                return RunnerOutput(problems=[f"The Jest config among the files cannot be used: {error}"])
        jest_filters: JsonObject = (
            {"testNamePattern": filters.test_name_pattern} if filters.test_name_pattern else {}
        )
        if filters.test_path_pattern:
            if not (paths := matching(list(workspace.files), filters.test_path_pattern)):
                return RunnerOutput()
            jest_filters["testPathPatterns"] = paths
        is_precompiled = can_precompile(workspace, has_project=project is not None)
        key = _startup_digest(workspace, project, jest_filters)
        start = partial(
            _start_jest, workspace, installed, project, jest_filters, isPrecompiled=is_precompiled
        )
        worker = self.pool.take(workspace.id, key) or await start()
        try:
            outputs = (
                await self.compiler.compile(workspace, installed, worker.sandbox) if is_precompiled else None
            )
            outcome = await outcome_of(
                worker, {"files": _with_tsconfig(workspace), "outputs": outputs}, timeout
            )
        except WorkerStopped as stopped:
            return RunnerOutput(problems=[f"The compiler {stopped}."])
        finally:
            self.pool.stop_worker(worker)
        self.pool.in_background(self._start_ahead(workspace.id, key, start))
        return outcome

    async def _pytest(
        self,
        workspace: Workspace,
        installed: Path,
        project: ProjectView | None,
        filters: TestFilters,
        timeout: float,
    ) -> RunnerOutput:
        chosen, tests = list(workspace.files), tests_of(workspace)
        if pattern := filters.test_path_pattern:  # a pytest.ini may make tests of other files
            chosen = matching(tests, pattern) or matching(chosen, pattern)
        if not chosen:
            return RunnerOutput()

        async def start() -> RunnerProcess:
            return await RunnerProcess.start(WorkspaceSandbox(PYTEST, installed, project), "runner")

        key = project.layout_digest if project else PYTEST
        worker = self.pool.take(PYTEST, key) or await start()  # an idle one has read no file or package
        try:
            job = {
                "folder": worker.sandbox.folder,
                "files": workspace.files,
                "tests": tests,
                "oddly_named": workspace.tests,
                "left_out": list(workspace.files.keys() - chosen),
                "pattern": filters.test_name_pattern,
                "site_packages": project and project.site_packages,
                "mounts": project.mounts_within if project else [],
            }
            outcome = await outcome_of(worker, job, timeout)
        finally:
            self.pool.stop_worker(worker)
        self.pool.in_background(self._start_ahead(PYTEST, key, start))
        if outcome.stopped_with and not outcome.problems:
            said = _PYTEST_ERROR.findall(outcome.output) or ["its output says why"]
            outcome.problems.append(
                f"pytest stopped with exit code {outcome.stopped_with}: {' '.join(said[:4])}"
            )
        outcome.shortfalls = list(_shortfalls(workspace, outcome))
        return outcome

    async def _start_ahead(self, owner: str, key: str, start: _StartWorker) -> None:
        await asyncio.sleep(0.005)  # lets the response be sent first
        with suppress(UsageError):  # the next run will report the error
            self.pool.put(owner, key, await start())


def _files_not_run(workspace: Workspace, outcome: RunnerOutput) -> list[str]:
    """A pass must not be taken to cover a test file that the runner left out without a word."""
    ran, said = {test.file for test in outcome.tests}, "\n".join(outcome.warnings)
    settings = (
        "testpaths and addopts"
        if workspace.language is Language.PYTHON
        else "testMatch, testRegex, roots and testPathIgnorePatterns"
    )
    return [
        f"{name} was not run: the config leaves it out. Check {settings}."
        for name in files_with_tests(workspace)
        if name not in ran and f"{name} has no test" not in said
    ]


def _shortfalls(workspace: Workspace, outcome: RunnerOutput) -> Iterator[str]:
    """As in Jest, a negative threshold is the most that may be left uncovered."""
    for name, limit in as_object(as_object(workspace.config.get("coverageThreshold")).get("global")).items():
        percent, missed = getattr(outcome.coverage, name), outcome.missed.get(name, 0)
        if limit < 0 and missed > -limit:
            yield f"Uncovered count for {name} ({missed}) exceeds the threshold ({-limit:g})"
        elif percent < limit:
            yield f"Coverage for {name} ({percent:g}%) does not meet the threshold ({limit:g}%)"


async def _start_jest(
    workspace: Workspace,
    installed: Path,
    project: ProjectView | None,
    filters: JsonObject,
    **mode: bool | str,
) -> RunnerProcess:
    files = _with_tsconfig(workspace)
    worker = await RunnerProcess.start(sandbox := WorkspaceSandbox(JEST, installed, project), "runner")
    mounts = project.mounts_within if project else None
    config = jest_config(workspace, sandbox.folder, sandbox.temp, mounts or [])
    if paths := filters.get("testPathPatterns"):
        filters = filters | {"testPathPatterns": [path_regex(sandbox.folder, name) for name in paths]}
    job = {"folder": sandbox.folder, "files": files, "sources": sources_of(workspace), "mounts": mounts}
    worker.send(job | {"config": config, "filters": filters} | mode)
    return worker


def _with_tsconfig(workspace: Workspace) -> dict[str, str]:
    return workspace.files | {"tsconfig.json": json.dumps(tsconfig_of(workspace))}


def _startup_digest(workspace: Workspace, project: ProjectView | None, filters: JsonObject) -> str:
    """Hashes all that Jest reads as it starts. If the hash changes, a Jest started ahead is stale."""
    contents = {
        name: (found[0] if (found := _DOCBLOCK.match(text)) and "@jest" in found[0] else "")
        if CODE.search(name)
        else text
        for name, text in workspace.files.items()
    }
    parts = [contents, workspace.tests, workspace.config, babel_options(workspace), filters]
    return sha256(
        msgspec.json.encode([parts, project and project.packages_digest], order="sorted")
    ).hexdigest()
