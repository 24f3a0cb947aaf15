"""The tools that look at a server, or try it, with no spec."""

from typing import Annotated, Any

from msgspec import structs

from mcprig.actions.check import CheckOptions, check
from mcprig.actions.fuzz import FuzzOptions, fuzz
from mcprig.actions.inspect import inspect
from mcprig.actions.request import request
from mcprig.core.documents import Inspection
from mcprig.core.errors import UsageError
from mcprig.core.finding import Finding, Level
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.plan import RequestCase
from mcprig.core.policy import ToolMode
from mcprig.core.results import Report, Summary, Verdict
from mcprig.core.target import ServerFlags
from mcprig.core.text import last_lines
from mcprig.core.workspaces import CamelStruct
from mcprig.report.wording import as_plain_text, notable_findings, summary_line
from mcprig.serve.connection import RunInput, ServerInput, server_named
from mcprig.serve.summaries import ResultSummary
from mcprig.serve.tool import BENCH, CallContext, about, as_data, tool

Findings = Annotated[
    list[JsonObject],
    about("Each has rule, level, blame, subject, message and fix, and may have stderr, frame and diff."),
]
_CAPABILITIES = ("tools", "resources", "prompts", "completions", "logging")


def briefly(findings: list[Finding]) -> list[JsonObject]:
    unwanted = ("fingerprint", "suppressed", "trials")
    return [
        {key: value for key, value in as_data(each).items() if value and key not in unwanted}
        for each in findings
    ]


def no_server(findings: list[Finding], reason: str | None) -> UsageError:
    """With the server's stderr, which is what tells why."""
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


@tool("inspect_server", "Inspect a server", BENCH, destroys=True, is_open=True)
async def inspect_server(call: CallContext, given: ServerInput) -> tuple[ResultSummary, InspectOutput]:
    """Use this first, to see an MCP server's name, protocol and capabilities, and the tools, resources and
    prompts that it lists. It starts the command or reaches the URL, and calls no tool.
    """
    async with server_named(call, given) as server:
        listed: Inspection = await inspect(server, given.settings, call.listen, call.stop)
    if (found := listed.server) is None:
        raise no_server(listed.findings, listed.reason)
    return ResultSummary(
        "inspected", name=found.name, version=found.version, protocol=found.protocol, tools=len(listed.tools)
    ), InspectOutput(
        server_name=found.name,
        server_version=found.version,
        protocol_version=found.protocol,
        capabilities={name: found.declares(name) for name in _CAPABILITIES},
        instructions=found.instructions,
        tools=listed.tools,
        resources=listed.resources,
        resource_templates=listed.resource_templates,
        prompts=listed.prompts,
        estimated_tokens=listed.tokens.total,
        findings=briefly(listed.findings),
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


def checked(report: Report) -> tuple[ResultSummary, CheckOutput]:
    findings = notable_findings(report)
    errors = [each for each in findings if each.level is Level.ERROR]
    first = next((f"{each.rule}: {each.message}" for each in findings), None)
    undecided = (each for each in report.results if each.verdict in (Verdict.ERROR, Verdict.INCONCLUSIVE))
    return ResultSummary(
        "checked", first, verdict=report.verdict, errors=len(errors), warnings=len(findings) - len(errors)
    ), CheckOutput(
        run_id=report.run,
        verdict=report.verdict,
        overview=summary_line(report),
        summary=report.summary,
        findings=briefly(findings),
        undecided=[f"{each.name}: {each.reason}" for each in undecided],
        tools_not_called=report.coverage.tools.unused,
        notes=report.notes,
    )


@tool("check_server", "Check a server", BENCH, destroys=True, is_open=True)
async def check_server(call: CallContext, given: RunInput) -> tuple[ResultSummary, CheckOutput]:
    """Use this after any change to an MCP server, to learn whether it speaks the protocol and whether hosts
    will accept its tools. It needs no spec. It starts the command or reaches the URL, calls the tools that
    `tools` allows, and stores the run. Each finding says whose fault it is and how to fix it.
    """
    options = CheckOptions(settings=given.settings)
    async with server_named(call, given) as server:
        return checked(await check(server, options, call.listen, call.stop))


class FuzzInput(RunInput, kw_only=True):
    only: Annotated[
        list[str] | None, about("Globs on the names of the tools to fuzz. By default all that may run.")
    ] = None
    examples: Annotated[int, about("The most inputs for each tool.", ge=1, le=100_000)] = 200
    seed: Annotated[int | None, about("Gives the same inputs again.")] = None
    max_time_ms: Annotated[int, about("For all the tools together, in ms.", ge=1, le=3_600_000)] = 45_000


@tool("fuzz_server", "Fuzz a server", BENCH, destroys=True, is_open=True)
async def fuzz_server(call: CallContext, given: FuzzInput) -> tuple[ResultSummary, CheckOutput]:
    """Use this once check_server passes, to find inputs that crash or hang an MCP server's tools, or break
    their schemas. It starts the command or reaches the URL, makes many real calls of the tools that `tools`
    allows, and stores the run. Each finding has the smallest steps that show it.
    """
    options = FuzzOptions(
        only=tuple(given.only or ()),
        examples=given.examples,
        seed=given.seed,
        max_time=given.max_time_ms / 1000,
        settings=given.settings,
    )
    async with server_named(call, given) as server:
        return checked(await fuzz(ServerFlags(), server, options, call.listen, call.stop))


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
    findings: Findings


@tool("call_tool", "Call a server's tool", BENCH, destroys=True, is_open=True)
async def call_tool(call: CallContext, given: CallToolInput) -> tuple[ResultSummary, CallToolOutput]:
    """Use this to try one tool of an MCP server, and see its raw result, its stderr and any rule that it
    breaks. It starts the command anew or reaches the URL. The call really runs, whatever it changes, unless
    `tools` forbids it.
    """
    options = structs.replace(given.settings, trace=True)
    async with server_named(call, given) as server:
        if given.tools not in (None, ToolMode.RUN):
            listed = await inspect(server, options, call.listen, call.stop)
            found: Any = next((each for each in listed.tools if each.get("name") == given.tool), {})
            if listed.server and (refusal := given.settings.tools.refusal(found)):
                raise UsageError(f"the tool was not called, since `tools` is {given.tools}: {refusal}")
        case = RequestCase("tools/call", given.tool, given.arguments or {})
        reply = await request(server, case, options, call.listen, call.stop)
    if reply.server is None:
        raise no_server(reply.findings, reply.reason)
    said = [entry.text or "" for entry in reply.trace or () if entry.source == "stderr"]
    return ResultSummary("called", reply.reason, verdict=reply.verdict, tool=reply.subject), CallToolOutput(
        verdict=reply.verdict,
        reason=reply.reason,
        result=reply.result,
        error=reply.error,
        duration_ms=reply.duration_ms,
        stderr=last_lines("".join(said), 40),
        findings=briefly(reply.findings),
    )
