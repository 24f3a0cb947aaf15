"""What the reports say of the requests that a run's servers made."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from mcprig.core.record import EvidenceRecord
from mcprig.core.results import RequestEntry, TrialResult, TrialUpstream, UpstreamSummary
from mcprig.core.secrets import Redactor, redacted
from mcprig.core.text import clip, some_of
from mcprig.core.upstream_evidence import AnswerSource, FaultLeftOut, NotIntercepted, UpstreamRequest

_MAX_LISTED = 50


def trial_upstream(records: Iterable[EvidenceRecord], redactor: Redactor) -> TrialUpstream | None:
    """The history has every request in full. This is what a report has room for."""
    own = TrialUpstream()
    for record in records:
        if type(record) is UpstreamRequest:
            own.count += 1
            if len(own.requests) < _MAX_LISTED:
                name, answer = clip(record.name, 500), record.answer.description
                own.requests.append(RequestEntry(name, answer, record.source, record.tool))
        elif type(record) is NotIntercepted and record.description not in own.not_intercepted:
            own.not_intercepted.append(record.description)
        elif type(record) is FaultLeftOut:
            own.left_out.append((record.tool, record.fault.value, record.reason))
    return redacted(own, redactor.for_reports) if own != TrialUpstream() else None


def complete_summary(summary: UpstreamSummary, results: Sequence[TrialResult]) -> None:
    trials = [result.upstream for result in results if result.upstream]
    requests = [each for trial in trials for each in trial.requests if each.source != AnswerSource.IGNORED]
    summary.tools = list(dict.fromkeys(each.tool for each in requests if each.tool))
    unanswered = (each.request.partition("?")[0] for each in requests if each.source == AnswerSource.NOTHING)
    summary.unanswered = list(dict.fromkeys(unanswered))[:_MAX_LISTED]
    summary.not_intercepted = list(dict.fromkeys(each for trial in trials for each in trial.not_intercepted))
    left_out: dict[str, tuple[dict[str, None], dict[str, None]]] = defaultdict(lambda: ({}, {}))
    for tool, fault, reason in (each for trial in trials for each in trial.left_out):
        left_out[reason][0][tool] = left_out[reason][1][fault] = None
    summary.left_out = [
        f"{some_of(list(tools))} under {', '.join(faults)} ({reason})"
        for reason, (tools, faults) in left_out.items()
    ]
