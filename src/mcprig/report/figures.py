"""Formats counts, tokens, cost and rates. An unknown value is never shown as zero."""

from mcprig.core.counts import Costs, Counts
from mcprig.core.results import ModelScore, TrialStatus, Verdict
from mcprig.core.text import seconds
from mcprig.core.transcript import ExternalAgent, Usage

UNKNOWN = "unknown"
_WITH_NO_VERDICT = ("undecided", "stopped", "not_run", "running", "waiting")


def percent(rate: float | None) -> str:
    """Never rounds to 0% or 100%."""
    if rate is None:
        return "-"
    return f"{rate:.0%}" if rate in (0, 1) else f"{min(max(rate, 0.01), 0.99):.0%}"


def amount(cost: float | None) -> str:
    if not cost:
        return UNKNOWN if cost is None else "$0"
    return "<$0.0001" if cost < 0.0001 else f"${cost:,.{4 if cost < 1 else 2}f}"


def dollars(usage: Usage | None) -> str:
    return f"{'~' if usage and usage.estimated and usage.cost else ''}{amount(usage.cost if usage else None)}"


def tokens(usage: Usage | None) -> str:
    return UNKNOWN if usage is None else f"{'~' if usage.estimated else ''}{usage.total_tokens:,}"


def usage_text(usage: Usage | None) -> str:
    return f"{tokens(usage)} tokens, cost {dollars(usage)}"


def spent(costs: Costs) -> str:
    return dollars(Usage(cost=costs.spent, estimated=costs.is_estimated))


def cost_parts(costs: Costs, is_regrade: bool) -> str:
    """What `spent` is made of, where it is not only the agents'."""
    parts = f"agents {amount(costs.agents)}, judge {amount(costs.judges)}"
    if is_regrade:
        return f"for judging again. Its results had cost: {parts}"
    if costs.spent and costs.agents is not None and costs.judges is not None:
        earlier = round(costs.spent - costs.agents - costs.judges, 10)
        if earlier > 0:
            return f"{parts}, attempts before it was resumed {amount(earlier)}"
    return "" if costs.judges == 0 else parts


def cost_line(costs: Costs, is_regrade: bool) -> str:
    parts = cost_parts(costs, is_regrade)
    return f"Cost {spent(costs)}" + (f" ({parts})" if parts else "")


def word_for(status: str) -> str:
    """For a trial's status or a run's."""
    return "no verdict" if status in (Verdict.ERROR, Verdict.INCONCLUSIVE) else status.replace("_", " ")


def by_status(counts: Counts) -> dict[str, int]:
    """The statuses that occur, in the order in which they are shown."""
    in_order = ("failed", "passed", *_WITH_NO_VERDICT, "skipped")
    return {status: getattr(counts, status) for status in in_order if getattr(counts, status)}


def counts_text(counts: Counts) -> str:
    return ", ".join(f"{number:,} {word_for(status)}" for status, number in by_status(counts).items())


def cell_text(cell: Counts | None) -> str:
    if cell is None:
        return "-"
    if cell.total == cell.skipped or (cell.total == 1 and not cell.decided):
        return word_for(cell_status(cell))
    others = counts_text(Counts(**{status: getattr(cell, status) for status in _WITH_NO_VERDICT}))
    if not cell.decided:
        return others
    return f"{cell.passed}/{cell.decided}{' flaky' * cell.is_flaky}" + (f" ({others})" if others else "")


def cell_status(cell: Counts) -> str:
    """A cell is shown as passed only if each of its trials that was not skipped has passed."""
    if cell.failed:
        return "flaky" if cell.passed else TrialStatus.FAILED
    if cell.running or (cell.waiting and cell.waiting < cell.total):
        return TrialStatus.RUNNING
    if cell.not_run and cell.not_run < cell.total:
        return TrialStatus.STOPPED
    in_order = ("waiting", "not_run", "stopped", "undecided", "passed")
    return next((status for status in in_order if getattr(cell, status)), TrialStatus.SKIPPED)


def _sandbox_time(score: ModelScore) -> str:
    if score.sandboxed is False:
        return "NO SANDBOX"
    return seconds(score.sandbox_ms / 1000) if score.sandbox_ms else "-"


def score_rows(scores: list[ModelScore]) -> dict[str, list[str]]:
    """Maps the name of each statistic to its value for each column."""
    rows = {
        "pass rate": [
            f"{percent(each.pass_rate)} ({each.passed}/{each.passed + each.failed})" for each in scores
        ],
        "95% interval": [
            " to ".join(map(percent, each.interval)) if each.interval else "-" for each in scores
        ],
    }
    if (runs := max(each.runs for each in scores)) > 1:
        rows[f"pass^{runs}"] = [percent(each.pass_hat_k) for each in scores]
    left_out = {
        "undecided": [each.undecided - each.stopped for each in scores],
        "stopped": [each.stopped for each in scores],
        "not run": [each.not_run for each in scores],
    }
    rows |= {name: [f"{each:,}" for each in numbers] for name, numbers in left_out.items() if any(numbers)}
    has_used = [each.usage or (each.agent and each.pass_rate is not None) for each in scores]
    used = list(zip(scores, has_used, strict=True))
    rows |= {
        "mean time": [seconds(each.mean_ms / 1000) if each.mean_ms is not None else "-" for each in scores],
        "tokens": [tokens(each.usage) if has else "-" for each, has in used],
        "cost": [dollars(each.usage) if has else "-" for each, has in used],
    }
    if any(each.judge_usage for each in scores):
        rows["judge's cost"] = [dollars(each.judge_usage) if each.judge_usage else "-" for each in scores]
    if any(each.agent_version for each in scores):
        rows["sandbox time"] = list(map(_sandbox_time, scores))
        rows["version"] = [each.agent_version or "-" for each in scores]
    return rows


def trace_notice(agent: ExternalAgent) -> str:
    defects = ["shortened"] * agent.is_trace_shortened + ["incomplete"] * agent.is_trace_incomplete
    return f"Its native trace is {' and '.join(defects)}." if defects else ""
