"""The tools that write, run and compare specs. The first two have MCP Workbench's inputs and fields."""

from contextlib import AsyncExitStack
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Literal

from msgspec import convert, structs
from msgspec.json import encode

from mcprig.actions.compat.workbench import WorkbenchRun
from mcprig.actions.diff import Side, diff, read_side, side_in
from mcprig.actions.generate import GenerateOptions, SpecGenerator
from mcprig.core.documents import Change
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.results import Verdict
from mcprig.core.target import ServerFlags
from mcprig.core.templates import escaped
from mcprig.core.workspaces import CamelStruct
from mcprig.models.providers import detected_model
from mcprig.planning.selection import TestSelection
from mcprig.planning.spec_run import RunOptions
from mcprig.report.wording import notable_findings
from mcprig.serve.bench_tools import Findings, briefly, no_server
from mcprig.serve.connection import RunInput, ServerInput, server_named
from mcprig.serve.summaries import ResultSummary
from mcprig.serve.tool import BENCH, CallContext, about, tool
from mcprig.specs.discover import parse_spec
from mcprig.specs.source import SpecSource
from mcprig.specs.spec import Spec

_UNSAVED = "spec.yaml"


def _read_spec(given: ServerInput, text: str | None, path: str | None) -> Spec | None:
    """The relative paths of a spec that has no file start at `cwd`."""
    if not (text and text.strip()):
        return parse_spec(SpecSource(Path(given.cwd or "", path))) if path else None
    spec = parse_spec(SpecSource(Path(given.cwd or "", _UNSAVED), text=text))
    if not spec.is_workbench:  # it has no name of its own to keep its baselines apart
        entries = [server.entry for server in spec.servers.values()]
        digest = sha256(encode([given.command, given.args, given.url, given.entry, entries])).hexdigest()
        spec.suite = structs.replace(spec.suite, snapshots=f"{spec.suite.snapshots}-{digest[:8]}")
    return spec


class GenerateInput(ServerInput, kw_only=True):
    include: Annotated[
        list[str] | None, about("Only tools, resources, prompts, or names that fit a glob.")
    ] = None
    exclude: Annotated[list[str] | None, about("Not these.")] = None
    depth: Annotated[
        Literal["shallow", "deep"], about("Deep calls the tools that may run, and expects what they gave.")
    ] = "shallow"
    format: Annotated[
        Literal["workbench", "native"], about("Native is shorter, and has steps and richer expectations.")
    ] = "workbench"
    spec_text: Annotated[str | None, about("A spec to merge into: only tests for what is new are added.")] = (
        None
    )
    spec_path: Annotated[str | None, about("The same, from a file, which is not changed.")] = None


class GenerateOutput(CamelStruct, kw_only=True):
    yaml: str
    test_count: int
    added_count: int
    warnings: list[str]


@tool("generate_spec", "Draft a spec", BENCH, destroys=True, is_open=True)
async def generate_spec(call: CallContext, given: GenerateInput) -> tuple[ResultSummary, GenerateOutput]:
    """Use this to get a first spec of tests for an MCP server, or to add to one what it lacks. It starts the
    command or reaches the URL, and returns YAML for run_spec. It writes no file. A test with `skip` needs a
    real value from you. If a model is set up, it adds suggested assertions.
    """
    existing = _read_spec(given, given.spec_text, given.spec_path)
    options = GenerateOptions(
        existing=existing,
        workbench=given.format == "workbench",
        include=tuple(given.include or ()),
        exclude=tuple(given.exclude or ()),
        deep=given.depth == "deep",
        settings=given.settings,
        asks_a_model=bool(detected_model()),
    )
    async with AsyncExitStack() as stack:
        server = (
            await stack.enter_async_context(server_named(call, given))
            if given.names_a_server or not existing
            else None
        )
        if server is None and existing:
            _adapt(existing, given)
        naming = given.naming() if given.command or given.url else ServerFlags()
        if server and given.entry:  # the spec says how it would start outside the workspace
            naming = ServerFlags(
                command=("python" if given.entry.endswith(".py") else "tsx", given.entry, *given.words()),
                env=tuple(f"{name}={value}" for name, value in (given.env or {}).items()),
            )
        written = await SpecGenerator(structs.replace(naming, inherit_env=False), server, options).generate(
            call.listen, call.stop
        )
    if not written.text:
        raise no_server(written.findings, " ".join(written.warnings))
    total = written.tests + len(existing.tests if existing else ())
    return ResultSummary("generated", tests=total, warnings=len(written.warnings)), GenerateOutput(
        yaml=written.text, test_count=total, added_count=written.tests, warnings=written.warnings
    )


class RunSpecInput(RunInput, kw_only=True):
    spec_text: Annotated[
        str | None, about("The spec as YAML, in MCP Workbench's format or the native one. See get_help.")
    ] = None
    spec_path: Annotated[str | None, about("The spec's file, if there is no specText.")] = None
    ids: Annotated[list[str] | None, about("Only the tests with these ids or names.")] = None
    tags: Annotated[list[str] | None, about("Only the tests with one of these tags.")] = None
    update_snapshots: Annotated[bool, about("Write each baseline anew.")] = False


class RunSpecOutput(CamelStruct, kw_only=True):
    run_id: str
    verdict: Verdict
    passed: int
    failed: int
    skipped: int
    errors: int
    total: int
    duration_ms: int
    snapshots_updated: int
    failures: Annotated[
        list[JsonObject], about("The tests that failed or had an error, each with its `message`.")
    ]
    tests: Annotated[list[JsonObject], about("Each has testId, status, durationMs and assertionResults.")]
    findings: Findings
    notes: list[str]


@tool("run_spec", "Run a spec", BENCH, destroys=True, is_open=True)
async def run_spec(call: CallContext, given: RunSpecInput) -> tuple[ResultSummary, RunSpecOutput]:
    """Use this to run a spec's tests against an MCP server. It starts the commands that the spec names, makes
    its calls for real, may write snapshots, and stores the run. A server named here replaces the spec's own.
    Failing tests are a result: pass it to explain_failure.
    """
    if (spec := _read_spec(given, given.spec_text, given.spec_path)) is None:
        raise UsageError("specText or specPath is required")
    async with AsyncExitStack() as stack:
        server = await stack.enter_async_context(server_named(call, given)) if given.names_a_server else None
        if server is None:
            _adapt(spec, given)
        options = RunOptions(
            given=spec,
            server=server,
            selection=TestSelection(ids=given.ids or (), tags=given.tags or ()),
            lists_deselected=True,
            update_snapshots=given.update_snapshots,
            settings=given.settings,
            hides_headers=True,
        )
        report, told = await WorkbenchRun(spec.suite.file, options).execute_whatever_comes(
            call.listen, call.stop
        )
    failures = [_as_failure(test) for test in told["tests"] if test["status"] in ("failed", "error")]
    first = next(
        (f"{each['testId']}: {each['message']}" for each in failures), next(iter(report.notes), None)
    )
    summary = ResultSummary(
        "tested",
        first,
        verdict=report.verdict,
        passed=told["passed"],
        failed=len(failures),
        skipped=told["skipped"],
    )
    more = {
        "runId": report.run,
        "verdict": report.verdict,
        "failures": failures,
        "findings": briefly(notable_findings(report)),
        "notes": report.notes,
    }
    return summary, convert(told | more, RunSpecOutput)


def _as_failure(test: JsonObject) -> JsonObject:
    missed = [each for each in test["assertionResults"] if not each["passed"]]
    message = next(filter(None, [*(each.get("message") for each in missed), test.get("error")]), "")
    return {key: value for key, value in test.items() if key != "rawResult"} | {
        "assertionResults": missed,
        "message": message,
    }


def _adapt(spec: Spec, given: ServerInput) -> None:
    """Lays the call's headers, variables and folder over the spec's own servers."""
    for named in spec.servers.values():
        entry = named.entry
        if entry.object:
            raise spec.source.error(
                "a server object would be imported into mcprig serve, and not see later edits. Name "
                "its `command`.",
                named.place,
            )
        if entry.url or (entry.config and given.headers):
            replaced = {name.lower() for name in given.headers or ()}
            entry.headers = {
                name: value for name, value in entry.headers.items() if name.lower() not in replaced
            } | escaped(given.headers or {})
        if entry.command or entry.config:
            entry.env = entry.env | escaped(given.env or {})
        if entry.command and spec.is_workbench and given.cwd:
            entry.cwd = str(Path(escaped(given.cwd), entry.cwd or ""))


class DiffInput(ServerInput, kw_only=True):
    old: Annotated[str, about("A spec or a catalog, as text or as a file's path, or a stored run's id.")]
    new: Annotated[
        str | None, about("The same kind. To compare a catalog with a live server, name the server instead.")
    ] = None


class DiffOutput(CamelStruct, kw_only=True):
    verdict: Verdict
    compared: str
    reason: str | None
    breaking: int
    changes: list[Change]
    findings: Findings


@tool("diff_specs", "Compare two versions", BENCH, destroys=True, is_open=True)
async def diff_specs(call: CallContext, given: DiffInput) -> tuple[ResultSummary, DiffOutput]:
    """Use this before a release, to tell breaking changes from safe ones: between two specs, two stored runs,
    or two catalogs from `mcprig inspect --json`. It changes nothing, but starts a server if you name one as
    the new side.
    """

    def side(word: str) -> Side:
        if "\n" in word or word.lstrip().startswith("{"):
            return side_in(SpecSource(Path(_UNSAVED), text=word))
        return read_side(word if not given.cwd or not Path(word).suffix else str(Path(given.cwd, word)))

    if bool(given.new) == given.names_a_server:
        raise UsageError("either new or a server is required")
    async with AsyncExitStack() as stack:
        old = side(given.old)
        new = side(given.new) if given.new else await stack.enter_async_context(server_named(call, given))
        found = await diff(old, new, given.settings, None, call.listen, call.stop)
    first = next((change.message for change in found.changes if change.breaking), found.reason)
    return ResultSummary("compared", first, changes=len(found.changes), breaking=found.breaking), DiffOutput(
        verdict=found.verdict,
        compared=found.compared,
        reason=found.reason,
        breaking=found.breaking,
        changes=found.changes,
        findings=briefly(found.findings),
    )
