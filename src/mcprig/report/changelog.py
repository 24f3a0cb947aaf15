"""Changes as Markdown lists, which can be pasted into a changelog."""

from textwrap import indent

from mcprig.core.changes import Change, ChangeList
from mcprig.report.markdown_text import code_block, code_span, escape_markdown
from mcprig.system import shell


def changelog(compared: ChangeList, limit: int | None = None) -> list[str]:
    """An accepted break is a break for the server's users all the same."""
    groups: dict[str, list[Change]] = {"Breaking changes": [], "Added": [], "Changed": []}
    for change in compared.changes[:limit]:
        groups["Breaking changes" if change.breaking else "Added" if _is_new(change) else "Changed"].append(
            change
        )
    parts = [
        part
        for heading, changes in groups.items()
        if changes
        for part in (f"#### {heading}", "\n".join(map(_item, changes)))
    ]
    hidden = len(compared.changes) - len(compared.changes[:limit])
    return parts + [f"There are {hidden:,} more changes."] * bool(hidden)


def _is_new(change: Change) -> bool:
    return change.part == "added"


def _item(change: Change) -> str:
    subject = (
        f"{change.what.capitalize()} {code_span(change.subject)}"
        if change.subject
        else change.what.capitalize()
    )
    line = f"- {subject}" if _is_new(change) else f"- {subject}: {escape_markdown(change.message)}"
    line += " (accepted)" * change.accepted
    return (
        f"{line}\n\n{indent(code_block(change.diff, 'diff'), '  ', lambda _: True)}" if change.diff else line
    )


def how_to_accept(compared: ChangeList, limit: int | None = None) -> list[str]:
    """It is folded and comes last, since a changelog has no use for it."""
    open_breaks = [each.ignore for each in compared.changes if each.ignore and not each.accepted][:limit]
    if not open_breaks:
        return []
    flags = "\n".join(f"--ignore {shell.quote(entry)}" for entry in open_breaks)
    return ["<details><summary>To accept a break that is meant</summary>", code_block(flags), "</details>"]
