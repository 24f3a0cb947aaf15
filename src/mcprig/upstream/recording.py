"""Turns what a real API answered into cassettes that hold no secret, and that are the same each time."""

import re
import time
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from itertools import count, groupby
from typing import Any, NamedTuple
from urllib.parse import unquote, urlencode, urlsplit

import msgspec
from msgspec import UNSET

from mcprig.core.credentials import KNOWN_KEY_FORMAT, PrivateValueName, is_harmless_value, words_in
from mcprig.core.http_messages import ApiAnswer, ApiRequest
from mcprig.core.http_secrets import credentials_in_headers, credentials_in_text, is_credential_header
from mcprig.core.jsonvalue import as_words, compact, is_number
from mcprig.core.results import FORMAT
from mcprig.core.secrets import MASK, Redactor, learn_secret
from mcprig.core.spellings import reads_as_words
from mcprig.core.upstream_evidence import AnswerSource, UpstreamRequest
from mcprig.upstream.cassettes import (
    API_SECRET,
    READS,
    VARIES,
    Cassette,
    CassetteReply,
    Recording,
    argument_values,
    details_of,
)

_DAY = 86_400
_MAX_LEARNED = 500
_JUST_NOW = 3600  # a time in a path counts as a stamp only if it is this near
_NONCE_NAME = re.compile(
    r"(?:x|x amz|oauth|client)? ?(?:\w*nonce|timestamp|ts|salt|rand|random|rnd|signature|sig|sign|hmac|cb|jti"
    r"|cache ?bust(?:er)?|no ?cache|idempotency(?: key| token)?|traceparent"
    r"|(?:request|req|trace|span|correlation|txn|msg|invocation|mutation) ?id)"
)
_RESOURCE_WORDS = frozenset(
    {"id", "ids", "uuid", "guid", "key", "sha", "hash", "digest", "ref", "rev", "cursor", "page", "name", "q"}
    | {"query", "user", "account", "project", "org", "team", "workspace", "file", "version", "model"}
)
_TIME_WORDS = frozenset(
    {"time", "date", "since", "until", "from", "to", "start", "end", "after", "before", "oldest", "latest"}
    | {"at", "min", "max", "exp", "expires"}
)
_TIME = re.compile(
    r"(?<![\w.])(?:(?P<epoch>1\d{9})(?:\d{3}){0,3}(?:\.\d+)?"
    r"|(?P<date>20\d\d-\d\d-\d\d|20\d{6}(?=T\d{6}))"
    r"(?:[T ]\d\d:?\d\d(?::?\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d:?\d\d)?)?)(?!\w)"
)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=-]{16,128}")
_RANDOM_NUMBER = re.compile(r"0\.\d{10,}")
_RANDOM_UUID = re.compile(r"(?i)[0-9a-f]{8}-[0-9a-f]{4}-[47][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")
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
                request = _RequestWriter(redactor, [compact(each.params), *explained], each.request.method)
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


class _RequestWriter:
    def __init__(self, redactor: Redactor, explained: list[str], method: str) -> None:
        """`explained` are the texts that a value may rightly have come from."""
        self._redactor, self._explained, self._method = redactor, explained, method

    def recording(self, request: ApiRequest, reply: CassetteReply) -> Recording:
        parts = self._redactor.data(details_of(request))
        details = {name: self._generalized(part, name, name == "query") for name, part in parts.items()}
        if isinstance(body := details.get("json"), dict) and "jsonrpc" in body and "id" in body:
            body["id"] = VARIES
        query = urlencode(details.pop("query"), doseq=True, safe="[]:/,@")
        url = _TIME.sub(self._unless_stamp, self._redactor.text(request.url.partition("?")[0]))
        url += f"?{query}" if query else ""
        return Recording(request=f"{request.method} {url}", reply=reply, **details)

    def _unless_stamp(self, found: re.Match[str]) -> str:
        is_stamp = found["epoch"] and abs(int(found["epoch"]) - time.time()) < _JUST_NOW
        return VARIES if is_stamp and not self._is_explained(found[0]) else found[0]

    def _generalized(self, value: Any, name: str, in_query: bool) -> Any:
        if isinstance(value, dict):
            return {key: self._generalized(member, key, in_query) for key, member in value.items()}
        if isinstance(value, list):
            return [self._generalized(member, name, in_query) for member in value]
        if name == "sha256" or not (isinstance(value, str) or is_number(value)) or value == MASK:
            return value
        text, words = as_words(value), words_in(name)
        if self._is_nonce(name, words, text, in_query) and not self._is_explained(text):
            return VARIES
        without_times = _TIME.sub(lambda found: VARIES if self._is_now(found, words) else found[0], text)
        return value if without_times == text else without_times

    def _is_nonce(self, name: str, words: list[str], text: str, in_query: bool) -> bool:
        """In a body, what looks random may well be content, such as base64."""
        if name == "_" or _NONCE_NAME.fullmatch(" ".join(words)):
            return True
        if _RESOURCE_WORDS.isdisjoint(words):
            looks_random = in_query and _RANDOM.fullmatch(text) and not reads_as_words(text)
            return bool(looks_random or _RANDOM_UUID.fullmatch(text) or _RANDOM_NUMBER.fullmatch(text))
        return self._method == "POST" and name in ("id", "uuid") and bool(_RANDOM_UUID.fullmatch(text))

    def _is_now(self, found: re.Match[str], words: list[str]) -> bool:
        """Or, under a name such as `since`, a time that was probably worked out from now."""
        try:
            moment = int(
                found["epoch"] or datetime.fromisoformat(found["date"]).replace(tzinfo=UTC).timestamp()
            )
        except ValueError:
            return False
        is_a_range = not _TIME_WORDS.isdisjoint(words) or found[0] != found.string
        is_near = abs(moment - time.time()) < (400 if is_a_range else 2) * _DAY
        day = time.strftime("%Y-%m-%d", time.gmtime(moment))
        is_given = self._is_explained(found[0]) or day in self._explained[0]
        return is_near and not is_given and "version" not in words and words[-1:] != ["id"]

    def _is_explained(self, text: str) -> bool:
        is_distinctive = len(text) > 5  # a short one is in any long answer by chance
        return any(text in each for each in self._explained[: None if is_distinctive else 1])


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
