"""The rules, for a terminal and for the docs."""

from mcprig.core.documents import RuleDescription, RuleList
from mcprig.core.protocol import REVISIONS
from mcprig.core.registry import RuleKind
from mcprig.core.target import TransportKind
from mcprig.report.console import Console

_ID_WIDTH = 31
_SCOPES = {
    RuleKind.EXPECTATION: "a test's expectations",
    RuleKind.STEP: "a test's steps",
    RuleKind.DIAGNOSTIC: "an agent's transcript",
    RuleKind.RUN: "a whole run",
    RuleKind.REQUIREMENT: "mcprig ready",
}


def show_rule_list(console: Console, listed: RuleList) -> None:
    first_for_tests = next(rule for rule in listed.rules if rule.kind is not RuleKind.PROTOCOL)
    for rule in listed.rules:
        if rule is first_for_tests:
            console.line()
            console.line(("For tests and agents", "bold"))
        console.paragraph(rule.summary, label=f"{rule.id:{_ID_WIDTH}}{rule.level:9}", label_style="")


def show_rule(console: Console, rule: RuleDescription) -> None:
    console.line((rule.id, "bold"))
    console.paragraph(rule.summary, 2)
    level = f"{rule.level}. {rule.exceptions}" if rule.exceptions else rule.level
    fields = {
        "level": level,
        "blame": rule.blame,
        "applies": _scope(rule),
        "fix": rule.fix,
        "spec": rule.spec,
    }
    for label, value in fields.items():
        if value:
            console.paragraph(value, 2, label.ljust(9))


def rules_table(listed: RuleList) -> str:
    """The rules as Markdown."""
    rows = [("Rule", "What must hold", "Level", "Applies to"), ("---",) * 4]
    for rule in listed.rules:
        name = f"[`{rule.id}`]({rule.spec})" if rule.spec else f"`{rule.id}`"
        summary = f"{rule.summary} {rule.exceptions or ''}".strip().replace("$", "\\$").replace("_", "\\_")
        rows.append((name, summary, rule.level, _scope(rule)))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _scope(rule: RuleDescription) -> str:
    if rule.kind is not RuleKind.PROTOCOL:
        return _SCOPES[rule.kind]
    first, last = rule.revisions[0], rule.revisions[-1]
    if rule.revisions == REVISIONS:
        revisions = "all revisions"
    elif first == last:
        revisions = first
    else:
        revisions = f"from {first}" if last == REVISIONS[-1] else f"up to {last}"
    return (
        revisions
        if len(rule.transports) == len(TransportKind)
        else f"{revisions}; {', '.join(rule.transports)}"
    )
