"""The tools that inspect, check, fuzz or call a server, with no spec."""

from typing import Annotated, Any

from msgspec import structs

from mcprig.actions.check import CheckOptions, check
from mcprig.actions.explain import deciding_finding, why_no_verdict
from mcprig.actions.fuzz import FuzzOptions, fuzz
from mcprig.actions.inspect import inspect
from mcprig.actions.request import request
from mcprig.core.errors import UsageError
from mcprig.core.finding import Finding, Level
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.plan import RequestCase
from mcprig.core.policy import ToolMode
from mcprig.core.results import Report, Summary, Verdict
from mcprig.core.target import ServerFlags
from mcprig.core.text import last_lines
from mcprig.core.upstream_evidence import UPSTREAM
from mcprig.core.workspaces import CamelStruct
from mcprig.report.notes import caveats
from mcprig.report.wording import as_plain_text, notable_findings, summary_line
from mcprig.serve.connection import RunInput, ServerInput, open_with_spec
from mcprig.serve.summaries import ResultSummary
from mcprig.serve.tool import BENCH, ToolCallContext, about, as_data, tool, without_keys

Findings = Annotated[
    list[JsonObject],
    about("Each has rule, level, blame, subject, message and fix, and may have stderr, frame and diff."),
]
_MAX_REQUESTS = 20
_CAPABILITIES = ("tools", "resources", "prompts", "completions", "logging")


def compact_findings(findings: list[Finding]) -> list[JsonObject]:
    details = (without_keys(as_data(finding), "fingerprint", "suppressed", "trials") for finding in findings)
    return [{key: value for key, value in fields.items() if value} for fields in details]


def no_server_error(findings: list[Finding], reason: str | None) -> UsageError:
    """The message includes the server's stderr, which usually has the cause."""
    errors = (as_plain_text(finding) for finding in findings if finding.level is Level.ERROR)
    return UsageError("\n\n".join(errors) or reason or "the server gave no answer")


class InspectOutput(CamelStruct, kw_only=True):
    server_name: str
    server_version: str
    protocol_version: str
    capabilities: dict[str, bool]
    instructions: str | None
    tools: list[JsonObject]
    resources: list[JsonObject]
    resource_templates: list[JsonObject]
    prompts: list[JsonObject]
    estimated_tokens: int
    findings: Findings


@tool("inspect_server", "Inspect a server", BENCH, destructive=True, open_world=True)
async def inspect_server(
    context: ToolCallContext, params: ServerInput
) -> tuple[ResultSummary, InspectOutput]:
    """Use this first, to see an MCP server's name, protocol and capabilities, and the tools, resources and
    prompts that it lists. It starts the command or reaches the URL, and calls no tool.
    """
    async with open_with_spec(context, params) as (server, settings):
        catalog = await inspect(server, settings, context.listen, context.stop)
    if (info := catalog.server) is None:
        raise no_server_error(catalog.findings, catalog.reason)
    problem = None if catalog.verdict is Verdict.PASSED else catalog.reason
    summary = ResultSummary(
        "inspected",
        problem,
        name=info.name,
        version=info.version,
        protocol=info.protocol,
        tools=len(catalog.tools),
    )
    return summary, InspectOutput(
        server_name=info.name,
        server_version=info.version,
        protocol_version=info.protocol,
        capabilities={name: info.declares(name) for name in _CAPABILITIES},
        instructions=info.instructions,
        tools=catalog.tools,
        resources=catalog.resources,
        resource_templates=catalog.resource_templates,
        prompts=catalog.prompts,
        estimated_tokens=catalog.tokens.total,
        findings=compact_findings(catalog.findings),
    )


class CheckOutput(CamelStruct, kw_only=True):
    run_id: str
    verdict: Verdict
    overview: str
    summary: Summary
    findings: Findings
    undecided: list[str]
    tools_not_called: list[str]
    notes: list[str]


def leading_cause(report: Report) -> str | None:
    """Says why a run did not pass: a failure before a trial with no verdict, and never a mere warning."""
    if report.verdict is Verdict.PASSED:
        return None
    unpassed = (each for each in report.results if each.verdict not in (Verdict.PASSED, Verdict.SKIPPED))
    if result := min(unpassed, key=lambda each: each.verdict is not Verdict.FAILED, default=None):
        if report.command == "run":
            return f"{result.id.partition('::')[2]}: {result.reason}"
        finding = deciding_finding(result, [each for each in report.findings if result.id in each.trials])
        return f"{finding.rule}: {finding.message}" if finding else f"{result.name}: {result.reason}"
    of_the_run = (each for each in report.findings if not each.trials and not each.suppressed)
    return next((f"{each.rule}: {each.message}" for each in of_the_run), None) or why_no_verdict(report)


def summarize_report(report: Report) -> tuple[ResultSummary, CheckOutput]:
    findings = notable_findings(report)
    errors = sum(finding.level is Level.ERROR for finding in findings)
    warnings = len(findings) - errors
    detail = leading_cause(report) or next((f"{each.rule}: {each.message}" for each in findings), None)
    undecided = (each for each in report.results if each.verdict in (Verdict.ERROR, Verdict.INCONCLUSIVE))
    summary = ResultSummary("checked", detail, verdict=report.verdict, errors=errors, warnings=warnings)
    return summary, CheckOutput(
        run_id=report.run,
        verdict=report.verdict,
        overview=summary_line(report),
        summary=report.summary,
        findings=compact_findings(findings),
        undecided=[f"{each.name}: {each.reason}" for each in undecided],
        tools_not_called=report.coverage.tools.unused,
        notes=caveats(report),
    )


class CheckInput(RunInput, kw_only=True):
    deep: Annotated[
        bool, about("Run every tool in a sandbox with no network, while the API behind it fails in each way.")
    ] = False


@tool("check_server", "Check a server", BENCH, destructive=True, open_world=True)
async def check_server(context: ToolCallContext, params: CheckInput) -> tuple[ResultSummary, CheckOutput]:
    """Use this after any change to an MCP server, to learn whether it speaks the protocol and whether hosts
    will accept its tools. It needs no spec. It starts the command or reaches the URL, calls the tools that
    `tools` allows, and stores the run. Each finding says whose fault it is and how to fix it.
    """
    async with open_with_spec(context, params) as (server, settings):
        options = CheckOptions(settings=settings, deep=params.deep)
        return summarize_report(await check(server, options, context.listen, context.stop))


class FuzzInput(CheckInput, kw_only=True):
    only: Annotated[
        list[str] | None, about("Globs on the names of the tools to fuzz. By default all that may run.")
    ] = None
    examples: Annotated[int, about("The most inputs for each tool.", ge=1, le=100_000)] = 200
    seed: Annotated[int | None, about("Gives the same inputs again.")] = None
    max_time_ms: Annotated[int, about("For all the tools together, in ms.", ge=1, le=3_600_000)] = 45_000


@tool("fuzz_server", "Fuzz a server", BENCH, destructive=True, open_world=True)
async def fuzz_server(context: ToolCallContext, params: FuzzInput) -> tuple[ResultSummary, CheckOutput]:
    """Use this once check_server passes, to find inputs that crash or hang an MCP server's tools, or break
    their schemas. It starts the command or reaches the URL, makes many real calls of the tools that `tools`
    allows, and stores the run. Each finding has the smallest steps that show it.
    """
    options = FuzzOptions(
        only=tuple(params.only or ()),
        examples=params.examples,
        seed=params.seed,
        max_time=params.max_time_ms / 1000,
        deep=params.deep,
    )
    async with open_with_spec(context, params) as (server, settings):
        options = structs.replace(options, settings=settings)
        return summarize_report(await fuzz(ServerFlags(), server, options, context.listen, context.stop))


class CallToolInput(ServerInput, kw_only=True):
    tool: Annotated[str, about("The name of the server's tool.")]
    arguments: Annotated[JsonObject | None, about("The arguments for it.")] = None


class CallToolOutput(CamelStruct, kw_only=True):
    verdict: Verdict
    reason: str | None
    result: JsonObject | None
    error: JsonObject | None
    duration_ms: float | None
    stderr: str | None
    requests: Annotated[list[Any], about("What the server sent to its API, if that was intercepted.")]
    findings: Findings


@tool("call_tool", "Call a server's tool", BENCH, destructive=True, open_world=True)
async def call_tool(context: ToolCallContext, params: CallToolInput) -> tuple[ResultSummary, CallToolOutput]:
    """Use this to try one tool of an MCP server, and see its raw result, its stderr and any rule that it
    breaks. It starts the command anew or reaches the URL. The call really runs, whatever it changes, unless
    `tools` forbids it.
    """
    async with open_with_spec(context, params) as (server, settings):
        options = structs.replace(settings, trace=True)
        if params.tools not in (None, ToolMode.RUN):
            catalog = await inspect(server, options, context.listen, context.stop)
            definition = next((each for each in catalog.tools if each.get("name") == params.tool), {})
            if catalog.server and (refusal := params.settings.tools.refusal(definition)):
                raise UsageError(f"the tool was not called, since `tools` is {params.tools}: {refusal}")
        case = RequestCase("tools/call", params.tool, params.arguments or {})
        reply = await request(server, case, options, context.listen, context.stop)
    if reply.server is None:
        raise no_server_error(reply.findings, reply.reason)
    stderr = [entry.text or "" for entry in reply.trace or () if entry.source == "stderr"]
    return ResultSummary("called", reply.reason, verdict=reply.verdict, tool=reply.subject), CallToolOutput(
        verdict=reply.verdict,
        reason=reply.reason,
        result=reply.result,
        error=reply.error,
        duration_ms=reply.duration_ms,
        stderr=last_lines("".join(stderr), 40),
        requests=[entry.message or entry.text for entry in reply.trace or () if entry.source == UPSTREAM][
            :_MAX_REQUESTS
        ],
        findings=compact_findings(reply.findings),
    )
