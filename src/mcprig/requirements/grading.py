"""Holds evidence against one requirement."""

from msgspec import Struct

from mcprig.core.checklist import ChecklistItem, RequirementStatus
from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.registry import Rule
from mcprig.core.text import some_of
from mcprig.requirements.profile import E, ForAPerson, Judge, NotChecked, Unmet


class GradedRequirement(Struct):
    rule: Rule
    unmet: list[Unmet]
    obstacle: NotChecked | ForAPerson | None = None
    source: str | None = None

    def findings(self) -> list[Finding]:
        """One for each of `unmet`, in order."""
        return [
            self.rule.finding(
                each.message,
                each.subject,
                each.cause,
                level=each.level,
                fix=each.fix,
                blame=each.blame,
                stderr=each.stderr,
                file=each.file,
                line=each.line,
                spec=self.source,
            )
            for each in self.unmet
        ]

    def item(self, findings: list[Finding]) -> ChecklistItem:
        """`findings` are its own, once they are redacted and accepted."""
        rule = self.rule
        item = ChecklistItem(
            rule=rule.id, requirement=rule.summary, status=RequirementStatus.MET, source=self.source
        )
        notable = sorted(
            (each for each in findings if each.level is not Level.INFO),
            key=lambda each: (each.suppressed, each.level.rank),
        )
        if faults := [each for each in notable if each.blame is Blame.SERVER]:
            worst = faults[0]
            item.status, item.level, item.accepted = RequirementStatus.NOT_MET, worst.level, worst.suppressed
            item.reason, item.fix = _reason_for(faults), worst.fix
        elif notable:
            item.status, item.reason, item.fix = (
                RequirementStatus.NOT_CHECKED,
                notable[0].message,
                notable[0].fix,
            )
        elif self.obstacle:
            is_for_a_person = isinstance(self.obstacle, ForAPerson)
            item.status = RequirementStatus.FOR_A_PERSON if is_for_a_person else RequirementStatus.NOT_CHECKED
            item.reason = str(self.obstacle)
        return item


def _reason_for(faults: list[Finding]) -> str:
    """The worst in full, and the subjects of the rest, unless those are accepted and it is not."""
    worst = faults[0]
    rest = (each.subject for each in faults if each.suppressed == worst.suppressed)
    others = [subject for subject in dict.fromkeys(rest) if subject and subject != worst.subject]
    reason = f"{worst.subject}: {worst.message}" if worst.subject else worst.message
    return f"{reason} (also {some_of(others, 8)})" if others else reason


def grade(rule: Rule, judge: Judge[E], evidence: E, source: str | None = None) -> GradedRequirement:
    graded = GradedRequirement(rule, [], source=source or rule.spec)
    try:
        for unmet in judge(evidence):
            graded.unmet.append(unmet)
    except (NotChecked, ForAPerson) as obstacle:
        graded.obstacle = obstacle
    return graded
