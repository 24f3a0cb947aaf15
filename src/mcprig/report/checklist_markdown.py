"""The checklists of `ready`, as Markdown."""

from mcprig.core.checklist import Checklist, ChecklistItem, RequirementStatus
from mcprig.report.checklist import about, counts_line, groups_of, status_word, weight_of
from mcprig.report.markdown_text import escape_markdown, table_of

_MARKS = {
    RequirementStatus.MET: "✅",
    RequirementStatus.NOT_MET: "❌",
    RequirementStatus.NOT_CHECKED: "⏭️",
    RequirementStatus.FOR_A_PERSON: "👤",
}


def checklist_parts(checklist: Checklist) -> list[str]:
    rows = [_row(item) for group in groups_of(checklist) for item in group.items]
    return [
        f"#### {escape_markdown(checklist.title)}: {counts_line([checklist])}",
        escape_markdown(about(checklist)),
        table_of([["Status", "Requirement", "Notes"], ["---"] * 3, *rows]),
    ]


def _row(item: ChecklistItem) -> list[str]:
    weight, name = weight_of(item), escape_markdown(item.rule)
    mark = "⚠️" if weight else _MARKS[item.status]
    status = f"{mark} {status_word(item.status)}" + (f" ({weight})" if weight else "")
    link = f"[{name}]({item.link})" if item.link else name
    notes = [escape_markdown(item.reason or ""), item.fix and f"**Fix:** {escape_markdown(item.fix)}"]
    return [status, f"{escape_markdown(item.requirement)} {link}", "<br>".join(filter(None, notes))]
