"""The red-green loop: edit a workspace, run its tests, and keep the result."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from itertools import groupby
from weakref import WeakValueDictionary

from msgspec import structs

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.text import clip, quote
from mcprig.core.workspaces import Changes, CodeResult, Filters, Language, Status, TestOutcome, Workspace
from mcprig.sandbox.installs import Say
from mcprig.store.history import UNAVAILABLE
from mcprig.store.workspaces import Shelf
from mcprig.workspaces.config import default_config, tsconfig_of, updated
from mcprig.workspaces.files import put, refuse_broken_regex, tests_of
from mcprig.workspaces.jail import isolation_for
from mcprig.workspaces.outcome import Outcome
from mcprig.workspaces.runs import Runs
from mcprig.workspaces.settings import Settings
from mcprig.workspaces.toolchains import toolchain_for

_LONGEST_MESSAGE = 10_000
_NO_FILTERS = Filters()


def iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Workshop:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.runs = Runs()
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @cached_property
    def shelf(self) -> Shelf:
        try:
            return Shelf(self.settings.folder)
        except UNAVAILABLE as error:
            raise UsageError(
                f"workspaces cannot be kept in {self.settings.folder}: {error}. TDD_MCP_BASE_DIR can "
                "name another folder."
            ) from error

    def new(self, language: Language) -> Workspace:
        """It is stored once it has a file."""
        now = time.time()
        return Workspace(
            id=str(uuid.uuid4()), language=language, created=now, used=now, config=default_config(language)
        )

    @asynccontextmanager
    async def using(self, id: str | Workspace) -> AsyncIterator[Workspace]:
        """Calls on one workspace take turns, in the order in which they came."""
        key = id if isinstance(id, str) else id.id
        async with self._turns.setdefault(key, asyncio.Lock()):
            if (workspace := self.shelf.load(id) if isinstance(id, str) else id) is None:
                raise self.unknown("workspace", key)
            workspace.used = time.time()
            if isinstance(id, str):
                self.shelf.save(workspace)
            yield workspace

    def unknown(self, what: str, id: str) -> UsageError:
        hours, most = self.settings.retention_hours, self.settings.most_results
        return UsageError(
            f"there is no {what} {quote(id)}. A workspace's retention is {hours:g} hours from its last use, "
            f"and the history keeps {most:,} runs. list-workspaces and list-test-history show what there is."
        )

    def edit(self, workspace: Workspace, files: Iterable[tuple[str, str, bool]]) -> list[str]:
        """Each is a name, its content, and whether it was given as a test. Either all are kept, or none."""
        names = [put(workspace, name, content, is_test=is_test) for name, content, is_test in files]
        if workspace.language is not Language.PYTHON:
            tsconfig_of(workspace)
        self.shelf.save(workspace, names)
        return names

    def remove(self, workspace: Workspace, name: str) -> None:
        del workspace.files[name]
        workspace.tests = [test for test in workspace.tests if test != name]
        self.shelf.save(workspace, [name])

    async def configure(self, workspace: Workspace, updates: JsonObject, say: Say) -> None:
        try:
            proposed = structs.replace(workspace, config=updated(workspace, updates))
            if workspace.language is not Language.PYTHON and (
                complaints := await self.runs.complaints(proposed, say)
            ):
                raise UsageError("\n".join(complaints))
        except UsageError as error:
            raise UsageError(f"the config is unchanged: {error}") from None
        workspace.config = proposed.config
        self.shelf.save(workspace)

    async def test(
        self, workspace: Workspace, timeout_ms: float | None, say: Say, filters: Filters = _NO_FILTERS
    ) -> CodeResult:
        refuse_broken_regex(filters.test_name_pattern or "", "testNamePattern")
        began = time.monotonic()
        outcome = await self.runs.run(
            workspace, filters, (timeout_ms or self.settings.timeout_ms) / 1000, say
        )
        tests = [
            structs.replace(
                test, message=clip(test.message, _LONGEST_MESSAGE), stack=clip(test.stack, _LONGEST_MESSAGE)
            )
            for test in outcome.tests
        ]
        reason = _reason(outcome, workspace, filters)
        workspace.used = time.time()
        result = CodeResult(
            workspace_id=workspace.id,
            history_id=str(uuid.uuid4()),
            timestamp=iso(workspace.used),
            status="failed" if reason or any(test.status == "failed" for test in tests) else "passed",
            reason=reason,
            tests=tests,
            coverage=outcome.coverage,
            uncovered_lines={name: _ranges(lines) for name, lines in outcome.uncovered.items() if lines},
            changes=_note_changes(workspace, tests),
            output=outcome.output,
            isolation=isolation_for(toolchain_for(workspace.language)),
            duration_ms=round((time.monotonic() - began) * 1000),
            files=list(workspace.files),
            filters=None if filters == _NO_FILTERS else filters,
        )
        snapshots = []
        for name, content in outcome.written.items():
            with suppress(UsageError):  # past a limit it is written again next time
                snapshots.append(put(workspace, name, content))
        self.shelf.add_result(workspace, snapshots, result, self.settings.most_results)
        return result

    async def clean(self, id: str | None, older_than_hours: float | None) -> tuple[list[str], int]:
        """The workspaces that it deleted, and how many results."""
        now, listed = time.time(), self.shelf.listed()
        if id is not None and not (listed := [each for each in listed if each.id == id]):
            raise self.unknown("workspace", id)
        if older_than_hours is not None:
            listed = [each for each in listed if now - each.created >= older_than_hours * 3600]
        elif id is None:
            listed = [each for each in listed if now - each.used > self.settings.retention_hours * 3600]
        results = 0
        for each in listed:
            async with self._turns.setdefault(each.id, asyncio.Lock()):
                results += self.shelf.delete(each.id)
                self.runs.pool.drop(each.id)
        return [each.id for each in listed], results


def _reason(outcome: Outcome, workspace: Workspace, filters: Filters) -> str | None:
    statuses = {test.status for test in outcome.tests}
    if not statuses - {"skipped"} and (outcome.succeeded or not outcome.problems):
        why = (
            "Every test is skipped"
            if statuses
            else "No test matched"
            if filters != _NO_FILTERS
            else "No test was found"
        )
        return f"{why}, which is not a pass. The test files are: {', '.join(tests_of(workspace)) or 'none'}."
    if outcome.problems:
        return "\n".join(outcome.problems)
    return (
        None
        if outcome.succeeded or "failed" in statuses
        else "The run failed outside any test. Its output says why."
    )


def _note_changes(workspace: Workspace, tests: list[TestOutcome]) -> Changes:
    """A file that does not load is one failed entry, named after it, and its tests keep their last status."""
    now: dict[str, Status] = {}
    for test in sorted(tests, key=lambda test: test.status == "failed"):
        if test.status != "skipped":
            now[test.file if test.name == test.file else f"{test.file}: {test.name}"] = test.status
    before, loaded = workspace.statuses, {test.file for test in tests if test.name != test.file}
    was_broken = tuple(f"{file}: " for file in loaded if file in before)
    ran_anew = {name for name in now if name.startswith(was_broken)}
    workspace.statuses = {
        name: status
        for name, status in before.items()
        if name not in loaded and name.partition(": ")[0] in workspace.files
    } | now
    return Changes(
        turned_red=[
            name
            for name, status in now.items()
            if status == "failed" and before and before.get(name) != "failed"
        ],
        turned_green=[
            name
            for name, status in now.items()
            if status == "passed" and (before.get(name) == "failed" or name in ran_anew)
        ],
    )


def _ranges(lines: list[int]) -> str:
    runs = (
        [line for _, line in run]
        for _, run in groupby(enumerate(sorted(set(lines))), lambda pair: pair[1] - pair[0])
    )
    return ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)
