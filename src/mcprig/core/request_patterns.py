"""Holds a request against a pattern, for stubs and for `expect.requests` alike."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from msgspec import UNSET

from mcprig.core.http_messages import ApiRequest, origin_of
from mcprig.core.http_secrets import is_credential_header, masked
from mcprig.core.jsonvalue import as_words, differences, json_path, projected
from mcprig.core.regexes import search
from mcprig.core.steps import RequestPattern, Text, TextMatch
from mcprig.core.text import quote

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "QUERY")
_LINE = re.compile(r"(?:([A-Za-z]+|\*) +)?(?:(\*)|(?i:(https?|\*))://([^/?\s]+)|(?=/))(/[^?]*)?(?:\?(.*))?")
EXAMPLE = '"GET https://api.example.com/users/*"'


class RequestLine(NamedTuple):
    method: str
    origin: str
    path: str
    query: list[tuple[str, str]]


@lru_cache(maxsize=4096)
def parse_line(text: str) -> RequestLine | None:
    """With no method, any will do. So will any host, if the URL is only a path."""
    if not (found := _LINE.fullmatch(text.strip())):
        return None
    method, anything, scheme, authority, path, query = found.groups()
    origin = origin_of(scheme, authority) if scheme else "*"
    path = f"*{path or ''}" if anything else path or ("*" if authority.endswith("*") else "/")
    return RequestLine((method or "*").upper(), origin, unquote(path), parse_qsl(query or "", True))


@lru_cache(maxsize=4096)
def _parts_of(glob: str) -> list[str]:
    return glob.split("*")


def fits_glob(glob: str, text: str) -> bool:
    """Only `*` is special, since URLs are full of ? and [ ]."""
    first, *others = _parts_of(glob)
    if not others:
        return text == glob
    at, end = len(first), len(text) - len(others[-1])
    if not (at <= end and text.startswith(first) and text.endswith(others[-1])):
        return False
    for part in others[:-1]:
        if (at := text.find(part, at, end)) < 0:
            return False
        at += len(part)
    return True


def request_differences(pattern: RequestPattern, request: ApiRequest) -> Iterator[str]:
    """Each way in which the request does not fit, in words. None means that it fits."""
    if (line := parse_line(as_words(pattern.request))) is None:
        yield f"{quote(pattern.request)} is not a request, such as {EXAMPLE}"
        return
    for part, wanted, actual in (
        ("method", line.method, request.method),
        ("host", line.origin, request.origin),
        ("path", line.path, unquote(request.path)),
    ):
        if not fits_glob(wanted, actual):
            yield f"the {part} is {masked(actual)}, not {wanted}"
    if line.query or pattern.query:
        yield from _query_differences(pattern, line, request)
    for name, value in pattern.headers.items():
        if (sent := request.headers.get(name.lower())) is None:
            yield f"there is no header {name}"
        elif not fits_glob(as_words(value), sent):
            is_secret = is_credential_header(name.lower())
            yield f"the header {name} " + (
                "differs" if is_secret else f"is {quote(sent)}, not {quote(value)}"
            )
    if pattern.json is not UNSET:
        yield from _json_differences(pattern.json, request)
    if pattern.text is not UNSET and not _fits_text(pattern.text, request.text):
        yield f"the body is {quote(masked(request.text[:2000]), 200)}, which does not fit `text`"


def _query_differences(pattern: RequestPattern, line: RequestLine, request: ApiRequest) -> Iterator[str]:
    wanted, query = list(line.query), request.query
    for name, given in pattern.query.items():
        wanted += ((name, as_words(each)) for each in (given if isinstance(given, list) else [given]))
    for name, value in wanted:
        sent = [each for key, each in query if key == name]
        if not sent:
            yield f"the query has no {name}"
        elif not any(fits_glob(value, each) for each in sent):
            yield f"the query has {masked(f'{name}={sent[0]}')}, not {value}"


def _json_differences(wanted: object, request: ApiRequest) -> Iterator[str]:
    if (body := request.json) is UNSET:
        yield "the body is not JSON" if request.body else "there is no body"
        return
    for path, expected, actual in differences(wanted, projected(body, wanted)):
        shown = "is missing" if actual is UNSET else f"is {quote(actual)}"
        yield f"{json_path(path)} of the body {shown}" + (
            "" if expected is UNSET else f", not {quote(expected)}"
        )


def _fits_text(wanted: Text | TextMatch, text: str) -> bool:
    if not isinstance(wanted, TextMatch):
        return as_words(wanted) == text
    present, absent = (
        [] if given is UNSET else map(as_words, given if isinstance(given, list) else [given])
        for given in (wanted.contains, wanted.not_contains)
    )
    return (
        (wanted.equals is UNSET or as_words(wanted.equals) == text)
        and (wanted.matches is UNSET or bool(search(wanted.matches, text)))
        and all(each in text for each in present)
        and not any(each in text for each in absent)
    )


def fits_request(pattern: RequestPattern, request: ApiRequest) -> bool:
    return next(request_differences(pattern, request), None) is None


def nearest(candidates: Sequence[tuple[str, list[str]]], to: str) -> tuple[str, list[str]]:
    """Of names with their differences, the one with the fewest, and then the one most like `to`."""
    from difflib import SequenceMatcher

    fewest = min(len(found) for _, found in candidates)
    closest = [each for each in candidates if len(each[1]) == fewest][:100]
    return max(closest, key=lambda each: SequenceMatcher(None, each[0][:300], to[:300]).ratio())
