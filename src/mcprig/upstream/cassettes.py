"""A cassette's format, and how a request finds its recording."""

import re
from base64 import b64decode
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from hashlib import sha256
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, unquote

import msgspec
from msgspec import UNSET, Meta, UnsetType

from mcprig.core.credentials import PrivateValueName
from mcprig.core.http_messages import ApiAnswer, ApiRequest
from mcprig.core.http_secrets import masked
from mcprig.core.jsonvalue import JsonObject, Path, as_words, json_path, leaves_of, same
from mcprig.core.secrets import MASK, learn_secret
from mcprig.core.syntax import StrictStruct
from mcprig.core.text import quote

VARIES = "[varies]"
_WILDCARD = re.compile(f"({re.escape(MASK)}|{re.escape(VARIES)})")
PLACEHOLDER = re.compile(r"masked_[0-9a-f]{12}")  # for a secret that an answer brought
API_SECRET = PrivateValueName("the API")
# These headers choose what a request does, where its URL does not.
_SELECTING_HEADERS = ("x-amz-target", "soapaction", "range")
_MAX_TEXT_BYTES = 64 * 1024
READS = ("GET", "HEAD", "OPTIONS")


class CassetteReply(StrictStruct):
    status: Annotated[int, Meta(ge=200, le=999)]
    headers: dict[str, str] = {}
    json: Any = UNSET
    text: str | UnsetType = UNSET
    base64: str | UnsetType = UNSET

    def as_answer(self) -> ApiAnswer:
        if self.json is not UNSET:
            body = msgspec.json.encode(self.json)
        else:
            body = b64decode(self.base64) if self.base64 else (self.text or "").encode()
        headers = {name.lower(): value for name, value in self.headers.items()}
        return ApiAnswer(self.status, headers=headers, body=body)


class Recording(StrictStruct, kw_only=True):
    request: str
    headers: dict[str, str] = {}
    json: Any = UNSET
    form: JsonObject | UnsetType = UNSET
    text: str | UnsetType = UNSET
    sha256: str | UnsetType = UNSET  # of a body that is long or binary
    reply: CassetteReply

    @property
    def details(self) -> JsonObject:
        """All that is compared, other than the method, the host and the path."""
        query = grouped(parse_qsl(self.request.partition("?")[2], keep_blank_values=True))
        parts = {"json": self.json, "form": self.form, "text": self.text, "sha256": self.sha256}
        return {"query": query, "headers": self.headers} | {k: v for k, v in parts.items() if v is not UNSET}


class Cassette(StrictStruct, kw_only=True):
    format: int
    kind: Literal["cassette"]
    variables: dict[str, str] = {}  # for those that are not set in a replay
    requests: list[Recording]


def grouped(pairs: Sequence[tuple[str, str]]) -> JsonObject:
    values: dict[str, list[str]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value)
    return {name: given if given[1:] else given[0] for name, given in values.items()}


def details_of(request: ApiRequest) -> JsonObject:
    """As `Recording.details`."""
    headers = {name: request.headers[name] for name in _SELECTING_HEADERS if name in request.headers}
    details: JsonObject = {"query": grouped(request.query), "headers": headers}
    if not (body := request.body):
        return details
    if (value := request.json) is not UNSET:
        return details | {"json": value}
    if form := request.form:
        return details | {"form": grouped(form)}
    if boundary := re.search(r'boundary="?([^";]+)', request.headers.get("content-type", "")):
        body = body.replace(boundary[1].encode(), b"boundary")  # it is new each time
    text = body.decode(errors="replace") if len(body) <= _MAX_TEXT_BYTES else "\0"
    is_binary = "\0" in text or "\ufffd" in text
    return details | ({"sha256": sha256(body).hexdigest()} if is_binary else {"text": text})


def argument_values(params: object) -> set[str]:
    return {as_words(value) for _, value in leaves_of(params) if value is not None}


def _fits_text(recorded: str, actual: str, arguments: set[str], in_path: bool = False) -> bool:
    """What the call was given is never a nonce, so it must be what was recorded."""
    if not _WILDCARD.search(recorded) or recorded == actual:
        return recorded == actual
    found = _pattern_of(recorded, in_path).fullmatch(actual)
    return found is not None and arguments.isdisjoint(found.groups())


@lru_cache(maxsize=1024)
def _pattern_of(recorded: str, in_path: bool) -> re.Pattern[str]:
    anything = "[^/]{0,4096}" if in_path else ".{0,8192}?"
    wildcards = {MASK: anything, VARIES: f"({anything})"}
    return re.compile(
        "".join(wildcards.get(part) or re.escape(part) for part in _WILDCARD.split(recorded)), re.DOTALL
    )


def _value_differences(recorded: Any, actual: Any, arguments: set[str], path: Path) -> Iterator[str]:
    if isinstance(recorded, dict) and isinstance(actual, dict):
        for key in recorded | actual:
            yield from _value_differences(
                recorded.get(key, UNSET), actual.get(key, UNSET), arguments, (*path, key)
            )
    elif isinstance(recorded, list) and isinstance(actual, list) and len(recorded) == len(actual):
        for index, pair in enumerate(zip(recorded, actual, strict=True)):
            yield from _value_differences(*pair, arguments, (*path, index))
    elif not same(recorded, actual):
        is_open = isinstance(recorded, str) and _WILDCARD.search(recorded) and actual is not UNSET
        if not (is_open and _fits_text(recorded, as_words(actual), arguments)):
            place = json_path(path).removeprefix("$.")
            was, now = ("absent" if each is UNSET else quote(each) for each in (recorded, actual))
            yield f"{place} is {now}, and was {was}"


def recording_differences(
    recording: Recording, request: ApiRequest, details: JsonObject, arguments: set[str]
) -> Iterator[str]:
    method, _, url = recording.request.partition(" ")
    if method != request.method:
        yield f"the method is {request.method}"
    if not _fits_text(unquote(url.partition("?")[0]), unquote(request.url_without_query), arguments, True):
        yield f"the URL is {masked(request.url_without_query)}"
    yield from _value_differences(recording.details, details, arguments, ())


class CassettePlayer:
    """Plays one spec's cassettes. Each is known by its test's id, and the start-up cassette by None."""

    def __init__(self, cassettes: Mapping[str | None, Cassette], order: Sequence[str]) -> None:
        self._cassettes, self._order = cassettes, order
        self._run_here: set[str | None] = set()
        self._test: str | None = None
        self.begin_test(None)

    def begin_test(self, test: str | None) -> None:
        if test is None or test != self._test:  # it may have begun with the file's setup
            self._test, self._times_played = test, Counter[int]()
        self._run_here.add(test)

    def note_new_process(self) -> None:
        self._run_here = {self._test}

    def answer(self, request: ApiRequest, params: object) -> ApiAnswer | None:
        """Equal requests get their answers in turn. A read may be repeated, but not a test's write."""
        details, arguments = details_of(request), argument_values(params)
        for test in self._places_to_look():
            fitting = [
                each
                for each in self._recordings_of(test)
                if not any(recording_differences(each, request, details, arguments))
            ]
            unplayed = next((each for each in fitting if not self._times_played[id(each)]), None)
            may_repeat = fitting and (request.method in READS or test != self._test or test is None)
            if chosen := unplayed or (fitting[-1] if may_repeat else None):
                self._times_played[id(chosen)] += 1
                answer = chosen.reply.as_answer()
                for placeholder in PLACEHOLDER.findall(answer.text):  # so that snapshots are as they were
                    learn_secret(placeholder, API_SECRET)
                return answer
            if fitting:
                break
        return None

    def misses(self, request: ApiRequest, params: object) -> list[tuple[str, list[str]]]:
        details, arguments = details_of(request), argument_values(params)
        return [
            (
                each.request,
                list(recording_differences(each, request, details, arguments)) or ["it was sent less often"],
            )
            for each in self._recordings_of(self._test) or self._recordings_of(None)
        ]

    def _recordings_of(self, test: str | None) -> list[Recording]:
        return cassette.requests if (cassette := self._cassettes.get(test)) else []

    def _places_to_look(self) -> Iterator[str | None]:
        """A process that has not run an earlier test may now fetch what that one had fetched and kept."""
        yield from dict.fromkeys([self._test, None])
        for test in self._order:
            if test == self._test:
                break
            if test not in self._run_here:
                yield test
