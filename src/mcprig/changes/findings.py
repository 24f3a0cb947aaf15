"""Turns breaking changes into findings, which can be accepted one by one like any other."""

from collections import Counter
from collections.abc import Iterable

from mcprig.core.changes import Change, TokenChange
from mcprig.core.finding import Finding
from mcprig.core.settings import RunSettings
from mcprig.rules.changes import BREAKING_CHANGE, MAX_TOKENS
from mcprig.system import shell


def judge_changes(
    found: Iterable[Change], tokens: TokenChange | None, settings: RunSettings
) -> tuple[list[Change], list[Finding]]:
    """Gives each break the --ignore that accepts it alone, and marks those that `settings` accept."""
    changes = sorted(found, key=lambda change: not change.breaking)
    breaks, findings = [change for change in changes if change.breaking], []
    for change, finding in zip(breaks, _told_apart(list(map(_finding_of, breaks))), strict=True):
        change.ignore = f"{finding.rule}:{finding.ignore_subjects[-1]}"
        change.accepted = finding.suppressed = settings.accepts(finding)
        finding.fix = f"Undo it. If it is meant, accept it alone with --ignore {shell.quote(change.ignore)}"
        findings.append(finding)
    if tokens and tokens.is_over:
        message = f"the tools cost about {tokens.new:,} tokens, over the limit of {tokens.limit:,}"
        findings.append(finding := MAX_TOKENS.finding(message))
        finding.suppressed = settings.accepts(finding)
    return changes, findings


def unused_ignores(ignore: Iterable[str], findings: list[Finding]) -> list[str]:
    """Warnings. An entry that outlives its break would accept the next one in that place."""
    return [
        f"{entry} accepts nothing, so correct it or take it out"
        for entry in ignore
        if entry.startswith(f"{BREAKING_CHANGE.id}:")
        and not any(map(RunSettings(ignore=(entry,)).accepts, findings))
    ]


def _finding_of(change: Change) -> Finding:
    subject, cause = change.subject or change.what, f"{change.what} {change.subject} {change.message}"
    message = f"{change.what} {change.subject}: {change.message}" if change.subject else change.message
    return BREAKING_CHANGE.finding(message, subject, cause, part=change.part, diff=change.diff)


def _told_apart(findings: list[Finding]) -> list[Finding]:
    """A break whose name could accept another, now or later, gets a few digits of its fingerprint."""
    accepted = Counter(name for finding in findings for name in finding.ignore_subjects)
    for finding in findings:
        if finding.part not in ("removed", "renamed") or accepted[finding.ignore_subjects[-1]] > 1:
            digits = finding.fingerprint[:6]
            finding.part = f"{finding.part}.{digits}" if finding.part else digits
    return findings
