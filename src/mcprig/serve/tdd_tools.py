"""The tools of the red-green loop. Their names, inputs and fields are those of the TDD MCP Server."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import structs

from mcprig.actions.workspaces import iso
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
from mcprig.serve.tool import TDD, CallContext, Milliseconds, ToolInput, about, tool
from mcprig.workspaces.files import checked_name, tests_of

WorkspaceId = Annotated[str, about("From run-test or list-workspaces.")]
Timeout = Annotated[Milliseconds | None, about("The most time for the tests, in ms. By default 60000.")]
AutoRun = Annotated[bool, about("Whether to run all of the workspace's tests afterwards.")]
Limit = Annotated[int, about("The most to list.", ge=1)]


class FileInput(ToolInput, kw_only=True):
    name: Annotated[str, about("A relative path, such as cart.ts or src/cart.test.ts.")]
    content: Annotated[str, about("The whole text of the file.")]


def _summary(result: CodeResult) -> ResultSummary:
    statuses = [test.status for test in result.tests]
    first = next((f"{test.name}: {test.message}" for test in result.tests if test.status == "failed"), None)
    counts = {status: statuses.count(status) for status in ("passed", "failed", "skipped")}
    return ResultSummary("tested", result.reason or first, verdict=result.status, **counts)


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


@tool("run-test", "Run a test", TDD, destroys=True)
async def run_test(call: CallContext, given: RunTestInput) -> tuple[ResultSummary, CodeResult]:
    """Use this to start test-driven work. It saves an implementation and a test file in a new workspace, or
    over those of the same names in a given one, and runs all its tests in a sandbox, with Jest (type errors
    included) or pytest. Gives each test's outcome, coverage and console output. Code can import the MCP SDKs
    and zod, and has no network.
    """
    workshop, code, test = call.workshop, given.implementation_file, given.test_file
    if checked_name(code.name) == checked_name(test.name):
        raise UsageError("the two files have the same name")
    language = given.language or (Language.PYTHON if test.name.endswith(".py") else Language.TYPESCRIPT)
    files = [(code.name, code.content, False), (test.name, test.content, True)]
    async with workshop.using(given.workspace_id or workshop.create(language, files)) as workspace:
        if given.workspace_id:
            workshop.edit(workspace, files)
        return _summary(result := await workshop.test(workspace, given.timeout_ms, call.say)), result


class EditOutput(CamelStruct, kw_only=True):
    """The rest is there if the tests ran."""

    workspace_id: str
    file_name: str
    history_id: str | None = None
    timestamp: str | None = None
    status: Status | None = None
    reason: str | None = None
    tests: list[TestOutcome] | None = None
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
    call: CallContext, given: EditInput, file: FileInput, is_test: bool
) -> tuple[ResultSummary, EditOutput]:
    async with call.workshop.using(given.workspace_id) as workspace:
        (name,) = call.workshop.edit(workspace, [(file.name, file.content, is_test)])
        if not given.auto_run_tests:
            return ResultSummary("saved", name=name), EditOutput(workspace_id=workspace.id, file_name=name)
        result = await call.workshop.test(workspace, given.timeout_ms, call.say)
        return _summary(result), EditOutput(file_name=name, **structs.asdict(result))


class UpdateImplementationInput(EditInput, kw_only=True):
    implementation_file: Annotated[
        FileInput, about("It replaces the file of that name. A new name adds a module.")
    ]


@tool("update-implementation", "Update the code", TDD, destroys=True)
async def update_implementation(
    call: CallContext, given: UpdateImplementationInput
) -> tuple[ResultSummary, EditOutput]:
    """Use this for each edit of the code. It replaces or adds one file of a workspace, runs all its tests,
    and says which turned red or green. It also takes other files, such as tsconfig.json or test data.
    """
    return await _edit(call, given, given.implementation_file, is_test=False)


class AddTestFileInput(EditInput, kw_only=True):
    test_file: Annotated[FileInput, about("It replaces the file of that name, or is added.")]


@tool("add-test-file", "Add a test file", TDD, destroys=True)
async def add_test_file(call: CallContext, given: AddTestFileInput) -> tuple[ResultSummary, EditOutput]:
    """Use this to add or rewrite tests. It saves one test file in a workspace, over any of that name, and
    runs all the workspace's tests.
    """
    return await _edit(call, given, given.test_file, is_test=True)


class RunSpecificInput(ToolInput, kw_only=True):
    workspace_id: WorkspaceId
    test_name_pattern: Annotated[str | None, about("A regular expression on a test's full name.")] = None
    test_path_pattern: Annotated[
        str | None, about("A regular expression, or a glob such as *.integration.test.*")
    ] = None
    timeout_ms: Timeout = None


@tool("run-specific-tests", "Run some tests", TDD)
async def run_specific_tests(call: CallContext, given: RunSpecificInput) -> tuple[ResultSummary, CodeResult]:
    """Use this to run only the tests whose name or file matches. Give at least one pattern. It adds a history
    entry and any new snapshots, and changes no code. If nothing matches, the run fails.
    """
    if not (given.test_name_pattern or given.test_path_pattern):
        raise UsageError("testNamePattern or testPathPattern is required")
    filters = TestFilters(
        test_name_pattern=given.test_name_pattern or None, test_path_pattern=given.test_path_pattern or None
    )
    async with call.workshop.using(given.workspace_id) as workspace:
        return _summary(
            result := await call.workshop.test(workspace, given.timeout_ms, call.say, filters)
        ), result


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


@tool("update-jest-config", "Update the Jest config", TDD, destroys=True)
async def update_jest_config(
    call: CallContext, given: UpdateConfigInput
) -> tuple[ResultSummary, UpdateConfigOutput]:
    """Use this to set a coverage threshold, or any other Jest option, for a workspace's later runs. An
    invalid config is refused and the old one kept. A Python workspace takes only coverageThreshold. It runs
    no test.
    """
    async with call.workshop.using(given.workspace_id) as workspace:
        await call.workshop.configure(workspace, given.config_updates, call.say)
        return ResultSummary("configured"), UpdateConfigOutput(
            workspace_id=workspace.id, config=workspace.config
        )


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


@tool("list-test-history", "List test runs", TDD, reads_only=True)
async def list_test_history(
    call: CallContext, given: ListHistoryInput
) -> tuple[ResultSummary, ListHistoryOutput]:
    """Use this to find an earlier run's historyId. It lists runs of workspaces, newest first, with statistics
    over all that match. It changes nothing.
    """
    since = _moment(given.since) if given.since else 0
    entries = [
        each
        for each in call.workshop.shelf.results()
        if given.workspace_id in (None, each.workspace)
        and given.status in (None, each.status)
        and each.time >= since
    ]
    if given.workspace_id and not entries and not call.workshop.shelf.has(given.workspace_id):
        raise call.workshop.unknown("workspace", given.workspace_id)
    passed = sum(each.status == "passed" for each in entries)
    shown = [
        HistoryEntry(
            history_id=each.id,
            workspace_id=each.workspace,
            timestamp=iso(each.time),
            status=each.status,
            files=each.files,
        )
        for each in entries[: given.limit]
    ]
    statistics = HistoryStatistics(
        total=len(entries),
        passed=passed,
        failed=len(entries) - passed,
        workspaces=len({each.workspace for each in entries}),
    )
    return ResultSummary("history", shown=len(shown), total=len(entries)), ListHistoryOutput(
        history=shown, statistics=statistics
    )


def _moment(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise UsageError(
            f"since is a date or a time such as 2026-01-31T09:00:00Z, not {quote(text)}"
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


class GetDetailsInput(ToolInput, kw_only=True):
    history_id: Annotated[str, about("From a result, or from list-test-history.")]


@tool("get-test-run-details", "Get a test run", TDD, reads_only=True)
async def get_test_run_details(call: CallContext, given: GetDetailsInput) -> tuple[ResultSummary, CodeResult]:
    """Use this to read an earlier run of a workspace whole: its time, tests, messages, coverage and output.
    It changes nothing.
    """
    if (result := call.workshop.shelf.result(given.history_id)) is None:
        raise call.workshop.unknown("history entry", given.history_id)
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


@tool("get-test-workspace", "Get a workspace", TDD, reads_only=True)
async def get_test_workspace(
    call: CallContext, given: GetWorkspaceInput
) -> tuple[ResultSummary, WorkspaceDetails]:
    """Use this to read a workspace's files and config, as when you go on with earlier work. It changes none
    of them.
    """
    async with call.workshop.using(given.workspace_id) as workspace:
        tests = tests_of(workspace)
        return ResultSummary(
            "workspace", language=workspace.language, files=len(workspace.files)
        ), WorkspaceDetails(
            workspace_id=workspace.id,
            created=iso(workspace.created),
            last_used=iso(workspace.used),
            language=workspace.language,
            file_count=len(workspace.files),
            files=[
                FileEntry(name=name, is_test=name in tests, content=text)
                for name, text in workspace.files.items()
            ],
            config=workspace.config,
        )


class ListWorkspacesInput(ToolInput, kw_only=True):
    limit: Limit = 50
    sort_by: Annotated[Literal["created", "fileCount"], about("The newest or the largest comes first.")] = (
        "created"
    )


class ListWorkspacesOutput(CamelStruct, kw_only=True):
    workspaces: list[WorkspaceEntry]
    total: int


@tool("list-workspaces", "List workspaces", TDD, reads_only=True)
async def list_workspaces(
    call: CallContext, given: ListWorkspacesInput
) -> tuple[ResultSummary, ListWorkspacesOutput]:
    """Use this to find a workspaceId. It lists each workspace's dates, language and number of files. It
    changes nothing.
    """
    listed = sorted(
        call.workshop.shelf.workspaces(),
        key=lambda each: (-each.files * (given.sort_by == "fileCount"), -each.created),
    )
    shown = [
        WorkspaceEntry(
            workspace_id=each.id,
            created=iso(each.created),
            last_used=iso(each.used),
            language=each.language,
            file_count=each.files,
        )
        for each in listed[: given.limit]
    ]
    return ResultSummary("workspaces", shown=len(shown), total=len(listed)), ListWorkspacesOutput(
        workspaces=shown, total=len(listed)
    )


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


@tool("clean-workspace", "Delete workspaces", TDD, destroys=True)
async def clean_workspace(call: CallContext, given: CleanInput) -> tuple[ResultSummary, CleanOutput]:
    """Use this when work is done. It deletes workspaces and their history for good: one, or those unused for
    some hours, or with no argument, those that have gone unused past their retention.
    """
    ids, entries = await call.workshop.clean(given.workspace_id, given.older_than_hours)
    return ResultSummary("cleaned", workspaces=len(ids), entries=entries), CleanOutput(
        deleted_workspaces=len(ids), deleted_history_entries=entries, workspace_ids=ids
    )


class DeleteFileInput(ToolInput, kw_only=True):
    workspace_id: WorkspaceId
    name: Annotated[str, about("The file's relative path.")]


class DeleteFileOutput(CamelStruct, kw_only=True):
    workspace_id: str
    files: list[str]


@tool("delete-file", "Delete a file", TDD, destroys=True)
async def delete_file(call: CallContext, given: DeleteFileInput) -> tuple[ResultSummary, DeleteFileOutput]:
    """Use this to remove one file from a workspace for good, such as an old test, or a snapshot that should
    be written anew. It gives the remaining files, and runs no test.
    """
    async with call.workshop.using(given.workspace_id) as workspace:
        call.workshop.remove(workspace, name := checked_name(given.name))
        return ResultSummary("deleted", name=name, files=len(workspace.files)), DeleteFileOutput(
            workspace_id=workspace.id, files=list(workspace.files)
        )
