"""The tool that puts a load on a server."""

from typing import Annotated

from msgspec import Meta, structs

from mcprig.actions.run import PreparedRun
from mcprig.core.finding import Level
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.load import DEFAULT_SESSIONS, LoadSettings
from mcprig.core.results import Verdict
from mcprig.core.workspaces import CamelStruct
from mcprig.planning.run_options import RunOptions
from mcprig.planning.selection import TestSelection
from mcprig.report.notes import caveats
from mcprig.report.wording import notable_findings, summary_line
from mcprig.serve.bench_tools import Findings, compact_findings, leading_cause
from mcprig.serve.connection import RunInput
from mcprig.serve.spec_tools import read_given_spec, server_for
from mcprig.serve.summaries import ResultSummary
from mcprig.serve.tool import BENCH, Milliseconds, ToolCallContext, about, as_data, tool

_Count = Annotated[int, Meta(ge=1)]
_Amount = Annotated[float, Meta(gt=0)]


class LoadInput(RunInput, kw_only=True):
    spec_text: Annotated[str | None, about("A spec whose tests are repeated. Else tools are called.")] = None
    spec_path: Annotated[str | None, about("The same, from a file.")] = None
    tags: Annotated[list[str] | None, about("Only the tests with one of these tags.")] = None
    only: Annotated[list[str] | None, about("With no spec: globs on the names of the tools to call.")] = None
    arguments: Annotated[JsonObject | None, about("With no spec: for those tools. Else made up.")] = None
    sessions: Annotated[int, about("How many clients at once.", ge=1, le=1000)] = DEFAULT_SESSIONS
    calls: Annotated[_Count | None, about("End after this many. Give this or durationMs.")] = None
    duration_ms: Annotated[Milliseconds | None, about("End after this time, in ms.")] = None
    arrival_rate: Annotated[_Amount | None, about("Calls a second, however slow the answers.")] = None
    churn: Annotated[_Count | None, about("Replace each session after this many calls.")] = None
    max_p95_ms: Annotated[_Amount | None, about("Fail if the 95th percentile is higher.")] = None
    max_errors: Annotated[float, about("Fail if a greater share of the calls fails.", ge=0, le=1)] = 0.0
    allow_remote: Annotated[
        bool, about("Needed for a URL that is not on this machine. Set it only if the user has said so.")
    ] = False


class LoadOutput(CamelStruct, kw_only=True):
    run_id: str
    verdict: Verdict
    overview: str
    load: Annotated[JsonObject | None, about("Calls, errors by kind, throughput and percentiles, by tool.")]
    findings: Findings
    notes: list[str]


@tool("load_server", "Load a server", BENCH, destructive=True, open_world=True)
async def load_server(context: ToolCallContext, params: LoadInput) -> tuple[ResultSummary, LoadOutput]:
    """Use this to learn whether an MCP server holds many clients: its latency, its errors, whether its
    memory keeps growing, and whether one client gets another's data. It starts the command or reaches the
    URL, makes many real calls, and stores the run.
    """
    spec = read_given_spec(params, params.spec_text, params.spec_path)
    load = LoadSettings(
        sessions=params.sessions,
        duration=params.duration_ms and params.duration_ms / 1000,
        calls=params.calls,
        arrival_rate=params.arrival_rate,
        churn=params.churn,
        max_p95=params.max_p95_ms,
        max_errors=params.max_errors,
        has_spec=spec is not None,
        tool_globs=tuple(params.only or ()),
        arguments=params.arguments,
        allows_remote=params.allow_remote,
    )
    async with server_for(context, params, spec) as server:
        options = RunOptions(
            server=server,
            parsed_spec=spec,
            selection=TestSelection(tags=params.tags or ()),
            settings=params.settings,
            restricts_named_calls=params.tools is not None,
            hides_headers=True,
            load=load,
        )
        report = await PreparedRun([], options).execute(context.listen, context.stop)
    findings = notable_findings(report)
    errors = sum(finding.level is Level.ERROR for finding in findings)
    detail, warnings = leading_cause(report) or summary_line(report), len(findings) - errors
    return ResultSummary(
        "checked", detail, verdict=report.verdict, errors=errors, warnings=warnings
    ), LoadOutput(
        run_id=report.run,
        verdict=report.verdict,
        overview=summary_line(report),
        load=as_data(report.load and structs.replace(report.load, timeline=None)),
        findings=compact_findings(findings),
        notes=caveats(report),
    )
