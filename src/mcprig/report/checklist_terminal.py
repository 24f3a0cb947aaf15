"""The checklists of `ready`, for a terminal."""

from mcprig.core.checklist import Checklist, ChecklistItem, RequirementStatus
from mcprig.report.checklist import ItemGroup, about, counts_line, groups_of, status_word, weight_of
from mcprig.report.console import Console, Style
from mcprig.report.table import show_table

_STYLES: dict[RequirementStatus, Style] = {
    RequirementStatus.MET: "green",
    RequirementStatus.NOT_MET: "red",
    RequirementStatus.NOT_CHECKED: "dim",
    RequirementStatus.FOR_A_PERSON: "cyan",
}
_STATUS_WIDTH = 14
_INDENT = 2 + _STATUS_WIDTH


def show_checklist(console: Console, checklist: Checklist, verbose: bool) -> None:
    """The fix of what is not met is in its finding."""
    console.line()
    console.line((f"== {checklist.title}", "bold"), (f"  {about(checklist)}", "dim"))
    for group in groups_of(checklist):
        if group.status is RequirementStatus.NOT_CHECKED and len(group.items) > 1 and not verbose:
            _show_together(console, group)
        else:
            for item in group.items:
                _show_item(console, item, verbose)


def _show_item(console: Console, item: ChecklistItem, verbose: bool) -> None:
    weight = weight_of(item)
    is_not_met = item.status is RequirementStatus.NOT_MET
    name = ", ".join(filter(None, [item.rule, weight]))
    text = f"{item.requirement} ({name})" if is_not_met or verbose else item.requirement
    _show_line(console, item.status, text, "yellow" if weight else None)
    if item.reason and not is_not_met:
        console.paragraph(item.reason, _INDENT, style="dim")
    if item.source and (verbose or item.status is RequirementStatus.FOR_A_PERSON):
        console.line(" " * _INDENT, (item.source, "dim"))


def _show_together(console: Console, group: ItemGroup) -> None:
    _show_line(console, group.status, f"{len(group.items)} requirements: {group.items[0].reason}")
    console.paragraph(", ".join(item.rule for item in group.items), _INDENT, style="dim")


def _show_line(console: Console, status: RequirementStatus, text: str, style: Style | None = None) -> None:
    console.paragraph(text, 2, status_word(status).ljust(_STATUS_WIDTH), label_style=style or _STYLES[status])


def show_checklist_totals(console: Console, checklists: list[Checklist]) -> None:
    console.line()
    show_table(console, [[(each.target, "bold"), counts_line([each])] for each in checklists], 2)
