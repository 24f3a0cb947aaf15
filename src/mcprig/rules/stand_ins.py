"""Did something answer each request that the server needed? If not, that is never the server's fault."""

from collections.abc import Iterable, Sequence

from mcprig.core.evidence import Exchange
from mcprig.core.finding import Blame, Finding
from mcprig.core.http_secrets import masked
from mcprig.core.jsonvalue import compact
from mcprig.core.record import EvidenceRecord
from mcprig.core.registry import REGISTRY, RuleKind
from mcprig.core.secrets import MASK, Redactor
from mcprig.core.text import clip
from mcprig.core.upstream_evidence import (
    AnswerSource,
    NotIntercepted,
    OutboundRecord,
    UpstreamRequest,
)
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, ProtocolRule, Violation, Violations
from mcprig.rules.steps import TOOL_LISTED

_MAX_STUBS = 5
_LET_IT_OUT = "Let it through with `pass: [{0}]` under `upstream`, or have it refused quietly with `ignore`."


def _stubs_for(records: Iterable[OutboundRecord], redactor: Redactor) -> str:
    """As they go under `upstream`. A query is left out, since it is not compared."""
    requests = (each.request for each in records if isinstance(each, UpstreamRequest))
    lines = (f"{each.method} {masked(each.url_without_query)}" for each in requests)
    without_secrets = (redactor.for_reports.text(line).replace(MASK, "*") for line in lines)
    stubs = [
        f"- {{request: {compact(line)}, reply: {{json: {{}}}}}}" for line in dict.fromkeys(without_secrets)
    ]
    return "\n".join(stubs[:_MAX_STUBS])


UPSTREAM_UNMATCHED = ProtocolRule(
    "upstream-unmatched",
    "A stub, a cassette or an OpenAPI document answers each request that a test brings about.",
    ERROR,
    "Add this stub under `upstream`, record again with --upstream record, or list its host under `ignore`. "
    "If the request itself is wrong, mend the server.",
    Blame.TEST,
    RuleKind.STEP,
)


@UPSTREAM_UNMATCHED.on(UpstreamRequest)
def _request_is_matched(record: UpstreamRequest, context: RuleContext) -> Violations:
    name = clip(record.name, 300)
    if record.source is AnswerSource.UNREACHABLE and record.is_of_a_test:
        fix = "Record where the API can be reached. The old cassette is left as it is."
        message = f"{name} could not be recorded: {record.remark}"
        yield Violation(
            message, subject=record.tool, cause=record.request.origin, fix=fix, blame=Blame.ENVIRONMENT
        )
    elif record.source is AnswerSource.NOTHING and record.is_of_a_test:
        message = f"nothing answers {name}" + (f". {record.remark}" if record.remark else "")
        stub = _stubs_for([record], context.server.redactor)
        yield Violation(message, subject=record.tool, cause=stub, stub=stub)


def unmatched_outside_calls(records: Iterable[EvidenceRecord], redactor: Redactor) -> Finding | None:
    """Under a load, no request of a shared server can be tied to its call. Each must have an answer."""
    requests = (each for each in records if isinstance(each, UpstreamRequest))
    if first := next((each for each in requests if each.source is AnswerSource.NOTHING), None):
        message = f"nothing answers {clip(first.name, 300)}"
        return UPSTREAM_UNMATCHED.finding(message, stub=_stubs_for([first], redactor))
    return None


UPSTREAM_INTERCEPTED = ProtocolRule(
    "upstream-intercepted",
    "mcprig can read each connection that a test brings about, unless its host is under `pass` or `ignore`.",
    ERROR,
    _LET_IT_OUT.format("HOST"),
    Blame.ENVIRONMENT,
    RuleKind.STEP,
)


@UPSTREAM_INTERCEPTED.on(NotIntercepted)
def _connection_is_read(record: NotIntercepted, context: RuleContext) -> Violations:
    if record.is_of_a_test and not record.was_let_out:
        message = f"the connection to {record.address} cannot be intercepted: {record.reason}"
        yield Violation(
            message, subject=record.tool, cause=record.address, fix=_LET_IT_OUT.format(record.address)
        )


UPSTREAM_NEEDED = ProtocolRule(
    "upstream-needed",
    "Something answers the requests without which the server cannot start, or list what it offers.",
    ERROR,
    "Put this stub under `upstream` in a spec, with the answer that the API gives, and name the spec "
    "with --spec. Or record that answer once, with `mcprig init --upstream record`.",
    Blame.ENVIRONMENT,
    RuleKind.STEP,
)


@UPSTREAM_NEEDED.on(topics.UPSTREAM_MISSED)
def _has_what_it_needs(
    missed: tuple[EvidenceRecord, list[OutboundRecord]], context: RuleContext
) -> Violations:
    failure, needed = missed
    what = f"answer {failure.method}" if isinstance(failure, Exchange) else "start"
    first = needed[0]
    if isinstance(first, NotIntercepted):
        message = (
            f"the server cannot {what} without {first.address}, which cannot be intercepted: {first.reason}"
        )
        fix = _LET_IT_OUT.format(first.address)
    else:
        assert isinstance(first, UpstreamRequest)
        message, fix = f"the server cannot {what} without an answer to {clip(first.name, 300)}", None
        message += f". {first.remark}" if first.remark else ""
    yield Violation(
        message,
        fix=fix,
        stderr=context.stderr_tail(),
        stub=_stubs_for(needed, context.server.redactor) or None,
    )


_CAUSES = (UPSTREAM_UNMATCHED.id, UPSTREAM_INTERCEPTED.id, UPSTREAM_NEEDED.id)


def without_consequences(findings: Sequence[Finding]) -> Sequence[Finding]:
    """A result that was made from no answer misses what a test expects, and that says nothing more."""
    if not any(each.rule in _CAUSES and not each.suppressed for each in findings):
        return findings
    return [
        each
        for each in findings
        if each.rule != TOOL_LISTED.id and REGISTRY.rules[each.rule].kind is not RuleKind.EXPECTATION
    ]
