"""The limits that the user sets on a load as a whole."""

from collections.abc import Iterator

from mcprig.core.finding import Blame, Finding, Level, fingerprint
from mcprig.core.load import LoadSummary
from mcprig.core.registry import Rule, RuleKind
from mcprig.core.text import count, milliseconds, share

MAX_P95 = Rule(
    "max-p95",
    "Under a load, 95% of the calls are answered within --max-p95.",
    Level.ERROR,
    "Profile the slowest tools. If they are quick with --sessions 1, look for a lock, a small pool or work "
    "that blocks the event loop.",
    kind=RuleKind.RUN,
)
MAX_ERRORS = Rule(
    "max-errors",
    "Under a load, no greater share of the calls fails than --max-errors allows.",
    Level.ERROR,
    "Mend the most common kind first. If the server should refuse some of this load, raise --max-errors.",
    kind=RuleKind.RUN,
)
ARRIVAL_RATE = Rule(
    "arrival-rate",
    "Under a load with --arrival-rate, each call that is due is sent.",
    Level.WARNING,
    "Add --sessions: each has one call out at a time. If latency then grows, the server cannot keep up.",
    kind=RuleKind.RUN,
)
THRESHOLDS = (MAX_P95.id, MAX_ERRORS.id, ARRIVAL_RATE.id)
THRESHOLD_FINGERPRINTS = {fingerprint(rule, "") for rule in THRESHOLDS}
_SPREAD_IT = "Use fewer sessions, or spread the load with --shard or --temporal."


def threshold_findings(load: LoadSummary, has_failed_test: bool) -> Iterator[Finding]:
    """Where no error is allowed, a test that has failed says all that there is to say."""
    if load.max_p95 is not None and (excess := load.latency_ms.p95 - load.max_p95) > 0:
        message = f"p95 is {milliseconds(load.latency_ms.p95)}, over --max-p95 {load.max_p95:g}"
        yield _finding(MAX_P95, message, load.may_owe_to_mcprig(excess))
    if load.has_too_many_errors and (load.max_errors or not has_failed_test):
        kinds = ", ".join(f"{times:,} {kind}" for kind, times in load.errors_by_kind.items())
        yield MAX_ERRORS.finding(
            f"{load.errors:,} of {count(load.calls, 'call')} failed ({share(load.error_share)}), and "
            f"--max-errors allows {share(load.max_errors)}: {kinds}"
        )
    if load.unsent:
        message = f"{load.unsent:,} of the calls that were due found no free session, and were not sent"
        yield _finding(ARRIVAL_RATE, message, load.client_is_bottleneck)


def _finding(rule: Rule, message: str, may_be_ours: bool) -> Finding:
    if not may_be_ours:
        return rule.finding(message)
    return rule.finding(
        f"{message}, and mcprig itself was the bottleneck", blame=Blame.ENVIRONMENT, fix=_SPREAD_IT
    )
