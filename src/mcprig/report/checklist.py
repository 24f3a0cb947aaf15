"""The words of a checklist, which every form of a report shares."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from mcprig.core.checklist import Checklist, ChecklistItem, RequirementStatus
from mcprig.core.finding import Level

_WORDS = {
    RequirementStatus.NOT_MET: "not met",
    RequirementStatus.MET: "met",
    RequirementStatus.NOT_CHECKED: "not checked",
    RequirementStatus.FOR_A_PERSON: "for a person",
}


class ItemGroup(Struct):
    """Items that share a line of a checklist. Only those that were not checked for one reason do."""

    status: RequirementStatus
    items: list[ChecklistItem]


def status_word(status: RequirementStatus) -> str:
    return _WORDS[status]


def weight_of(item: ChecklistItem) -> str:
    """Why an item that is not met need not fail the run."""
    return "accepted" if item.accepted else "warning" if item.level is Level.WARNING else ""


def status_counts(checklists: Iterable[Checklist]) -> dict[RequirementStatus, int]:
    counts = Counter(item.status for checklist in checklists for item in checklist.items)
    return {status: counts[status] for status in _WORDS}


def counts_line(checklists: Iterable[Checklist]) -> str:
    counted = [f"{size:,} {_WORDS[status]}" for status, size in status_counts(checklists).items() if size]
    return ", ".join(counted) or "no requirement was checked"


def about(checklist: Checklist) -> str:
    return f"{checklist.subject} · requirements as of {checklist.dated}"


def groups_of(checklist: Checklist) -> list[ItemGroup]:
    """What is not met comes first, with the errors before the rest."""
    groups: dict[str, ItemGroup] = {}
    order = list(_WORDS)
    for item in sorted(checklist.items, key=lambda item: (order.index(item.status), bool(weight_of(item)))):
        key = item.reason if item.status is RequirementStatus.NOT_CHECKED else None
        groups.setdefault(key or item.rule, ItemGroup(item.status, [])).items.append(item)
    return list(groups.values())
