"""Sentences that every form of a report shares."""

from collections import Counter

from mcprig.core.changes import Change, ChangeList, TokenChange
from mcprig.core.counts import Counts
from mcprig.core.finding import Finding, Level, is_fault
from mcprig.core.results import Report, TrialResult, TrialStatus, Verdict
from mcprig.core.text import count, quote, seconds, some_of
from mcprig.report.checklist import counts_line
from mcprig.report.figures import counts_text, word_for
from mcprig.report.load import load_line


def headline(report: Report) -> str:
    return word_for(report.status).upper()


def summary_line(report: Report) -> str:
    if report.command == "diff":
        return "".join(result.reason or "" for result in report.results)
    tools = report.coverage.tools
    levels = Counter(finding.level for finding in report.findings if not finding.suppressed)
    shown = (Level.ERROR, Level.WARNING) if report.is_of_probes else (Level.WARNING,)
    findings = [count(levels[level], level) for level in shown if levels[level]]
    of_no_trial = sum(is_fault(each) for each in report.findings if not each.trials)
    if report.by_server and of_no_trial:  # or a run would fail with every count saying "passed"
        findings.insert(0, f"{count(of_no_trial, 'error')} beside the tests")
    if report.suppressed:
        findings.append(f"{report.suppressed:,} accepted")
    trials = work_done(report, Counts.of(report))
    if report.min_pass is not None:
        trials += f", where {report.min_pass * 100:g}% must pass"
        if any(not each.agent and each.score is None for each in report.results):
            trials += " of those with a model"
    called = (
        f"{tools.used:,} of {count(tools.listed, 'tool')} called"
        if report.servers and not report.load
        else ""
    )
    parts = [", ".join(findings), trials] if Level.ERROR in shown else [trials, ", ".join(findings)]
    duration = seconds(report.duration_ms / 1000) if report.duration_ms else ""
    return " · ".join(filter(None, [*parts, called, duration]))


def work_done(report: Report, counts: Counts) -> str:
    """It needs none of the report's results."""
    if report.fuzzing:
        return f"{count(report.fuzzing.calls, 'call')}, seed {report.fuzzing.seed}"
    if report.load:
        return load_line(report.load, report.verdict is Verdict.PASSED)
    if report.command == "load" and not counts.total:
        return "no figures"
    if report.command == "ready":
        return counts_line(report.checklists)
    if report.command == "check":
        return f"{counts.passed:,} of {count(counts.total - counts.skipped, 'trial')} passed"
    return counts_text(counts) or "no tests"


def change_counts(compared: ChangeList) -> str:
    changes = compared.changes
    accepted, safe = sum(each.accepted for each in changes), sum(not each.breaking for each in changes)
    breaks = count(len(changes) - accepted - safe, "breaking change")
    return (
        f"{breaks}, {f'{accepted:,} accepted, ' if accepted else ''}{safe:,} safe"
        if changes
        else "no changes"
    )


def change_kind(change: Change) -> str:
    return "accepted" if change.accepted else "breaking" if change.breaking else "safe"


def token_line(tokens: TokenChange | None) -> str:
    if tokens is None:
        return ""
    over = f", over the limit of {tokens.limit:,}" if tokens.is_over else ""
    return f"tools cost about {tokens.new:,} tokens ({tokens.new - tokens.old:+,}, estimated){over}"


def trial_word(result: TrialResult) -> str:
    """Its verdict, unless it was stopped or still runs."""
    return result.verdict if result.status is TrialStatus.UNDECIDED else word_for(result.status)


def trial_name(result: TrialResult) -> str:
    """Includes the agent and model, if an agent ran the trial, or the part of a load."""
    return result.name + (result.id.removeprefix(result.case) if result.id.startswith(result.case) else "")


def untouched_lines(report: Report, limit: int) -> list[str]:
    """Describes the items that no trial used, with a line for each kind in each server."""
    coverage = report.coverage
    servers = {f" of {name}": own for name, own in coverage.by_server.items()} or {"": coverage}
    lines = [
        f"{len(kind.unused):,} of {count(kind.listed, noun)}{whose} untouched: {some_of(kind.unused, limit)}"
        for whose, own in servers.items()
        for noun, kind in own.kinds.items()
        if kind.unused
    ]
    if coverage.unknown and report.servers:
        lines.append(f"Not all is counted: the lists of {some_of(coverage.unknown, limit)} were not read.")
    return lines


def nothing_untouched(report: Report) -> str:
    if report.coverage.rate is None:
        return "Nothing was counted: no list was read, or all were empty."
    return "Nothing that the server lists is untouched."


def request_lines(result: TrialResult) -> list[str]:
    """What the server sent to its API during a trial."""
    if (upstream := result.upstream) is None:
        return []
    lines = [f"{each.request} got {each.answer} ({each.source})" for each in upstream.requests]
    return lines + [f"and {upstream.count - len(lines):,} more"] * (upstream.count > len(lines))


def location_of(finding: Finding) -> str:
    return f"{finding.file}:{finding.line}" if finding.file and finding.line else finding.file or ""


def server_in_spec(finding: Finding) -> str:
    """Its name, if its file has several."""
    return (finding.server or "").partition("#")[2]


def earlier_calls(finding: Finding) -> str:
    """Lists the calls that must come first for a fuzzed case to fail."""
    steps = [step for step in finding.steps or () if "call" in step][:-1]
    return "\n".join(f"{step['call']} {quote(step.get('with', {}), 300)}" for step in steps[-10:])


def details(finding: Finding) -> dict[str, str]:
    """Returns a finding's fields by label, in display order."""
    others = [
        f"{other.subject}: {other.message}" if other.subject else other.message for other in finding.also[:20]
    ]
    fields = {
        "diff": finding.diff and f"- expected, + actual\n{finding.diff}",
        "server": server_in_spec(finding),
        "also": "\n".join(others),
        "after": earlier_calls(finding),
        "sent": finding.request,
        "upstream": finding.upstream,
        "frame": finding.frame,
        "stderr": finding.stderr,
        "fix": finding.fix,
        "stub": finding.stub,
        "spec": finding.spec,
        "reproduce": finding.reproduce,
    }
    return {label: text for label, text in fields.items() if text}


def as_plain_text(finding: Finding) -> str:
    head = " ".join(filter(None, [finding.level, finding.rule, finding.subject, location_of(finding)]))
    return "\n".join(
        [head, finding.message, *(f"{label}: {text}" for label, text in details(finding).items())]
    )


def by_trial(report: Report) -> dict[str, list[Finding]]:
    found: dict[str, list[Finding]] = {}
    for finding in report.findings:
        if finding.level is not Level.INFO:
            for trial in finding.trials:
                found.setdefault(trial, []).append(finding)
    return found


def is_notable(finding: Finding) -> bool:
    return not finding.suppressed and finding.level is not Level.INFO


def notable_findings(report: Report) -> list[Finding]:
    return list(filter(is_notable, report.findings))
