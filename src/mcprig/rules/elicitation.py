"""Does the server ask the user safely and as the client allows?"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import SplitResult, parse_qsl, urlsplit

from mcprig.core.client_script import allows_mode, mode_of
from mcprig.core.credentials import KNOWN_KEY_FORMAT, words_in
from mcprig.core.evidence import Exchange, Frame
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, objects_in
from mcprig.core.protocol import ErrorCode, since
from mcprig.core.text import quote
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, WARNING, ProtocolRule, Violation, Violations
from mcprig.rules.task_states import tool_of
from mcprig.wire import shapes

ELICITATION_PAGE = "client/elicitation"
_METHOD = "elicitation/create"
# How a name ends that holds a secret. Not "token" or "key" alone, which name many other things.
_SECRET_NAME = (
    r"(?:^| )(?:password|passwd|passphrase|passcode|(?:api|secret|private) ?key|client secret|cvv|cvc"
    r"|(?:access|auth|api|bearer|refresh|session) token"
    r"|(?:credit |debit )card number|(?:seed|recovery) phrase)$"
)
_rule = partial(ProtocolRule, revisions=since("2025-06-18"))


class Elicited(NamedTuple):
    params: JsonObject
    capability: object  # the client's, or None if it declared no elicitation


def _on_elicitations(rule: ProtocolRule) -> Callable[[Callable[[Elicited, RuleContext], Violations]], None]:
    """Subscribes a check to each one, whether it is a request, in a result, in a task or in error -32042."""

    def register(check: Callable[[Elicited, RuleContext], Violations]) -> None:
        def run(evidence: Frame | Exchange, context: RuleContext) -> Violations:
            for elicited in _elicitations_in(evidence, context):
                for violation in check(elicited, context):
                    violation.evidence, violation.subject = evidence, _subject_of(evidence, context)
                    yield violation

        rule.on(topics.SERVER_REQUEST)(run)
        rule.on(topics.ANY_ERROR)(run)
        rule.on(topics.ANY_RESULT, only_with=topics.INPUT_REQUESTS)(run)

    return register


def _elicitations_in(evidence: Frame | Exchange, context: RuleContext) -> Iterator[Elicited]:
    if isinstance(evidence, Frame):
        if evidence.method == _METHOD:
            yield Elicited(evidence.params, context.client_capability("elicitation", {}))
    elif evidence.code == ErrorCode.URL_ELICITATION_REQUIRED:
        yield from (Elicited(each, None) for each in _required_by(evidence))  # any client may get this error
    else:
        capability = context.client_capability("elicitation", evidence.params)
        for request in objects_in(list(as_object((evidence.result or {}).get("inputRequests")).values())):
            if request.get("method") == _METHOD:
                yield Elicited(as_object(request.get("params")), capability)


def _required_by(exchange: Exchange) -> list[JsonObject]:
    return objects_in(as_object((exchange.error or {}).get("data")).get("elicitations"))


def _subject_of(evidence: Frame | Exchange, context: RuleContext) -> str | None:
    if isinstance(evidence, Exchange):
        return tool_of(evidence, context)
    return (context.last_request.subject or None) if context.in_flight and context.last_request else None


ELICITATION_MODE_DECLARED = _rule(
    "elicitation-mode-declared",
    "The server asks with a form or with a URL only if the client declared that mode.",
    ERROR,
    "Look for `form` or `url` in the client's elicitation capability first. An empty one allows only forms.",
    spec=f"{ELICITATION_PAGE}#capabilities",
)


@_on_elicitations(ELICITATION_MODE_DECLARED)
def _mode_is_declared(elicited: Elicited, context: RuleContext) -> Violations:
    """client-capabilities-respected reports a client that declared no elicitation at all."""
    if elicited.capability is not None and not allows_mode(elicited.capability, elicited.params):
        mode = mode_of(elicited.params)
        yield Violation(
            f"the server asked in the mode {quote(mode)}, which the client had not declared", cause=mode
        )


ELICITATION_NO_SECRETS = _rule(
    "elicitation-no-secrets",
    "No form asks for a password, a key or a card's number, and no URL for the user carries a credential.",
    WARNING,
    "Send the user to a page of your own, with an elicitation in URL mode. The client sees all of a form.",
    spec=f"{ELICITATION_PAGE}#form-mode-security",
    exceptions="It rests on the names and titles of a form's fields, and on the names of a URL's parameters.",
)


def _names_a_secret(name: str) -> bool:
    return re.search(_SECRET_NAME, " ".join(words_in(name))) is not None


@_on_elicitations(ELICITATION_NO_SECRETS)
def _no_secrets(elicited: Elicited, context: RuleContext) -> Violations:
    for name, given in as_object(as_object(elicited.params.get("requestedSchema")).get("properties")).items():
        field = as_object(given)
        is_free_text = field.get("type") == "string" and not field.keys() & {"enum", "oneOf"}
        title = as_text(field.get("title"))
        is_short = len(title.split()) <= 3  # unlike "A name for the new API key"
        if is_free_text and (_names_a_secret(name) or (is_short and _names_a_secret(title))):
            yield Violation(f"a form asks for a secret, in its field {quote(name)}", cause="form")
    if (url := _url_of(elicited.params)) and (credential := _credential_in(url)):
        fix = "Give a URL that grants nothing by itself, and have its page check who the user is."
        yield Violation(f"the URL of an elicitation carries {credential}", cause="url", fix=fix)


def _credential_in(url: SplitResult) -> str | None:
    if url.password:
        return "a password"
    for name, value in parse_qsl(f"{url.query}&{url.fragment}"):
        if _names_a_secret(name) or KNOWN_KEY_FORMAT.fullmatch(value):
            return f"a credential as {quote(name)}"
    return None


ELICITATION_URL_VALID = ProtocolRule(
    "elicitation-url-valid",
    "A URL elicitation has a valid URL. Error -32042 lists such elicitations, and a completion names one.",
    ERROR,
    "Give a whole https URL.",
    spec=f"{ELICITATION_PAGE}#url-mode-elicitation-requests",
    revisions=since("2025-11-25"),
    exceptions="Plain HTTP to another machine is a warning, and so is a completion with an unknown id.",
)


def _url_of(params: JsonObject) -> SplitResult | None:
    """None if there is no valid one."""
    text = as_text(params.get("url"))
    try:
        url = urlsplit(text)
        _ = url.port
    except ValueError:
        return None
    has_place = url.hostname if url.scheme in ("http", "https") else url.scheme and (url.netloc or url.path)
    return url if has_place and not re.search(r"\s", url.netloc) else None


def _is_local(host: str) -> bool:
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".test", ".internal"))


class _ElicitationIds(set[str]):
    """Those that this connection was given."""


@_on_elicitations(ELICITATION_URL_VALID)
def _url_is_valid(elicited: Elicited, context: RuleContext) -> Violations:
    params = elicited.params
    if mode_of(params) != "url" or not isinstance(params.get("url"), str):
        return  # message-schema reports a missing one
    context.state(_ElicitationIds).add(as_text(params.get("elicitationId")))
    if (url := _url_of(params)) is None:
        yield Violation(f"an elicitation has {quote(params['url'])} for a URL")
    elif url.scheme == "http" and not _is_local(url.hostname or ""):
        message = f"an elicitation sends the user to {quote(url.hostname)} over plain HTTP"
        yield Violation(message, cause="http", level=WARNING)


@ELICITATION_URL_VALID.on(topics.ANY_ERROR)
def _error_lists_elicitations(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.code != ErrorCode.URL_ELICITATION_REQUIRED or context.is_modern:
        return  # from 2026-07-28 reserved-error-codes reports it
    fix = 'Give data {"elicitations": [{"mode": "url", "elicitationId", "url", "message"}]}.'
    if not (required := _required_by(exchange)):
        yield Violation("error -32042 lists no elicitations", exchange, cause="error", fix=fix)
    for each in required:
        fault = (
            shapes.mismatch(each, shapes.NumberedUrlRequest)
            if mode_of(each) == "url"
            else "its mode is not url"
        )
        if fault:
            yield Violation(
                f"error -32042 lists a wrong elicitation: {fault}", exchange, cause="error", fix=fix
            )


@ELICITATION_URL_VALID.on(topics.NOTIFICATION)
def _completion_names_an_elicitation(frame: Frame, context: RuleContext) -> Violations:
    if frame.method != "notifications/elicitation/complete" or context.is_modern:
        return
    named = frame.params.get("elicitationId")
    later = (each for exchange in context.exchanges() for each in _required_by(exchange))  # on another stream
    is_known = not isinstance(named, str) or named in context.state(_ElicitationIds)
    if not is_known and all(each.get("elicitationId") != named for each in later):
        message = f"a completion names the elicitation {quote(named)}, which this client was never given"
        fix = "Send it only to the client that was asked, with the id that it was given."
        yield Violation(message, frame, cause="completion", level=WARNING, fix=fix)
