"""Writes a request for a cassette, with [varies] for each time and nonce in it."""

import re
import time
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from mcprig.core.credentials import words_in
from mcprig.core.http_messages import ApiRequest
from mcprig.core.jsonvalue import as_words, is_number
from mcprig.core.secrets import MASK, Redactor
from mcprig.core.spellings import reads_as_words
from mcprig.upstream.cassettes import (
    VARIES,
    CassetteReply,
    Recording,
    details_of,
)

_DAY = 86_400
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


class RequestWriter:
    def __init__(self, redactor: Redactor, explained: list[str], method: str) -> None:
        """`explained` are the texts that a value may rightly have come from."""
        self._redactor, self._explained, self._method = redactor, explained, method

    def recording(self, request: ApiRequest, reply: CassetteReply) -> Recording:
        parts = self._redactor.data(details_of(request))
        details = {name: self._generalized(part, name, name == "query") for name, part in parts.items()}
        if isinstance(body := details.get("json"), dict) and "jsonrpc" in body and "id" in body:
            body["id"] = VARIES
        query = urlencode(details.pop("query"), doseq=True, safe="[]:/,@")
        url = _TIME.sub(self._unless_stamp, self._redactor.text(request.url_without_query))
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
