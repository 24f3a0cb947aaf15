"""Formats tokens, cost and rates. An unknown value is never shown as zero."""

from mcprig.core.results import ModelScore
from mcprig.core.scores import GridCell
from mcprig.core.text import seconds
from mcprig.core.transcript import ExternalAgent, Usage

UNKNOWN = "unknown"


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


def cell_text(cell: GridCell | None) -> str:
    if cell is None or not (cell.decided or cell.undecided):
        return "-"
    parts = [f"{cell.passed}/{cell.decided}" if cell.decided else "", "flaky" if cell.is_flaky else ""]
    return " ".join(filter(None, [*parts, f"({cell.undecided} undecided)" if cell.undecided else ""]))


def _sandbox_time(score: ModelScore) -> str:
    if score.sandboxed is False:
        return "NO SANDBOX"
    return seconds(score.sandbox_ms / 1000) if score.sandbox_ms else "-"


def score_rows(scores: list[ModelScore]) -> dict[str, list[str]]:
    """Maps the name of each statistic to its value for each model."""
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
    if any(each.undecided for each in scores):
        rows["undecided"] = [f"{each.undecided:,}" for each in scores]
    rows |= {
        "mean time": [seconds(each.mean_ms / 1000) if each.mean_ms is not None else "-" for each in scores],
        "tokens": [tokens(each.usage) for each in scores],
        "cost": [dollars(each.usage) for each in scores],
    }
    if any(each.agent_version for each in scores):
        rows["sandbox time"] = list(map(_sandbox_time, scores))
        rows["version"] = [each.agent_version or "-" for each in scores]
    return rows


def trace_notice(agent: ExternalAgent) -> str:
    defects = ["shortened"] * agent.is_trace_shortened + ["incomplete"] * agent.is_trace_incomplete
    return f"Its native trace is {' and '.join(defects)}." if defects else ""


def cell_status(cell: GridCell) -> str:
    """A cell with an undecided trial is never shown as passed."""
    if cell.is_flaky:
        return "flaky"
    if cell.decided:
        return "failed" if cell.failed else "inconclusive" if cell.undecided else "passed"
    return "inconclusive" if cell.undecided else "pending" if getattr(cell, "pending", 0) else "skipped"
