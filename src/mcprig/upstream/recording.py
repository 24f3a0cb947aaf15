"""Turns what a real API answered into cassettes that hold no secret, and that are the same each time."""

import re
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from itertools import count, groupby
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import UNSET

from mcprig.core.credentials import KNOWN_KEY_FORMAT, PrivateValueName, is_harmless_value
from mcprig.core.http_messages import ApiAnswer, ApiRequest
from mcprig.core.http_secrets import credentials_in_headers, credentials_in_text, is_credential_header
from mcprig.core.jsonvalue import compact
from mcprig.core.results import FORMAT
from mcprig.core.secrets import MASK, Redactor, learn_secret
from mcprig.core.spellings import reads_as_words
from mcprig.core.upstream_evidence import AnswerSource, UpstreamRequest
from mcprig.upstream.cassettes import (
    API_SECRET,
    READS,
    Cassette,
    CassetteReply,
    Recording,
    argument_values,
)
from mcprig.upstream.varying import RequestWriter

_MAX_LEARNED = 500
_JWT = re.compile(r"eyJ[\w-]+\.[\w-]+\.[\w-]*")
# A server may read a token's expiry, so this takes the place of one.
_UNSIGNED_JWT = b".".join(
    [*(urlsafe_b64encode(part).rstrip(b"=") for part in (b'{"alg":"none"}', b'{"exp":4102444800}')), b""]
).decode()
# Headers about the transport, or whose values are new in each answer.
_NOISE = re.compile(
    r"date|age|expires|server|via|vary|connection|keep-alive|transfer-encoding|content-length|alt-svc|pragma"
    r"|nel|report-to|cf-.*|x-amz-cf-.*|x-amz-id-2|x-(?:xss|frame|content-type|served|powered|envoy|fastly)\b.*"
    r"|.*(?:request-?id|correlation|trace|rate-?limit|cache|timing|timer|runtime|-time|duration"
    r"|elapsed|latency|-ms\b|security|-policy|access-control|reporting).*"
)
_ID_HEADER = re.compile(r"(?!.*session).*-(?:id|ref)")  # after a write, it may name what was created
_KEY_PREFIX = re.compile(r"[a-z]{2,6}[-_](?:(?:live|test|pat|proj|ant)[-_])?")


class _Exchanged(NamedTuple):
    test: str | None
    call: int
    request: ApiRequest
    answer: ApiAnswer
    params: object


class CassetteRecorder:
    """Keeps all in memory until the end: a later request may show that a value was a secret."""

    def __init__(self, spec_text: str = "") -> None:
        self._spec_text = spec_text
        self._exchanged: list[_Exchanged] = []
        self._received: dict[str, ApiRequest] = {}  # the secrets that came in a body, and for which request
        self.tests: dict[str | None, None] = {None: None}  # that have run
        self.incomplete: set[str | None] = set()  # the API did not answer one of their requests
        self.failed: set[str] = set()
        self.secrets: dict[str, str] = {}

    def begin_test(self, test: str | None) -> None:
        self.tests[test] = None

    def add(self, test: str | None, call: int, record: UpstreamRequest, params: object) -> None:
        request, answer = record.request, record.answer
        if record.source is not AnswerSource.NETWORK:
            self.incomplete.add(test)
            return
        # A token is fetched by whichever test comes first, and again when it has expired.
        is_login = b'"access_token"' in answer.body or b'"accessToken"' in answer.body
        self._exchanged.append(_Exchanged(None if is_login else test, call, request, answer, params))

    def learn_secrets(self, record: UpstreamRequest, params: object) -> None:
        request, answer = record.request, record.answer
        sent = (*credentials_in_headers(request.headers), *_credentials_in(request.url, request.text))
        in_headers = (*sent, *credentials_in_headers(answer.headers))
        given = argument_values(params)
        for secret in (*in_headers, *_credentials_in(answer.text)):
            # What the spec spells out is no secret, unless it is known as one.
            if secret in self.secrets or secret in given or secret in self._spec_text:
                continue
            self.secrets[secret] = API_SECRET
            if secret not in in_headers and not _JWT.fullmatch(secret):
                self._received[secret] = request
            if len(self.secrets) <= _MAX_LEARNED:  # a tool may pass it on, into a report
                learn_secret(secret, API_SECRET)

    def _redactor(self, known: Mapping[str, str]) -> Redactor:
        """What an answer brought may name a resource in a later request, so each gets its own placeholder."""
        redactor = Redactor({**self.secrets, **dict(_without_whole_urls(known))})
        numbers: dict[str, count[int]] = {}
        placeholders = {}
        for secret, request in self._received.items():
            origin = f"{request.method} {redactor.text(request.path)}"
            digest = sha256(f"{origin} {next(numbers.setdefault(origin, count()))}".encode()).hexdigest()
            placeholders[secret] = MASK if secret in known else f"masked_{digest[:12]}"
        redactor.placeholders = placeholders
        return redactor

    def cassettes(self, known: Mapping[str, str], variables: Mapping[str, str]) -> dict[str | None, Cassette]:
        """`known` are the server's secrets, and `variables` those that its spec refers to."""
        redactor = self._redactor(known)
        recordings: dict[str | None, list[Recording]] = {test: [] for test in self.tests}
        explained = [*variables.values(), " ".join(redactor.placeholders.values())]
        for _, of_one_call in groupby(self._exchanged, lambda each: (each.test, each.call)):
            batch = []
            for each in of_one_call:
                request = RequestWriter(redactor, [compact(each.params), *explained], each.request.method)
                reply = _reply_of(each.answer, each.request.method, redactor)
                batch.append(request.recording(each.request, reply))
                explained += [each.answer.text, *each.answer.headers.values()]
            # Requests that are sent at once arrive in any order.
            recordings[each.test] += sorted(batch, key=lambda one: (one.request, compact(one.details)))
        cassettes = {
            test: Cassette(format=FORMAT, kind="cassette", requests=own) for test, own in recordings.items()
        }
        sent = unquote(compact([[one.request, one.details] for own in recordings.values() for one in own]))
        cassettes[None].variables = {
            name: _stored_value(name, value, sent, redactor) for name, value in sorted(variables.items())
        }
        return {test: cassette for test, cassette in cassettes.items() if test not in self.incomplete}


def _credentials_in(*texts: str) -> Iterator[str]:
    return (secret for text in texts for secret in credentials_in_text(text))


def _without_whole_urls(secrets: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """A request must stay a URL, so only the random parts of one are masked."""
    for secret, name in secrets.items():
        if not (found := re.fullmatch(r"https?://([^/]*)/?(.*)", secret)):
            yield secret, name
            continue
        parts = re.findall(r"[\w%+~-]{8,}", secret)
        random_parts = [part for part in parts if not reads_as_words(part)]
        is_named_a_secret = found[2] and not isinstance(name, PrivateValueName)
        yield from ((part, name) for part in random_parts or ([found[2]] if is_named_a_secret else []))


def _stored_value(name: str, value: str, sent: str, redactor: Redactor) -> str:
    """A value is kept only if the recorded requests show it anyway, as they do a base URL."""
    if is_harmless_value(name, value):
        return value
    if (shown := redactor.text(value)) != MASK and (shown.rstrip("/") in sent or _host_is_in(shown, sent)):
        return shown
    prefix = _KEY_PREFIX.match(value) if KNOWN_KEY_FORMAT.match(value) else None  # a server may ask for it
    return (prefix[0] if prefix else "") + MASK


def _host_is_in(url: str, sent: str) -> bool:
    with suppress(ValueError):
        return url.startswith("http") and not urlsplit(url).query and f"//{urlsplit(url).hostname}" in sent
    return False


def _is_noise(header: str, method: str) -> bool:
    if (method, header) == ("HEAD", "content-length"):
        return False
    return bool(_NOISE.fullmatch(header) or (method in READS and _ID_HEADER.fullmatch(header)))


def _reply_of(answer: ApiAnswer, method: str, redactor: Redactor) -> CassetteReply:
    def without_secrets(text: str) -> str:
        """A token that is masked piece by piece would be no JWT any more."""
        pieces = _JWT.split(text) if "eyJ" in text else [text]
        return _UNSIGNED_JWT.join(map(redactor.text, pieces))

    reply = CassetteReply(status=answer.status)
    for name, value in sorted(answer.headers.items()):
        if name == "set-cookie":
            reply.headers[name] = "\n".join(
                f"{line.partition('=')[0]}={MASK}; Path=/" for line in value.split("\n")
            )
        elif is_credential_header(name) or not _is_noise(name, method):
            reply.headers[name] = without_secrets(value)
    try:
        text = without_secrets(answer.body.decode())
    except UnicodeDecodeError:
        reply.base64 = b64encode(redactor.raw(answer.body)).decode()
        return reply
    with suppress(msgspec.DecodeError, RecursionError):
        reply.json = msgspec.json.decode(text) if "json" in answer.media_type else UNSET
    if reply.json is UNSET and text:
        reply.text = text
    return reply
