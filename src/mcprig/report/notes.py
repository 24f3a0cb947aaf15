"""What a reader must know beside a run's verdict. Every form of a report, and the run's page, says it."""

from collections import Counter

from mcprig.core.checklist import RequirementStatus
from mcprig.core.results import Report, RunState, Verdict
from mcprig.core.text import count, some_of
from mcprig.core.transcript import DID_NOT_RUN, UI_NOT_TESTED
from mcprig.report.checklist import status_counts
from mcprig.report.load import bottleneck_notes
from mcprig.system import shell


def caveats(report: Report) -> list[str]:
    """With the run's own warnings, which a terminal gets on stderr."""
    return [*result_notes(report), *report.notes]


def result_notes(report: Report) -> list[str]:
    if report.command == "load":
        return [*_load_notes(report), *_upstream_notes(report)]
    own = _probe_notes(report) if report.is_of_probes else _test_notes(report)
    return [*own, *_upstream_notes(report), *_checklist_notes(report)]


def how_to_read_a_trial(report: Report) -> list[str]:
    """For the forms of a report that do not hold its conversations."""
    failed = next((each for each in report.results if each.agent and each.verdict is Verdict.FAILED), None)
    if failed is None:
        return []
    return [f"To read a trial: mcprig show {report.run} {shell.quote(failed.id.partition('::')[2])}"]


def _probe_notes(report: Report) -> list[str]:
    tools, notes = report.coverage.tools, []
    if report.fuzzing and not report.fuzzing.calls:
        notes.append("No tool was called, so nothing was fuzzed.")
    unused = {f"{verb} {name}" for name in tools.unused for verb in ("call", "fuzz")}
    if reasons := {result.name: result.reason for result in report.results if result.name in unused}:
        why = "; ".join(f"{times:,} ({reason})" for reason, times in Counter(reasons.values()).items())
        may_allow = "readOnlyHint" in why or "--tools" in why
        notes.append(
            f"Not called: {why}." + may_allow * " To call more, add --allow-tool NAME or --tools run."
        )
    if report.fuzzing and report.fuzzing.saved:
        notes.append(report.fuzzing.saved)
    if report.state is not RunState.ENDED:
        notes.append("It did not reach its end, so some of its trials never ran.")
    elif failing := tools.only_errors:  # in a run of tests, one may expect the error
        notes.append(f"{count(failing, 'tool')} gave only errors, so no successful result was checked.")
    return notes


def _checklist_notes(report: Report) -> list[str]:
    is_open = status_counts(report.checklists)[RequirementStatus.FOR_A_PERSON]
    if report.verdict is not Verdict.PASSED or not is_open:
        return []
    return ["A pass says nothing of what was not checked, or is for a person to judge. Read those first."]


def _test_notes(report: Report) -> list[str]:
    notes, reasons = [], [each.reason or "" for each in report.results if each.verdict is Verdict.PASSED]
    if untested := reasons.count(UI_NOT_TESTED):
        notes.append(
            f"The UI was not tested in {count(untested, 'passing trial')}. --agents inspector shows it."
        )
    if dry_runs := sum(reason.endswith(DID_NOT_RUN) for reason in reasons):
        notes.append(
            f"In {count(dry_runs, 'passing trial')} a call did not really run. --allow-tool NAME or --tools "
            "run lets it."
        )
    if report.regrades:
        judged = [each for each in report.results if each.judged_again_in == report.run]
        changed = sum(each.earlier_verdict is not each.verdict for each in judged)
        notes.append(f"Judged again: {count(changed, 'verdict')} changed since run {report.regrades}.")
    return notes + _baseline_notes(report) + _gate_notes(report)


def _gate_notes(report: Report) -> list[str]:
    return [f"{result.id}: {note}" for result in report.results for note in result.notes]


def _baseline_notes(report: Report) -> list[str]:
    """A test that wrote its baseline has passed without comparing anything."""
    if written := sum(result.has_written_a_baseline for result in report.results):
        return [f"New baselines were written for {count(written, 'test')}. Read them, and commit them."]
    return []


def _load_notes(report: Report) -> list[str]:
    """Names the tests that had no part in a load, and says what else its verdict does not."""
    names: dict[str, dict[str, None]] = {}
    for result in report.results:
        if result.verdict is Verdict.SKIPPED:
            names.setdefault(result.reason or "", {})[result.name] = None
    notes = [f"Left out: {some_of(list(own), 10)} ({reason})." for reason, own in names.items()]
    if report.load and report.load.errors and report.verdict is Verdict.PASSED:
        notes.insert(0, "Its findings of failed calls do not fail it, since --max-errors allows that many.")
    return notes + bottleneck_notes(report.load)


def _upstream_notes(report: Report) -> list[str]:
    if (upstream := report.upstream) is None:
        return []
    ran = report.coverage.tools.used
    notes = [
        f"Upstream {upstream.mode}: {count(ran, 'tool')} ran, and {len(upstream.tools):,} made a request."
    ]
    if not upstream.sandboxed:
        notes[0] += (
            " Outside the sandbox the cut is not guaranteed: a client that ignores proxies may reach its API."
        )
    if upstream.unanswered:
        advice = " Stubs or --openapi FILE would answer." * (report.command not in ("run", "load"))
        notes.append(f"Answered with a 503: {some_of(upstream.unanswered, 3)}.{advice}")
    lists = {
        "Not intercepted": upstream.not_intercepted,
        "Left out": upstream.left_out,
        "Not set, so made up": upstream.made_up_variables,
    }
    return notes + [f"{label}: {some_of(names)}." for label, names in lists.items() if names]
