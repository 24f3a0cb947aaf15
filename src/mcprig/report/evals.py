"""Shows a cost estimate, a comparison of runs, a review of descriptions and a tuning result."""

from mcprig.core.eval_documents import Estimate, PairedResults, Rating, Review, RunComparison, TuningResult
from mcprig.core.results import Verdict
from mcprig.core.statistics import MIN_CHANGED_TESTS
from mcprig.core.text import count, some_of
from mcprig.report.console import Console, Style
from mcprig.report.figures import dollars, percent, tokens, usage_text
from mcprig.report.findings import show_findings
from mcprig.report.table import Row, show_table

_OUTCOME_TEXTS = {
    "better": "a real gain",
    "worse": "a real regression",
    "same": "no change",
    "noise": "within noise",
    "too-few": f"too few to tell: it takes {MIN_CHANGED_TESTS} tests that change",
}
_STYLES: dict[str, Style] = {"passed": "green", "failed": "red", "undecided": "yellow", "plain": "bold"}
_MAX_CHANGED_TESTS = 40


def show_estimate(console: Console, estimate: Estimate) -> None:
    console.line((f"{count(estimate.trials, 'trial')} would run.", "bold"), " No model was called.")
    if estimate.models:
        rows = [
            [each.model, f"{each.trials:,}", f"~{each.requests:,}", tokens(each.usage), dollars(each.usage)]
            for each in estimate.models
        ]
        show_table(
            console, [[(name, "dim") for name in ("model", "trials", "requests", "tokens", "cost")], *rows]
        )
        console.paragraph(
            f"In all {usage_text(estimate.usage)}. Long results and reasoning can make it several times that."
        )
    for note in estimate.notes:
        console.paragraph(note, label="warning  ", label_style="yellow")


def pairing_line(pairing: PairedResults) -> str:
    if not pairing.tests:
        paired = count(pairing.paired, "test") if pairing.paired else "no test"
        return f"{paired} with a verdict on both sides"
    p_value = f", p = {pairing.p_value:.2g}" if pairing.gained or pairing.lost else ""
    change = f"{pairing.gained} up, {pairing.lost} down{p_value}"
    return (
        f"{percent(pairing.old_rate)} to {percent(pairing.new_rate)} on {count(pairing.tests, 'test')} "
        f"({change}): {_OUTCOME_TEXTS[pairing.outcome]}"
    )


def comparison_line(comparison: RunComparison) -> str:
    """A fault comes first, since it decides whatever the statistics say."""
    overall, reasons = comparison.overall, []
    if overall.broken:
        reasons.append(f"{count(overall.broken, 'test')} with no agent passed before, and now failed")
    if faults := list(comparison.faults.values()):
        reasons.append(f"{count(len(faults), 'test')} now failed through no fault of the model: {faults[0]}")
    elif not reasons or overall.outcome == "worse":
        reasons.append(pairing_line(overall))
    if comparison.verdict is Verdict.INCONCLUSIVE and 0 < overall.paired <= overall.unpaired:
        reasons.append(
            f"but {overall.unpaired:,} of {overall.paired + overall.unpaired:,} tests are left out"
        )
    if comparison.steep_falls:
        reasons.append(f"but {some_of(comparison.steep_falls, 3)} fell by more than chance explains")
    if failures := comparison.unpaired_failures:
        reasons.append(
            f"{count(len(failures), 'test')} with no verdict before now failed: {some_of(failures, 6)}"
        )
    return "; ".join(reasons)


def comparison_verdict(comparison: RunComparison) -> tuple[str, str]:
    """Its words, and the status whose colour they get. They are not green while a test has fallen."""
    if comparison.verdict is not Verdict.PASSED:
        return (
            ("regression", "failed") if comparison.verdict is Verdict.FAILED else ("no verdict", "undecided")
        )
    if comparison.overall.outcome == "better":
        return "better", "passed"
    if comparison.unpaired_failures:
        return "no regression shown, but new failures", "undecided"
    return "no regression shown", "plain" if comparison.overall.lost else "passed"


def show_comparison(console: Console, comparison: RunComparison) -> None:
    overall = comparison.overall
    if changed := overall.changed[:_MAX_CHANGED_TESTS]:
        rows: list[Row] = []
        for test in changed:
            old, new = "{}/{}".format(*test.old), "{}/{}".format(*test.new)
            rows.append([test.name, old, (new, "red" if test.has_fallen else "green")])
        show_table(console, [["", (comparison.old, "bold"), (comparison.new, "bold")], *rows])
        hidden = len(overall.changed) - len(changed)
        console.line(f"and {hidden:,} more" if hidden else "")
    if len(comparison.by_model) > 1:
        for model, pairing in comparison.by_model.items():
            console.paragraph(pairing_line(pairing), label=f"{model}: ")
    if overall.unpaired:
        console.line((f"Left out, with no verdict on one side: {count(overall.unpaired, 'test')}.", "dim"))
    if comparison.unmatched:
        console.line((f"Left out, since only one run has them: {', '.join(comparison.unmatched)}.", "yellow"))
    words, status = comparison_verdict(comparison)
    console.line((words.upper(), _STYLES[status]), "  ", comparison_line(comparison))


def show_review(console: Console, review: Review) -> None:
    show_findings(console, review.findings, verbose=False)
    for tool in sorted(review.tools, key=lambda tool: (tool.score or 0, -len(tool.notes))):
        score = "" if tool.score is None else f"  {tool.score:.1f} of 5"
        console.line((tool.tool, "bold"), score, (f"  ~{count(tool.tokens, 'token')}", "dim"))
        _show_ratings_and_notes(console, tool.notes, tool.ratings)
        if tool.rewrite:
            console.paragraph(tool.rewrite.description or "", 2, "rewrite".ljust(16), "green")
            for name, parameter in tool.rewrite.params.items():
                console.paragraph(f"{name}: {parameter['description']}", 18, style="green")
    if review.notes or review.ratings:
        console.line(("The set", "bold"))
        _show_ratings_and_notes(console, review.notes, review.ratings)
    console.line()
    notes = len(review.notes) + sum(len(tool.notes) for tool in review.tools)
    rated = (
        f" · {review.score:.1f} of 5 by {review.model} · {usage_text(review.usage)}" if review.score else ""
    )
    console.line(f"{count(len(review.tools), 'tool')} · {count(notes, 'note')}{rated}")
    if review.reason:
        console.paragraph(review.reason, style="dim" if review.verdict is Verdict.PASSED else "yellow")


def _show_ratings_and_notes(console: Console, notes: list[str], ratings: dict[str, Rating]) -> None:
    for name, rating in ratings.items():
        label = f"{rating.score} {name}".ljust(16)
        console.paragraph(rating.reason, 2, label, label_style="red" if rating.score < 3 else "dim")
    for note in notes:
        console.paragraph(note, 2, "note".ljust(16 if ratings else 6), label_style="yellow")


def show_tuning(console: Console, tuning: TuningResult) -> None:
    for number, pairing in enumerate(tuning.candidates, 1):
        change = (
            f"{percent(pairing.old_rate)} to {percent(pairing.new_rate)} on the "
            f"{count(pairing.tests, 'test')} for choosing"
        )
        console.paragraph(change, label=f"candidate {number}  ")
    if tuning.confirmation:
        console.paragraph(pairing_line(tuning.confirmation), label="held out     ")
    for rewrite in tuning.rewrites:
        console.line()
        console.line((f"{rewrite.tool}.{rewrite.argument}" if rewrite.argument else rewrite.tool, "bold"))
        console.paragraph(rewrite.old or "(none)", 2, "- ", "red", "red")
        console.paragraph(rewrite.new, 2, "+ ", "green", "green")
    console.line()
    if tuning.worsened:
        console.paragraph(some_of(tuning.worsened, 10), label="These did worse with it: ", label_style="red")
    console.paragraph(
        tuning.reason,
        label=tuning.outcome.replace("-", " ").upper() + "  ",
        label_style="green" if tuning.rewrites else "yellow",
    )
    if tuning.usage:
        console.line((f"{count(len(tuning.runs), 'run')} · {usage_text(tuning.usage)}", "dim"))
