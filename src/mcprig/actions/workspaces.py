"""The red-green loop: edit a workspace, run its tests, and keep the result."""

import asyncio
import math
import re
import time
import uuid
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from itertools import groupby
from weakref import WeakValueDictionary

from msgspec import structs

from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.text import clip, quote
from mcprig.core.workspaces import (
    CodeResult,
    Language,
    Status,
    StatusChanges,
    TestFilters,
    TestOutcome,
    Workspace,
)
from mcprig.sandbox.installs import ProgressCallback
from mcprig.store.history import STORAGE_ERRORS
from mcprig.store.workspaces import WorkspaceStore
from mcprig.workspaces.config import default_config, tsconfig_of, updated_config
from mcprig.workspaces.files import put_file, require_valid_regex, tests_of
from mcprig.workspaces.outcome import RunnerOutput
from mcprig.workspaces.runs import WorkspaceRunner
from mcprig.workspaces.sandbox import isolation_for
from mcprig.workspaces.settings import WorkspaceSettings
from mcprig.workspaces.toolchains import toolchain_for

_MAX_WARNINGS = 20
_MAX_MESSAGE_LENGTH = 10_000
_NO_FILTERS = TestFilters()
_TOUCH_SECONDS = 1.0

FileInput = tuple[str, str, bool]  # a file's name, its content, and whether it was given as a test


def iso_timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class WorkspaceService:
    def __init__(self, settings: WorkspaceSettings) -> None:
        self.settings = settings
        self.runs = WorkspaceRunner()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @cached_property
    def store(self) -> WorkspaceStore:
        try:
            return WorkspaceStore(self.settings.folder)
        except STORAGE_ERRORS as error:
            raise UsageError(
                f"workspaces cannot be kept in {self.settings.folder}: {error}. TDD_MCP_BASE_DIR can "
                "name another folder."
            ) from error

    def create(self, language: Language, files: Iterable[FileInput]) -> str:
        now = time.time()
        workspace = Workspace(
            id=str(uuid.uuid4()), language=language, created=now, used=now, config=default_config(language)
        )
        _put_all(workspace, files)
        self.store.add(workspace)
        return workspace.id

    @asynccontextmanager
    async def using(self, id: str) -> AsyncIterator[Workspace]:
        """Yields a copy to read. This process's calls on one workspace run one at a time, in order."""
        async with self._locks.setdefault(id, asyncio.Lock()):
            with self.store.changing(id) as workspace:
                if workspace is None:
                    raise self.not_found_error("workspace", id)
            touching = asyncio.create_task(self._keep_in_use(id))
            try:
                yield workspace
            finally:
                touching.cancel()

    async def _keep_in_use(self, id: str) -> None:
        """Touches the workspace, so that no other process takes it for idle during a long run."""
        while True:
            await asyncio.sleep(_TOUCH_SECONDS)
            with suppress(*STORAGE_ERRORS):
                self.store.touch(id)

    @contextmanager
    def _changing(self, workspace: Workspace) -> Iterator[Workspace]:
        """Yields the stored workspace, which another process may have changed, then updates the copy."""
        with self.store.changing(workspace.id) as stored:
            if stored is None:
                raise UsageError(
                    f"the workspace {quote(workspace.id)} was deleted during this call, so nothing was kept. "
                    "run-test with no workspaceId starts a new one."
                )
            yield stored
        for field, value in structs.asdict(stored).items():
            setattr(workspace, field, value)

    def not_found_error(self, what: str, id: str) -> UsageError:
        hours, max_results = self.settings.retention_hours, self.settings.max_results
        return UsageError(
            f"there is no {what} {quote(id)}. A workspace's retention is {hours:g} hours from its last use, "
            f"and the history keeps {max_results:,} runs. list-workspaces and list-test-history "
            "show what there is."
        )

    def edit(self, workspace: Workspace, files: Iterable[FileInput]) -> list[str]:
        """Saves all of the files, or none if one is refused."""
        with self._changing(workspace) as stored:
            return _put_all(stored, files)

    def remove(self, workspace: Workspace, name: str) -> None:
        with self._changing(workspace) as stored:
            if stored.files.pop(name, None) is None:
                raise UsageError(
                    f"the workspace has no file {quote(name)}.{did_you_mean(name, stored.files)}"
                )
            stored.tests = [test for test in stored.tests if test != name]

    async def configure(
        self, workspace: Workspace, updates: JsonObject, on_progress: ProgressCallback
    ) -> None:
        """If another process changes the config during Jest's check, the merged config is checked again."""
        while True:
            config = await self._checked_config(workspace, updates, on_progress)
            with self._changing(workspace) as stored:
                if stored.config == workspace.config:
                    stored.config = config
                    return

    async def _checked_config(
        self, workspace: Workspace, updates: JsonObject, on_progress: ProgressCallback
    ) -> JsonObject:
        try:
            proposed = structs.replace(workspace, config=updated_config(workspace, updates))
            if workspace.language is not Language.PYTHON and (
                problems := await self.runs.config_problems(proposed, on_progress)
            ):
                raise UsageError("\n".join(problems))
        except UsageError as error:
            raise UsageError(f"the config is unchanged: {error}") from None
        return proposed.config

    async def test(
        self,
        workspace: Workspace,
        timeout_ms: float | None,
        on_progress: ProgressCallback,
        filters: TestFilters = _NO_FILTERS,
    ) -> CodeResult:
        require_valid_regex(filters.test_name_pattern or "", "testNamePattern")
        started = time.monotonic()
        timeout = (timeout_ms or self.settings.timeout_ms) / 1000
        outcome = await self.runs.run(workspace, filters, timeout, on_progress)
        outcome.tests += _uncompiled(outcome)
        tests = [
            structs.replace(
                test,
                message=clip(test.message, _MAX_MESSAGE_LENGTH),
                stack=clip(test.stack, _MAX_MESSAGE_LENGTH),
            )
            for test in outcome.tests
        ]
        reason = _failure_reason(outcome, workspace, filters)
        statuses, changes = _statuses_after(workspace, tests)
        result = CodeResult(
            workspace_id=workspace.id,
            history_id=str(uuid.uuid4()),
            timestamp=iso_timestamp(time.time()),
            status="failed" if reason or any(test.status == "failed" for test in tests) else "passed",
            reason=reason,
            tests=tests,
            warnings=[clip(each, _MAX_MESSAGE_LENGTH) for each in outcome.warnings[:_MAX_WARNINGS]],
            coverage=outcome.coverage,
            uncovered_lines={name: _ranges(lines) for name, lines in outcome.uncovered.items() if lines},
            changes=changes,
            output=outcome.output,
            isolation=isolation_for(toolchain_for(workspace.language)),
            duration_ms=round((time.monotonic() - started) * 1000),
            files=list(workspace.files),
            filters=None if filters == _NO_FILTERS else filters,
        )
        with self._changing(workspace) as stored:
            _merge_run(workspace, stored, statuses, outcome.written)
            self.store.add_result(stored, result, self.settings.max_results)
        return result

    async def clean(self, id: str | None, older_than_hours: float | None) -> tuple[list[str], int]:
        """Returns the ids of the deleted workspaces, and the number of deleted results."""
        if id is not None and not self.store.has(id):
            raise self.not_found_error("workspace", id)
        hours = self.settings.retention_hours if id is None and older_than_hours is None else older_than_hours
        unused_since = math.inf if hours is None else time.time() - hours * 3600
        deleted: dict[str, int] = {}
        for workspace in self.store.workspaces():
            if id in (None, workspace.id) and workspace.used <= unused_since:
                async with self._locks.setdefault(workspace.id, asyncio.Lock()):
                    if (results := self.store.delete(workspace.id, unused_since)) is not None:
                        deleted[workspace.id] = results
                        self.runs.pool.drop(workspace.id)
        return list(deleted), sum(deleted.values())


def _put_all(workspace: Workspace, files: Iterable[FileInput]) -> list[str]:
    names = [put_file(workspace, name, content, is_test=is_test) for name, content, is_test in files]
    if workspace.language is not Language.PYTHON:
        tsconfig_of(workspace)
    return names


def _merge_run(
    ran: Workspace, stored: Workspace, statuses: dict[str, Status], written: dict[str, str]
) -> None:
    """A status or a file that another process has changed since the run began stays as that one left it."""
    for name in ran.statuses | statuses:
        if stored.statuses.get(name) == ran.statuses.get(name):
            if name in statuses:
                stored.statuses[name] = statuses[name]
            else:
                del stored.statuses[name]
    for name, content in written.items():
        if stored.files.get(name) == ran.files.get(name):
            with suppress(UsageError):  # past a limit it is written again next time
                put_file(stored, name, content)


def _uncompiled(outcome: RunnerOutput) -> list[TestOutcome]:
    """A file whose error has already failed a test is not listed again."""
    told = "\n".join(f"{test.message}\n{test.stack}" for test in outcome.tests if test.status == "failed")
    return [
        TestOutcome(name=name, file=name, status="failed", message=error)
        for name, error in sorted(outcome.uncompiled.items())
        if not re.search(rf"(?<![\w.-]){re.escape(name)}\b", told)
    ]


def _failure_reason(outcome: RunnerOutput, workspace: Workspace, filters: TestFilters) -> str | None:
    """Coverage comes last, since whatever else went wrong also lowers it."""
    statuses = {test.status for test in outcome.tests}
    if outcome.problems:
        return "\n".join(outcome.problems)
    if not statuses - {"skipped"}:
        why = "No test was found" if filters == _NO_FILTERS else "No test matched"
        why = "Every test is skipped" if statuses else why
        return f"{why}, which is not a pass. The test files are: {', '.join(tests_of(workspace)) or 'none'}."
    if "failed" in statuses:
        return None
    if outcome.shortfalls:
        return "\n".join(outcome.shortfalls)
    return None if outcome.succeeded else "The run failed outside any test. Its output says why."


def _statuses_after(
    workspace: Workspace, tests: list[TestOutcome]
) -> tuple[dict[str, Status], StatusChanges]:
    """A file that does not load is one failed entry, named after it, and its tests keep their last status."""
    now: dict[str, Status] = {}
    for test in sorted(tests, key=lambda test: test.status == "failed"):
        if test.status != "skipped":
            now[test.file if test.name == test.file else f"{test.file}: {test.name}"] = test.status
    before, loaded = workspace.statuses, {test.file for test in tests if test.name != test.file}
    was_broken = tuple(f"{file}: " for file in loaded if file in before)
    reloaded = {name for name in now if name.startswith(was_broken)}
    mended = sorted((before.keys() & workspace.files.keys()) - now.keys() - {*loaded, *tests_of(workspace)})
    mended = mended if tests and "failed" not in now.values() else []
    after = {
        name: status
        for name, status in before.items()
        if name not in loaded and name not in mended and name.partition(": ")[0] in workspace.files
    } | now
    failed = [name for name, status in now.items() if status == "failed"]
    passed = [name for name, status in now.items() if status == "passed"]
    return after, StatusChanges(
        turned_red=[name for name in failed if before and before.get(name) != "failed"],
        turned_green=[name for name in passed if before.get(name) == "failed" or name in reloaded] + mended,
    )


def _ranges(lines: list[int]) -> str:
    groups = groupby(enumerate(sorted(set(lines))), lambda pair: pair[1] - pair[0])
    runs = ([line for _, line in group] for _, group in groups)
    return ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)
