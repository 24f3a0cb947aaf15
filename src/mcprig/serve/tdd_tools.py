"""The tools of the red-green loop. Their names, inputs and fields are those of the TDD MCP Server."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import structs

from mcprig.actions.workspaces import iso_timestamp
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.text import quote
from mcprig.core.workspaces import (
    CamelStruct,
    CodeCoverage,
    CodeResult,
    Language,
    Status,
    StatusChanges,
    TestFilters,
    TestOutcome,
)
from mcprig.serve.summaries import ResultSummary
from mcprig.serve.tool import TDD, Milliseconds, ToolCallContext, ToolInput, about, tool
from mcprig.workspaces.files import checked_name, tests_of

WorkspaceId = Annotated[str, about("From run-test or list-workspaces.")]
Timeout = Annotated[Milliseconds | None, about("The most time for the tests, in ms. By default 60000.")]
AutoRun = Annotated[bool, about("Whether to run all of the workspace's tests afterwards.")]
Limit = Annotated[int, about("The most to list.", ge=1)]
SortKey = Literal["created", "fileCount"]


class FileInput(ToolInput, kw_only=True):
    name: Annotated[str, about("A relative path, such as cart.ts or src/cart.test.ts.")]
    content: Annotated[str, about("The whole text of the file.")]


def _summary(result: CodeResult) -> ResultSummary:
    statuses = [test.status for test in result.tests]
    failed = [test for test in result.tests if test.status == "failed"]
    # A file that does not load comes first, since it may be why the others fail.
    first = min(failed, key=lambda test: test.name != test.file, default=None)
    counts = {status: statuses.count(status) for status in ("passed", "failed", "skipped")}
    detail = result.reason or (f"{first.name}: {first.message}" if first else None)
    detail = detail or next(iter(result.warnings), None)
    return ResultSummary("tested", detail, verdict=result.status, **counts)


class RunTestInput(ToolInput, kw_only=True):
    implementation_file: Annotated[FileInput, about("The code under test.")]
    test_file: Annotated[FileInput, about("Its tests, which import it by a relative path.")]
    language: Annotated[
        Language | None, about("By default typescript, or python for a .py file. A workspace keeps its own.")
    ] = None
    workspace_id: Annotated[
        str | None, about("Go on in this workspace, with its other files and its config.")
    ] = None
    timeout_ms: Timeout = None


@tool("run-test", "Run a test", TDD, destructive=True)
async def run_test(context: ToolCallContext, params: RunTestInput) -> tuple[ResultSummary, CodeResult]:
    """Use this to start test-driven work. It saves an implementation and a test file in a new workspace, or
    over those of the same names in a given one, and runs all its tests in a sandbox, with Jest (type errors
    included) or pytest. Gives each test's outcome, coverage and console output. Code can import the MCP SDKs
    and zod, and has no network.
    """
    workspaces, code, test = context.workspaces, params.implementation_file, params.test_file
    if checked_name(code.name) == checked_name(test.name):
        raise UsageError("the two files have the same name")
    language = params.language or (Language.PYTHON if test.name.endswith(".py") else Language.TYPESCRIPT)
    files = [(code.name, code.content, False), (test.name, test.content, True)]
    async with workspaces.using(params.workspace_id or workspaces.create(language, files)) as workspace:
        if params.workspace_id:
            workspaces.edit(workspace, files)
        result = await workspaces.test(workspace, params.timeout_ms, context.set_progress)
    return _summary(result), result


class EditOutput(CamelStruct, kw_only=True):
    """The optional fields are present only if the tests ran."""

    workspace_id: str
    file_name: str
    history_id: str | None = None
    timestamp: str | None = None
    status: Status | None = None
    reason: str | None = None
    tests: list[TestOutcome] | None = None
    warnings: list[str] | None = None
    coverage: CodeCoverage | None = None
    uncovered_lines: dict[str, str] | None = None
    changes: StatusChanges | None = None
    output: str | None = None
    isolation: str | None = None
    duration_ms: int | None = None
    files: list[str] | None = None
    filters: TestFilters | None = None


class EditInput(ToolInput, kw_only=True):
    workspace_id: WorkspaceId
    timeout_ms: Timeout = None
    auto_run_tests: AutoRun = True


async def _edit(
    context: ToolCallContext, params: EditInput, file: FileInput, is_test: bool
) -> tuple[ResultSummary, EditOutput]:
    async with context.workspaces.using(params.workspace_id) as workspace:
        (name,) = context.workspaces.edit(workspace, [(file.name, file.content, is_test)])
        if not params.auto_run_tests:
            return ResultSummary("saved", name=name), EditOutput(workspace_id=workspace.id, file_name=name)
        result = await context.workspaces.test(workspace, params.timeout_ms, context.set_progress)
        return _summary(result), EditOutput(file_name=name, **structs.asdict(result))


class UpdateImplementationInput(EditInput, kw_only=True):
    implementation_file: Annotated[
        FileInput, about("It replaces the file of that name. A new name adds a module.")
    ]


@tool("update-implementation", "Update the code", TDD, destructive=True)
async def update_implementation(
    context: ToolCallContext, params: UpdateImplementationInput
) -> tuple[ResultSummary, EditOutput]:
    """Use this for each edit of the code. It replaces or adds one file of a workspace, runs all its tests,
    and says which turned red or green. It also takes other files, such as tsconfig.json or test data.
    """
    return await _edit(context, params, params.implementation_file, is_test=False)


class AddTestFileInput(EditInput, kw_only=True):
    test_file: Annotated[FileInput, about("It replaces the file of that name, or is added.")]


@tool("add-test-file", "Add a test file", TDD, destructive=True)
async def add_test_file(
    context: ToolCallContext, params: AddTestFileInput
) -> tuple[ResultSummary, EditOutput]:
    """Use this to add or rewrite tests. It saves one test file in a workspace, over any of that name, and
    runs all the workspace's tests.
    """
    return await _edit(context, params, params.test_file, is_test=True)


class RunSpecificInput(ToolInput, kw_only=True):
    workspace_id: WorkspaceId
    test_name_pattern: Annotated[str | None, about("A regular expression on a test's full name.")] = None
    test_path_pattern: Annotated[
        str | None, about("A regular expression, or a glob such as *.integration.test.*")
    ] = None
    timeout_ms: Timeout = None


@tool("run-specific-tests", "Run some tests", TDD)
async def run_specific_tests(
    context: ToolCallContext, params: RunSpecificInput
) -> tuple[ResultSummary, CodeResult]:
    """Use this to run only the tests whose name or file matches. Give at least one pattern. It adds a history
    entry and any new snapshots, and changes no code. If nothing matches, the run fails.
    """
    if not (params.test_name_pattern or params.test_path_pattern):
        raise UsageError("testNamePattern or testPathPattern is required")
    filters = TestFilters(
        test_name_pattern=params.test_name_pattern or None, test_path_pattern=params.test_path_pattern or None
    )
    async with context.workspaces.using(params.workspace_id) as workspace:
        result = await context.workspaces.test(workspace, params.timeout_ms, context.set_progress, filters)
    return _summary(result), result


class UpdateConfigInput(ToolInput, kw_only=True):
    workspace_id: WorkspaceId
    config_updates: Annotated[
        JsonObject,
        about(
            'Merged in deeply, and null removes a key. Such as {"coverageThreshold": {"global": '
            '{"lines": 90}}}'
        ),
    ]


class UpdateConfigOutput(CamelStruct, kw_only=True):
    workspace_id: str
    config: JsonObject


@tool("update-jest-config", "Update the Jest config", TDD, destructive=True)
async def update_jest_config(
    context: ToolCallContext, params: UpdateConfigInput
) -> tuple[ResultSummary, UpdateConfigOutput]:
    """Use this to set a coverage threshold, or any other Jest option, for a workspace's later runs. An
    invalid config is refused and the old one kept. A Python workspace takes only coverageThreshold. It runs
    no test.
    """
    async with context.workspaces.using(params.workspace_id) as workspace:
        await context.workspaces.configure(workspace, params.config_updates, context.set_progress)
        output = UpdateConfigOutput(workspace_id=workspace.id, config=workspace.config)
        return ResultSummary("configured"), output


class ListHistoryInput(ToolInput, kw_only=True):
    limit: Limit = 10
    workspace_id: Annotated[str | None, about("Only the runs of this workspace.")] = None
    status: Annotated[Status | None, about("Only the runs that ended so.")] = None
    since: Annotated[
        str | None, about("Only runs from this ISO 8601 date or time on. With no zone it is UTC.")
    ] = None


class HistoryEntry(CamelStruct, kw_only=True):
    history_id: str
    workspace_id: str
    timestamp: str
    status: Status
    files: list[str]


class HistoryStatistics(CamelStruct, kw_only=True):
    total: int
    passed: int
    failed: int
    workspaces: int


class ListHistoryOutput(CamelStruct, kw_only=True):
    history: list[HistoryEntry]
    statistics: HistoryStatistics


@tool("list-test-history", "List test runs", TDD, read_only=True)
async def list_test_history(
    context: ToolCallContext, params: ListHistoryInput
) -> tuple[ResultSummary, ListHistoryOutput]:
    """Use this to find an earlier run's historyId. It lists runs of workspaces, newest first, with statistics
    over all that match. It changes nothing.
    """
    since = _parse_timestamp(params.since) if params.since else 0
    entries = [
        entry
        for entry in context.workspaces.store.results()
        if params.workspace_id in (None, entry.workspace)
        and params.status in (None, entry.status)
        and entry.time >= since
    ]
    if params.workspace_id and not entries and not context.workspaces.store.has(params.workspace_id):
        raise context.workspaces.not_found_error("workspace", params.workspace_id)
    passed = sum(each.status == "passed" for each in entries)
    shown = [
        HistoryEntry(
            history_id=entry.id,
            workspace_id=entry.workspace,
            timestamp=iso_timestamp(entry.time),
            status=entry.status,
            files=entry.files,
        )
        for entry in entries[: params.limit]
    ]
    total, workspaces = len(entries), len({entry.workspace for entry in entries})
    statistics = HistoryStatistics(total=total, passed=passed, failed=total - passed, workspaces=workspaces)
    summary = ResultSummary("history", shown=len(shown), total=total)
    return summary, ListHistoryOutput(history=shown, statistics=statistics)


def _parse_timestamp(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        message = f"since is a date or a time such as 2026-01-31T09:00:00Z, not {quote(text)}"
        raise UsageError(message) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


class GetDetailsInput(ToolInput, kw_only=True):
    history_id: Annotated[str, about("From a result, or from list-test-history.")]


@tool("get-test-run-details", "Get a test run", TDD, read_only=True)
async def get_test_run_details(
    context: ToolCallContext, params: GetDetailsInput
) -> tuple[ResultSummary, CodeResult]:
    """Use this to read an earlier run of a workspace whole: its time, tests, messages, coverage and output.
    It changes nothing.
    """
    if (result := context.workspaces.store.result(params.history_id)) is None:
        raise context.workspaces.not_found_error("history entry", params.history_id)
    return _summary(result), result


class GetWorkspaceInput(ToolInput, kw_only=True):
    workspace_id: WorkspaceId


class WorkspaceEntry(CamelStruct, kw_only=True):
    workspace_id: str
    created: str
    last_used: str
    language: Language
    file_count: int


class FileEntry(CamelStruct, kw_only=True):
    name: str
    is_test: bool
    content: str


class WorkspaceDetails(WorkspaceEntry, kw_only=True):
    files: list[FileEntry]
    config: JsonObject


@tool("get-test-workspace", "Get a workspace", TDD, read_only=True)
async def get_test_workspace(
    context: ToolCallContext, params: GetWorkspaceInput
) -> tuple[ResultSummary, WorkspaceDetails]:
    """Use this to read a workspace's files and config, as when you go on with earlier work. It changes none
    of them.
    """
    async with context.workspaces.using(params.workspace_id) as workspace:
        tests = tests_of(workspace)
        files = [
            FileEntry(name=name, is_test=name in tests, content=text)
            for name, text in workspace.files.items()
        ]
        return ResultSummary("workspace", language=workspace.language, files=len(files)), WorkspaceDetails(
            workspace_id=workspace.id,
            created=iso_timestamp(workspace.created),
            last_used=iso_timestamp(workspace.used),
            language=workspace.language,
            file_count=len(files),
            files=files,
            config=workspace.config,
        )


class ListWorkspacesInput(ToolInput, kw_only=True):
    limit: Limit = 50
    sort_by: Annotated[SortKey, about("The newest or the largest comes first.")] = "created"


class ListWorkspacesOutput(CamelStruct, kw_only=True):
    workspaces: list[WorkspaceEntry]
    total: int


@tool("list-workspaces", "List workspaces", TDD, read_only=True)
async def list_workspaces(
    context: ToolCallContext, params: ListWorkspacesInput
) -> tuple[ResultSummary, ListWorkspacesOutput]:
    """Use this to find a workspaceId. It lists each workspace's dates, language and number of files. It
    changes nothing.
    """
    listed = sorted(context.workspaces.store.workspaces(), key=lambda workspace: -workspace.created)
    if params.sort_by == "fileCount":
        listed.sort(key=lambda workspace: -workspace.files)
    shown = [
        WorkspaceEntry(
            workspace_id=workspace.id,
            created=iso_timestamp(workspace.created),
            last_used=iso_timestamp(workspace.used),
            language=workspace.language,
            file_count=workspace.files,
        )
        for workspace in listed[: params.limit]
    ]
    summary = ResultSummary("workspaces", shown=len(shown), total=len(listed))
    return summary, ListWorkspacesOutput(workspaces=shown, total=len(listed))


class CleanInput(ToolInput, kw_only=True):
    workspace_id: Annotated[str | None, about("Only this workspace.")] = None
    older_than_hours: Annotated[
        Annotated[float, about("Hours.", ge=0)] | None,
        about("Only what was last used at least this long ago, with workspaceId too."),
    ] = None


class CleanOutput(CamelStruct, kw_only=True):
    deleted_workspaces: int
    deleted_history_entries: int
    workspace_ids: list[str]


@tool("clean-workspace", "Delete workspaces", TDD, destructive=True)
async def clean_workspace(context: ToolCallContext, params: CleanInput) -> tuple[ResultSummary, CleanOutput]:
    """Use this when work is done. It deletes workspaces and their history for good: one, or those unused for
    some hours, or with no argument, those that have gone unused past their retention.
    """
    ids, entries = await context.workspaces.clean(params.workspace_id, params.older_than_hours)
    output = CleanOutput(deleted_workspaces=len(ids), deleted_history_entries=entries, workspace_ids=ids)
    return ResultSummary("cleaned", workspaces=len(ids), entries=entries), output


class DeleteFileInput(ToolInput, kw_only=True):
    workspace_id: WorkspaceId
    name: Annotated[str, about("The file's relative path.")]


class DeleteFileOutput(CamelStruct, kw_only=True):
    workspace_id: str
    files: list[str]


@tool("delete-file", "Delete a file", TDD, destructive=True)
async def delete_file(
    context: ToolCallContext, params: DeleteFileInput
) -> tuple[ResultSummary, DeleteFileOutput]:
    """Use this to remove one file from a workspace for good, such as an old test, or a snapshot that should
    be written anew. It gives the remaining files, and runs no test.
    """
    async with context.workspaces.using(params.workspace_id) as workspace:
        context.workspaces.remove(workspace, name := checked_name(params.name))
        output = DeleteFileOutput(workspace_id=workspace.id, files=list(workspace.files))
        return ResultSummary("deleted", name=name, files=len(workspace.files)), output
