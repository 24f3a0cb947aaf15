"""The tools that only read: a failure's causes, a stored run, the manual, and the rest of a cut result."""

from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

from msgspec import structs

from mcprig.actions.compat.explain_workbench import advice_on, failures_in, groups_in, groups_of, has_passed
from mcprig.actions.explain import explain
from mcprig.actions.history import load_run, report_of, trial_of
from mcprig.actions.rules import describe_rules
from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.jsonvalue import JsonObject, as_text, compact
from mcprig.core.results import Verdict
from mcprig.core.text import count
from mcprig.core.workspaces import CamelStruct
from mcprig.models.providers import detected_model
from mcprig.planning.registry import load_registry
from mcprig.serve.overflow import MAX_RESULT_BYTES
from mcprig.serve.ready_results import ReadyOutput, summarize_readiness
from mcprig.serve.spec_results import failures_counted, with_each_failure
from mcprig.serve.summaries import ResultSummary
from mcprig.serve.tool import BENCH, TDD, ToolCallContext, ToolInput, about, as_data, tool

_PACKAGE = Path(__file__).parents[1]
_DOCS_FOLDER = next(filter(Path.is_dir, [_PACKAGE / "docs", _PACKAGE.parents[1] / "docs"]), _PACKAGE)
_GIVE_THE_REST = (
    "To learn why those failed that are only counted, give run_spec's runId, or its whole report from "
    "fetch_rest. For a workspace, get-test-run-details lists them."
)


class ExplainInput(ToolInput, kw_only=True):
    run_result: Annotated[JsonObject | None, about("What run_spec gave, or at least its `failures`.")] = None
    run_id: Annotated[str | None, about("In its place: a stored run, of a check or a fuzzing too.")] = None


class CauseCount(CamelStruct, kw_only=True):
    type: str
    count: int
    description: str
    tests: list[str]


class ExplainOutput(CamelStruct, kw_only=True):
    summary: str
    causes: list[CauseCount]
    recommendations: list[str]
    details: Annotated[
        list[JsonObject] | None, about("Finer causes, each with its blame, if the run is stored here.")
    ] = None
    advice: Annotated[str | None, about("A model's reading, if one is set up.")] = None


@tool("explain_failure", "Explain a failure", BENCH, read_only=True, open_world=True)
async def explain_failure(
    context: ToolCallContext, params: ExplainInput
) -> tuple[ResultSummary, ExplainOutput]:
    """Use this after a red run, to group its failures by cause and learn whose fault each is and what to do.
    It changes nothing and needs no model. If one is set up, the failures are sent to it for advice.
    """
    if params.run_result is None and not params.run_id:
        raise UsageError("runResult or runId is required")
    result, explanation = params.run_result, None
    if result is None:
        explanation = explain(params.run_id)
    elif run := params.run_id or as_text(result.get("runId")):
        with suppress(UsageError):  # the result may come from elsewhere
            explanation = explain(run)
    if explanation:
        groups, is_pass = groups_of(explanation), explanation.verdict is Verdict.PASSED
        failures: list[JsonObject] = [
            {"cause": each.cause, "examples": each.examples} for each in explanation.causes
        ]
        first = next((each.examples[0] for each in explanation.causes), None)
    else:
        failures = failures_in(with_each_failure(result or {}))
        groups, is_pass = groups_in(failures), has_passed(result or {})
        first = next((f"{each['testId']}: {each['text']}" for each in failures), None)
    failed = sum(len(group.tests) for group in groups)
    unlisted = 0 if explanation and failed else max(failures_counted(result or {}) - failed, 0)
    kinds = [count(len(each.tests), f"{each.category} failure") for each in groups if each.tests]
    counted = ", ".join(kinds + [f"{count(unlisted, 'failure')} that runResult only counts"] * bool(unlisted))
    no_pass = f"No test failed, but the run did not pass: {first or 'nothing shows that any test passed'}"
    summary = counted or ("All tests passed" if is_pass else no_pass)
    detail = first if failed else summary
    return ResultSummary("explained", detail, tests=failed + unlisted, causes=len(groups)), ExplainOutput(
        summary=summary,
        causes=[
            CauseCount(
                type=each.category, count=len(each.tests), description=each.description, tests=each.tests
            )
            for each in groups
        ],
        recommendations=[group.advice for group in groups] + [_GIVE_THE_REST] * bool(unlisted),
        details=as_data(explanation.causes) if explanation and explanation.causes else None,
        advice=await advice_on(failures, context.stop) if failed and detected_model() else None,
    )


class GetRunInput(ToolInput, kw_only=True):
    run_id: Annotated[str, about("From another tool's result, or last, or previous.")] = "last"
    trial: Annotated[
        str | None, about("A test's id or name, or a part of it, to get its frames and stderr too.")
    ] = None


class GetRunOutput(ReadyOutput, kw_only=True):
    results: list[JsonObject]
    trial: JsonObject | None


@tool("get_run", "Get a stored run", BENCH, read_only=True)
async def get_run(context: ToolCallContext, params: GetRunInput) -> tuple[ResultSummary, GetRunOutput]:
    """Use this to read an earlier run of run_spec, check_server, fuzz_server or the command line, or to see
    all that crossed the wire in one of its tests. It changes nothing.
    """
    run = load_run(params.run_id)
    summary, overview = summarize_readiness(report := report_of(run))
    trial = trial_of(run, params.trial) if params.trial else None
    results = as_data([trial.result] if trial else report.results)
    return summary, GetRunOutput(results=results, trial=as_data(trial), **structs.asdict(overview))


class HelpInput(ToolInput, kw_only=True):
    topic: Annotated[
        str,
        about(
            "specs for the native syntax, workbench, rules, a rule's id, evals, workspaces, or another page."
        ),
    ] = "specs"


class HelpOutput(CamelStruct, kw_only=True):
    topic: str
    text: str
    topics: list[str]


@tool("get_help", "Read the manual", BENCH, read_only=True)
async def get_help(context: ToolCallContext, params: HelpInput) -> tuple[ResultSummary, HelpOutput]:
    """Use this before you write a spec, or to learn what a finding's rule means. It gives a page of mcprig's
    manual as Markdown, and lists the other pages. It changes nothing.
    """
    pages = {page.stem: page for page in sorted(_DOCS_FOLDER.glob("*.md"))}
    topic, rules = params.topic.strip().lower(), load_registry().rules
    if topic not in pages and topic not in rules:
        topic = next(iter(get_close_matches(topic.partition(" ")[0][:40], pages, 1, 0.8)), topic)
    if topic in rules:
        text = "\n".join(f"{key}: {value}" for key, value in as_data(describe_rules(topic).rules[0]).items())
    elif topic in pages:
        text = pages[topic].read_text(encoding="utf-8")
    else:
        hint = did_you_mean(topic[:60], [*pages, *rules])
        raise UsageError(f"there is no such topic.{hint} The pages are: {', '.join(pages)}")
    return ResultSummary("help", topic=topic), HelpOutput(topic=topic, text=text, topics=list(pages))


class FetchRestInput(ToolInput, kw_only=True):
    id: Annotated[str, about("From the `truncated` field of a result.")]
    offset: Annotated[int, about("Where to start: 0, and then each nextOffset.", ge=0)] = 0


class FetchRestOutput(CamelStruct, kw_only=True):
    text: str
    next_offset: int | None
    characters: int


@tool("fetch_rest", "Fetch a cut result", BENCH, TDD, read_only=True)
async def fetch_rest(
    context: ToolCallContext, params: FetchRestInput
) -> tuple[ResultSummary, FetchRestOutput]:
    """Use this when a result has a `truncated` field and you need what was cut. It gives the whole result's
    JSON as text, a page at a time. It changes nothing.
    """
    full_text = context.truncated_results.full_text(params.id)
    text = full_text[params.offset : params.offset + MAX_RESULT_BYTES]
    while len(compact(text).encode()) > MAX_RESULT_BYTES - 200:
        text = text[: len(text) * 4 // 5]
    end, total = params.offset + len(text), len(full_text)
    output = FetchRestOutput(text=text, next_offset=end if end < total else None, characters=total)
    return ResultSummary("page", start=params.offset, end=end, total=total), output
