"""The tools that only read: a failure's causes, a stored run, the manual, and the rest of a cut result."""

from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

from msgspec import structs

from mcprig.actions.compat.explain_workbench import advice_on, causes_in, failures_in, failures_of
from mcprig.actions.explain import explain
from mcprig.actions.history import load_run, report_of, trial_of
from mcprig.actions.rules import describe_rules
from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.jsonvalue import JsonObject, as_text, compact
from mcprig.core.text import count
from mcprig.core.workspaces import CamelStruct
from mcprig.models.providers import detected_model
from mcprig.planning.registry import load_registry
from mcprig.serve.bench_tools import CheckOutput, checked
from mcprig.serve.overflow import LARGEST
from mcprig.serve.summaries import ResultSummary
from mcprig.serve.tool import BENCH, TDD, CallContext, ToolInput, about, as_data, tool

_PACKAGE = Path(__file__).parents[1]
_MANUAL = next(filter(Path.is_dir, [_PACKAGE / "docs", _PACKAGE.parents[1] / "docs"]), _PACKAGE)


class ExplainInput(ToolInput, kw_only=True):
    run_result: Annotated[
        JsonObject | None, about("What run_spec gave, or at least its `tests` or `failures`.")
    ] = None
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


@tool("explain_failure", "Explain a failure", BENCH, reads_only=True, is_open=True)
async def explain_failure(call: CallContext, given: ExplainInput) -> tuple[ResultSummary, ExplainOutput]:
    """Use this after a red run, to group its failures by cause and learn whose fault each is and what to do.
    It changes nothing and needs no model. If one is set up, the failures are sent to it for advice.
    """
    if given.run_result is None and not given.run_id:
        raise UsageError("runResult or runId is required")
    failures = (
        failures_in(given.run_result) if given.run_result is not None else failures_of(load_run(given.run_id))
    )
    details = None
    with suppress(UsageError):  # the result may come from elsewhere
        if failures and (run := given.run_id or as_text((given.run_result or {}).get("runId"))):
            details = as_data(explain(run).causes)
    causes = causes_in(failures)
    counted = [
        CauseCount(type=kind.name, count=len(tests), description=kind.description, tests=tests)
        for kind, tests in causes.items()
    ]
    return ResultSummary("explained", tests=len(failures), causes=len(causes)), ExplainOutput(
        summary=", ".join(count(each.count, f"{each.type} failure") for each in counted)
        or "All tests passed",
        causes=counted,
        recommendations=[kind.advice for kind in causes],
        details=details,
        advice=await advice_on(failures, call.stop) if failures and detected_model() else None,
    )


class GetRunInput(ToolInput, kw_only=True):
    run_id: Annotated[str, about("From another tool's result, or last, or previous.")] = "last"
    trial: Annotated[
        str | None, about("A test's id or name, or a part of it, to get its frames and stderr too.")
    ] = None


class GetRunOutput(CheckOutput, kw_only=True):
    results: list[JsonObject]
    trial: JsonObject | None


@tool("get_run", "Get a stored run", BENCH, reads_only=True)
async def get_run(call: CallContext, given: GetRunInput) -> tuple[ResultSummary, GetRunOutput]:
    """Use this to read an earlier run of run_spec, check_server, fuzz_server or the command line, or to see
    all that crossed the wire in one of its tests. It changes nothing.
    """
    run = load_run(given.run_id)
    summary, overview = checked(report := report_of(run))
    trial = trial_of(run, given.trial) if given.trial else None
    results = [trial.result] if trial else report.results
    brief = [as_data(each) for each in results]
    return summary, GetRunOutput(results=brief, trial=as_data(trial), **structs.asdict(overview))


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


@tool("get_help", "Read the manual", BENCH, reads_only=True)
async def get_help(call: CallContext, given: HelpInput) -> tuple[ResultSummary, HelpOutput]:
    """Use this before you write a spec, or to learn what a finding's rule means. It gives a page of mcprig's
    manual as Markdown, and lists the other pages. It changes nothing.
    """
    pages = {page.stem: page for page in sorted(_MANUAL.glob("*.md"))}
    topic, rules = given.topic.strip().lower(), load_registry().rules
    topic = (
        topic
        if topic in pages or topic in rules
        else next(iter(get_close_matches(topic.partition(" ")[0][:40], pages, 1, 0.8)), topic)
    )
    if topic in rules:
        text = "\n".join(f"{key}: {value}" for key, value in as_data(describe_rules(topic).rules[0]).items())
    elif topic in pages:
        text = pages[topic].read_text(encoding="utf-8")
    else:
        raise UsageError(
            f"there is no such topic.{did_you_mean(topic[:60], [*pages, *rules])} The pages are: "
            f"{', '.join(pages)}"
        )
    return ResultSummary("help", topic=topic), HelpOutput(topic=topic, text=text, topics=list(pages))


class FetchRestInput(ToolInput, kw_only=True):
    id: Annotated[str, about("From the `truncated` field of a result.")]
    offset: Annotated[int, about("Where to start: 0, and then each nextOffset.", ge=0)] = 0


class FetchRestOutput(CamelStruct, kw_only=True):
    text: str
    next_offset: int | None
    characters: int


@tool("fetch_rest", "Fetch a cut result", BENCH, TDD, reads_only=True)
async def fetch_rest(call: CallContext, given: FetchRestInput) -> tuple[ResultSummary, FetchRestOutput]:
    """Use this when a result has a `truncated` field and you need what was cut. It gives the whole result's
    JSON as text, a page at a time. It changes nothing.
    """
    whole = call.overflow.whole(given.id)
    text = whole[given.offset : given.offset + LARGEST]
    while len(compact(text).encode()) > LARGEST - 200:
        text = text[: len(text) * 4 // 5]
    end = given.offset + len(text)
    return ResultSummary("page", start=given.offset, end=end, total=len(whole)), FetchRestOutput(
        text=text, next_offset=end if end < len(whole) else None, characters=len(whole)
    )
