"""The checklists and the hints of `ready`, in few enough bytes for a model to read."""

from mcprig.core.checklist import Checklist, RequirementStatus
from mcprig.core.hints import ToolHints
from mcprig.core.jsonvalue import JsonObject
from mcprig.report.checklist import groups_of
from mcprig.report.hints import cell, differing
from mcprig.serve.tool import as_data, without_keys


def compact_hints(tool: ToolHints) -> JsonObject:
    compact: JsonObject = {"tool": tool.tool} | {each.name: cell(each) for each in tool.hints}
    if reasons := [f"{each.name}: {each.evidence}" for each in differing(tool)]:
        compact["evidence"] = reasons
    return compact | {"annotations": tool.annotations} if tool.needs_a_change else compact


def compact_checklist(checklist: Checklist) -> JsonObject:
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
