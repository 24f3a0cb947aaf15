"""Does a tool treat its API with care, and tell the truth when that API fails?"""

import posixpath
import re
from collections import Counter
from urllib.parse import unquote

from msgspec import UNSET

from mcprig.core.catalog import ListKind, is_read_only
from mcprig.core.credentials import words_in
from mcprig.core.evidence import Exchange
from mcprig.core.http_messages import Fault
from mcprig.core.jsonvalue import JsonObject, as_object, as_words, compact, json_path, leaves_of
from mcprig.core.text import clip, count, one_line, quote
from mcprig.core.upstream_evidence import AnswerSource, NotIntercepted, UpstreamRequest
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.request_kinds import (
    LOGIN,
    graphql_kind,
    idempotency_keys,
    is_a_proven_write,
    is_a_write,
    is_named_as_a_read,
    is_telemetry,
)
from mcprig.rules.result_meaning import unmarked_failure
from mcprig.rules.rule import ERROR, WARNING, ProtocolRule, Violation, Violations
from mcprig.rules.tool_results import CALLED, texts_of
from mcprig.rules.writes import READ_ONLY_HINT_TRUE

_REPORTS_ON_THE_API = frozenset({"health", "healthcheck", "ping", "doctor", "diagnose", "diagnostics"})
_OTHER_WAY = re.compile(
    r"(?i)\b(?:fall(?:ing|s)?.?back|fell back|cached|from (?:the )?cache|stale|built-?in)\b"
)
_FAILURE_WORDS = re.compile(
    r"(?i)error|fail|unable|could ?n[o']t|unauthori[sz]ed|too many|\b[45]\d\d\b|no results"
)
_NO_DATA = re.compile(r"(?i)^\s*$|\{\}|\[\]|\b(?:no|not|none|nothing|null|undefined|unknown|0)\b")
_SHORT_RESULT = 300
_SHORTEST_TIMEOUT = 0.5  # a tool that answers sooner than this did not wait for its request


def _tool_of(exchange: Exchange, context: RuleContext) -> JsonObject:
    return context.catalog.named(ListKind.TOOLS).get(exchange.subject or "", {})


UPSTREAM_FAILURE_REPORTED = ProtocolRule(
    "upstream-failure-reported",
    "If every request of a call to its API fails, or every write, the result has isError.",
    WARNING,
    "Check the status, catch the network's errors, and return isError: true with what happened. A model "
    "takes any other result for the truth.",
    spec="server/tools#error-handling",
    exceptions="Telemetry and a login do not count, nor a request that the tool did not wait for. Nor is "
    "there a finding for a health check, or a result that plainly has its data from elsewhere.",
)


def _hides_a_failure(exchange: Exchange, context: RuleContext) -> bool:
    """Whether a call succeeded, though it had nothing but failures to go on."""
    if not exchange.succeeded or _is_health_check(exchange.subject or ""):
        return False
    if context.has_only_failed_requests(exchange) and unmarked_failure(exchange):
        return True
    if any(isinstance(each, NotIntercepted) for each in context.outbound_of(exchange)):
        return False
    ended = exchange.request.at + exchange.duration
    awaited = [
        each
        for each in context.requests_of(exchange)
        if each.at + each.answer.delay + _SHORTEST_TIMEOUT * (each.answer.fault is Fault.HANG) < ended
        and not is_telemetry(each.request)
        and (each.answer.is_failure or not LOGIN.search(each.request.path))
    ]
    if _may_write(exchange, context):  # a lookup that went well does not make up for a write that did not
        awaited = [each for each in awaited if is_a_write(each.request)] or awaited
    only_read = all(each.request.method == "GET" for each in awaited)
    if not awaited or any(each.is_unanswered or not each.answer.is_failure for each in awaited):
        return False
    if awaited[-1].answer.fault is Fault.TRUNCATED and not (
        only_read or is_read_only(_tool_of(exchange, context))
    ):
        return False  # its status said that the write was done
    text = "\n".join(texts_of(exchange.result or {}))
    if awaited[-1].answer.fault is Fault.TRUNCATED and not (
        _NO_DATA.search(text) or _FAILURE_WORDS.search(text)
    ):
        return False  # it may have needed only the status
    has_other_data = only_read and len(text) > _SHORT_RESULT and not _FAILURE_WORDS.search(text)
    return not (has_other_data or _OTHER_WAY.search(text))


def _is_health_check(tool: str) -> bool:
    words = set(words_in(tool))
    return bool(
        words & _REPORTS_ON_THE_API or (words & {"test", "check"} and words & {"connection", "connectivity"})
    )


@UPSTREAM_FAILURE_REPORTED.on(CALLED, only_with=topics.API_REQUESTS)
def _failure_is_reported(exchange: Exchange, context: RuleContext) -> Violations:
    if (failure := context.api_failure(exchange)) and _hides_a_failure(exchange, context):
        result = exchange.result or {}
        said = one_line(" ".join(texts_of(result)) or compact(result.get("structuredContent") or ""))
        yield Violation(f"after {failure}, the result has no isError: {said}", exchange)


UPSTREAM_TIMEOUT = ProtocolRule(
    "upstream-timeout",
    "A tool answers within the timeout, even if its API hangs or keeps failing.",
    WARNING,
    "Give each request a timeout and the retries an end, and then return isError: true. If the tool is "
    "meant to wait longer, raise --timeout.",
    spec="basic/lifecycle#timeouts",
    exceptions="A test whose call is never answered still fails.",
)


@UPSTREAM_TIMEOUT.on(topics.UPSTREAM_HANG)
def _answers_in_time(exchange: Exchange, context: RuleContext) -> Violations:
    if any(each.answer.fault is Fault.HANG for each in context.requests_of(exchange)):
        yield Violation(f"the API never answered, and nor did the tool {exchange.detail}", exchange)
    else:
        message = f"after {context.api_failure(exchange)}, the tool did not answer {exchange.detail}"
        yield Violation(message, exchange, cause="failure")


UPSTREAM_TLS_VERIFIED = ProtocolRule(
    "upstream-tls-verified",
    "The server refuses a certificate that nothing vouches for.",
    ERROR,
    "Take out verify=False, rejectUnauthorized: false, NODE_TLS_REJECT_UNAUTHORIZED=0 or the like. Anyone on "
    "the way can read the key. For a private authority, let users name its certificate.",
    spec="https://cwe.mitre.org/data/definitions/295.html",
)


@UPSTREAM_TLS_VERIFIED.on(topics.EXCHANGE, only_with=topics.API_REQUESTS)
def _certificate_is_verified(exchange: Exchange, context: RuleContext) -> Violations:
    for each in context.requests_of(exchange):
        if each.answer.fault is Fault.CERTIFICATE:
            host = each.request.host
            message = f"it sent its request to {host} under {Fault.CERTIFICATE.description}"
            yield Violation(message, exchange, cause=host)


# What the probe sends. No other value is judged, since a user's own may be meant as it is.
PATH_ESCAPE, QUERY_ESCAPE = "rigfrom/../rigto/rigend", "rigvalue?rigkey=1&rigkey=1"

UPSTREAM_URL_ESCAPED = ProtocolRule(
    "upstream-url-escaped",
    "An argument cannot change the path or the query that a request goes to.",
    WARNING,
    "Encode the value, with encodeURIComponent, URLSearchParams, quote(value, safe='') or params=. If it may "
    "hold slashes, refuse `..`. Text that a model has read can steer its arguments, and the "
    "request has your key.",
    spec="server/tools#security-considerations",
    exceptions="An argument that is named as a URL or an endpoint is not tried.",
)


@UPSTREAM_URL_ESCAPED.on(topics.EXCHANGE, only_with=topics.API_REQUESTS)
def _url_is_escaped(exchange: Exchange, context: RuleContext) -> Violations:
    for each in context.requests_of(exchange):
        for place, value in leaves_of(exchange.params.get("arguments")):
            if value == QUERY_ESCAPE and "rigkey" in dict(each.request.query):
                effect = "adds a parameter to the query"
            elif value == PATH_ESCAPE and _has_climbed(each.request.path):
                effect = "leads to another path"
            else:
                continue
            name = json_path(place).removeprefix("$.")
            yield Violation(f"{name} goes into the URL as it is, so {quote(value)} {effect}", exchange)


def _has_climbed(path: str) -> bool:
    """Some clients resolve `..` themselves, and others leave that to the API."""
    resolved = posixpath.normpath(path)
    return "/rigto/rigend" in resolved and "rigfrom" not in resolved


UPSTREAM_RETRY_SAFE = ProtocolRule(
    "upstream-retry-safe",
    "After a failure that the API may have acted on, a write is sent again only with an idempotency key.",
    WARNING,
    "Send the same Idempotency-Key with each try, or do not retry this request. The first one may have been "
    "carried out. If the tool only reads, mark it readOnlyHint.",
    spec="https://www.rfc-editor.org/rfc/rfc9110#section-9.2.2",
    exceptions="Only POST and PATCH count, and not after a 4xx or a 503. Nor do they from a tool that is "
    "marked or named as one that reads, or is marked idempotentHint.",
)


def _may_write(exchange: Exchange, context: RuleContext) -> bool:
    tool = _tool_of(exchange, context)
    return bool(tool) and not is_read_only(tool) and not is_named_as_a_read(exchange.subject or "")


@UPSTREAM_RETRY_SAFE.on(topics.EXCHANGE, only_with=topics.API_REQUESTS)
def _retry_is_safe(exchange: Exchange, context: RuleContext) -> Violations:
    if len(requests := context.requests_of(exchange)) < 2:
        return
    is_idempotent = as_object(_tool_of(exchange, context).get("annotations")).get("idempotentHint") is True
    if is_idempotent or not _may_write(exchange, context):
        return
    failed: dict[tuple[str, bytes], UpstreamRequest] = {}
    for each in requests:
        first, request = failed.get(key := (each.name, each.request.body)), each.request
        if first and request.method in ("POST", "PATCH") and is_a_write(request):
            keys, earlier = idempotency_keys(request), idempotency_keys(first.request)
            if not any(earlier.get(name) == value for name, value in keys.items()):
                message = f"after {first.answer.description} it sent {clip(each.name, 200)} again"
                yield Violation(f"{message}, with {'a new' if keys else 'no'} idempotency key", exchange)
                return
        if not each.answer.is_whole or (each.answer.status >= 500 and each.answer.status != 503):
            failed[key] = each


_STORM_SIZE = 20

UPSTREAM_RETRIES_BOUNDED = ProtocolRule(
    "upstream-retries-bounded",
    f"One call sends a request that keeps failing fewer than {_STORM_SIZE} times.",
    WARNING,
    "Give up after a few tries, and wait longer before each. An API bans a key that hammers it.",
    spec="https://www.rfc-editor.org/rfc/rfc6585#section-4",
)


@UPSTREAM_RETRIES_BOUNDED.on(topics.EXCHANGE, topics.UPSTREAM_HANG, only_with=topics.API_REQUESTS)
def _retries_are_bounded(exchange: Exchange, context: RuleContext) -> Violations:
    if len(requests := context.requests_of(exchange)) < _STORM_SIZE:
        return
    failed = Counter((each.name, each.request.body) for each in requests if each.answer.is_failure)
    for (name, _), times in failed.most_common(1):
        if times >= _STORM_SIZE:
            yield Violation(f"it sent {clip(name, 200)} {count(times, 'time')}, though each failed", exchange)


@READ_ONLY_HINT_TRUE.on(topics.EXCHANGE, only_with=topics.API_REQUESTS)
def _only_reads(exchange: Exchange, context: RuleContext) -> Violations:
    requests = context.requests_of(exchange)
    if not (requests and exchange.method == "tools/call" and is_read_only(_tool_of(exchange, context))):
        return
    for each in requests:
        if is_a_proven_write(each.request):
            is_mutation = graphql_kind(each.request) == "mutation"
            what = f"{'a GraphQL mutation in ' * is_mutation}{clip(each.name, 200)}"
            yield Violation(
                f"it is marked readOnlyHint, and sent {what}", exchange, cause=exchange.subject or ""
            )


UPSTREAM_REQUEST_VALID = ProtocolRule(
    "upstream-request-valid",
    "With an OpenAPI document: each request has a path, parameters and a body that the document allows.",
    ERROR,
    "Send the request as the document says. If the API has changed, get its new document.",
    spec="https://spec.openapis.org/oas/v3.1.0",
    exceptions="A warning if the tool only passed on an argument, which its inputSchema should forbid.",
)
_TIGHTEN_SCHEMA = "Forbid that value in the tool's inputSchema, so that a model knows what the API takes."


@UPSTREAM_REQUEST_VALID.on(UpstreamRequest)
def _request_is_valid(record: UpstreamRequest, context: RuleContext) -> Violations:
    if not record.mismatches or record.source is AnswerSource.IGNORED:
        return
    call = next((frame for frame in context.in_flight.values() if frame.call == record.call), None)
    values = [value for _, value in leaves_of(call.params.get("arguments") if call else {})]
    given = set(map(as_words, values))
    has_odd_text = any(not each.strip(" .") or re.search(r"[/?#\\]", each) for each in given)
    path = unquote(record.request.path)
    for mismatch in record.mismatches:
        if mismatch.kind in ("path", "method"):
            is_passed_on = any(
                not each.strip(" .") or (has_odd_text and each in unquote(record.request.url))
                for each in given
            )
            is_passed_on |= has_odd_text and not record.is_of_a_test and any(".." in each for each in given)
            is_passed_on |= path.removeprefix("/") in given
        elif mismatch.value is UNSET:  # what is missing may have been sent as nothing
            is_passed_on = any(value in ("", None) for value in values)
        else:
            is_passed_on = {as_words(value) for _, value in leaves_of(mismatch.value)} <= given
        yield Violation(
            f"{clip(record.name, 200)} breaks the OpenAPI document: {mismatch.message}",
            call,
            record.tool,
            cause=f"{mismatch.operation or record.tool} {mismatch.kind} {is_passed_on}",
            level=WARNING if is_passed_on else ERROR,
            fix=_TIGHTEN_SCHEMA if is_passed_on else None,
        )
