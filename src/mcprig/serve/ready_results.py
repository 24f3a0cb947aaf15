"""The checklists and the hints of `ready`, in few enough bytes for a model to read."""

from typing import Annotated

from msgspec import structs

from mcprig.core.checklist import Checklist, RequirementStatus
from mcprig.core.hints import ToolHints
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.results import Report
from mcprig.report.checklist import groups_of
from mcprig.report.hints import cell, differing
from mcprig.serve.bench_tools import CheckOutput, summarize_report
from mcprig.serve.summaries import ResultSummary
from mcprig.serve.tool import about, as_data, without_keys


class ReadyOutput(CheckOutput, kw_only=True):
    checklists: Annotated[list[JsonObject] | None, about("Of check_readiness: one for each target.")] = None
    hints: Annotated[
        list[JsonObject] | None, about("With deep: each tool's hints against its behaviour.")
    ] = None


def summarize_readiness(report: Report) -> tuple[ResultSummary, ReadyOutput]:
    summary, overview = summarize_report(report)
    return summary, ReadyOutput(
        checklists=list(map(_compact_checklist, report.checklists)) or None,
        hints=list(map(_compact_hints, report.hints)) or None,
        **structs.asdict(overview),
    )


def _compact_hints(tool: ToolHints) -> JsonObject:
    compact: JsonObject = {"tool": tool.tool} | {each.name: cell(each) for each in tool.hints}
    if reasons := [f"{each.name}: {each.evidence}" for each in differing(tool)]:
        compact["evidence"] = reasons
    return compact | {"annotations": tool.annotations} if tool.needs_a_change else compact


def _compact_checklist(checklist: Checklist) -> JsonObject:
    """Most items are only named, since get_help explains any rule."""
    not_checked = (
        each.items for each in groups_of(checklist) if each.status is RequirementStatus.NOT_CHECKED
    )
    return without_keys(as_data(checklist), "items") | {
        "met": [item.rule for item in checklist.having(RequirementStatus.MET)],
        "notMet": as_data(checklist.having(RequirementStatus.NOT_MET)),
        "notChecked": [
            {"reason": items[0].reason, "rules": [each.rule for each in items]} for items in not_checked
        ],
        "forAPerson": [
            f"{item.requirement} {item.reason}" for item in checklist.having(RequirementStatus.FOR_A_PERSON)
        ],
    }
