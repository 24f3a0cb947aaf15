"""Derives a test's expectations from a few calls, keeping only what was equal and will not change later."""

import os
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, get_args
from urllib.parse import quote

from msgspec import UNSET

from mcprig.core.credentials import ReadableValueName
from mcprig.core.jsonvalue import JsonObject, compact, is_number, json_path, objects_in, same
from mcprig.core.secrets import MASK
from mcprig.core.steps import BlockType, Role
from mcprig.core.target import Command, Server
from mcprig.matchers import Observed

ValuePath = tuple[str | int, ...]

_MAX_VALUES = 40
_ITEMS_OF_A_LONG_LIST = 3
_MAX_TEXT_LENGTH = 500
_MAX_DATA_LENGTH = 2000
_MAX_LIST_LENGTH = 20
_MIN_LINE_LENGTH = 8
# Time-dependent text: calls made a moment apart agree on it, but a run next week will not.
_TIME_DEPENDENT = re.compile(
    r"\b(?:19|20)\d\d[-/.]\d\d?[-/.]\d|\b\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d\b|\d:\d\d\b|\b1[6-9]\d{8}(?:\d{3})?\b"
    r"|\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b"
    r"|\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.? \d"
    r"|\d ?(?:ms|µs|s|secs?|seconds?|minutes?|hours?|days?)\b|\b[0-9a-f]{8}-[0-9a-f]{4}-"
    r"|(?<!\d)20\d\d(?:(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:\d{4}|\d{6})?(?!\d)|-W\d\d|[年년])"
)
_DATE = re.compile(r"\b((?:19|20)\d\d)-\d\d-\d\d(?:[T ]\d\d:\d\d(?::[\d.]+)?(?:Z|[-+]\d\d:\d\d)?)?")
_NUMBER = re.compile(
    r"\S*\d\S*|\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun|[AP]M)\w*"
)
_TIME_DEPENDENT_KEY = re.compile(
    r"(?:^|[^a-z])(?:time(?:stamp)?|date|datetime|day|weekday|hour|minute|month|year|dst"
    r"|now|at|age|uptime|duration|elapsed|latency|ms|seconds|pid)(?:$|[^a-z])"
)
_CURSOR_KEY = re.compile(r"(?i)(?:cursor|(?:page|next|continuation)_?token|session_?id)$")
_MIN_CURSOR_LENGTH = 6  # a shorter one is an offset or a page's number


class StableExpectations:
    def __init__(self, local: Sequence[str]) -> None:
        """`local` holds texts that are specific to this machine or this run, such as its folders."""
        self._local = (MASK, "\r\n", *local)  # on another system, its lines may end otherwise

    @classmethod
    def for_server(cls, server: Server) -> "StableExpectations":
        target = server.target
        given = (
            [*target.argv[1:], *target.env.values(), target.cwd or ""] if isinstance(target, Command) else []
        )
        folders = (str(Path.cwd()), str(Path.home()), tempfile.gettempdir(), *given)
        readable = (value for value, name in server.secrets.items() if isinstance(name, ReadableValueName))
        own = (each for each in folders if len(each) > 1 and Path(each).is_absolute())
        return cls([*(spelling for folder in own for spelling in _spellings_of(folder)), *readable])

    def for_result(self, observed: Observed) -> JsonObject:
        """Returns the expectation for a single result, which may be an error."""
        if observed.error or observed.is_tool_error:
            return {"error": {"kind": "protocol" if observed.error else "tool"}}
        return self.expectation([observed])

    def expectation(self, results: Sequence[Observed]) -> JsonObject:
        expect = self._expectation_of_the_whole(results)
        if len(results) > 1 and _has_data(results[0]):  # large data gives at least its first values
            paths = {
                json_path(path): value
                for path, value in self.values_in([each.data for each in results])
                if not (_has_path(expect.get("data"), path) or any("$" in str(part) for part in path))
            }
            expect |= {"paths": paths} if paths else {}
        return expect

    def values_in(self, values: list[Any]) -> list[tuple[ValuePath, Any]]:
        """The first plain values that all of `values` have in the same place, and that will not change."""
        return list(islice(self._values_under((), values), _MAX_VALUES))

    def _values_under(self, path: ValuePath, values: list[Any]) -> Iterator[tuple[ValuePath, Any]]:
        first = values[0]
        if all(isinstance(value, dict) for value in values):
            # Plain members come first, so that a long list does not crowd them out.
            for key in sorted(self._stable_keys(values), key=lambda key: isinstance(first[key], dict | list)):
                yield from self._values_under((*path, key), [value[key] for value in values])
        elif all(isinstance(value, list) for value in values) and _all_equal(list(map(len, values))):
            if path and not first:
                yield path, []
            for index in range(len(first) if len(first) <= _MAX_LIST_LENGTH else _ITEMS_OF_A_LONG_LIST):
                yield from self._values_under((*path, index), [value[index] for value in values])
        elif path and not isinstance(first, dict | list) and self._common(values) is not UNSET:
            yield path, first

    def is_stable_data(self, values: list[Any]) -> bool:
        return (common := self._common(values)) is not UNSET and same(common, values[0])

    def is_stable_text(self, texts: list[str]) -> bool:
        return 0 < len(texts[0]) <= _MAX_TEXT_LENGTH and _all_equal(texts) and self._is_stable(texts[0])

    def _expectation_of_the_whole(self, results: Sequence[Observed]) -> JsonObject:
        expect: JsonObject = {}
        is_prompt = results[0].method == "prompts/get"
        data = UNSET if is_prompt else self._common([each.data for each in results])
        if is_prompt:
            roles = [
                [message.get("role") for message in objects_in((each.result or {}).get("messages"))]
                for each in results
            ]
            if _all_equal(roles) and all(role in get_args(Role) for role in roles[0]):
                expect["messages"] = {"roles": roles[0]}
        elif data not in (UNSET, {}) and len(compact(data)) <= _MAX_DATA_LENGTH:
            return {"data": data}
        elif all(isinstance(each.data, dict) and each.data and _has_data(each) for each in results):
            keys = [
                key
                for key in results[0].data
                if all(key in each.data for each in results) and self._is_stable(key)
            ]
            return {"schema": {"type": "object", "required": keys[:_MAX_LIST_LENGTH]}}
        texts = [each.text for each in results]
        if not _has_data(results[0]):
            if self.is_stable_text(texts):
                return expect | {"text": texts[0]}
            if line := self.stable_line(texts):
                return expect | {"text": {"contains": line}}
        types = [[block.get("type") for block in each.blocks] for each in results]
        if (
            _all_equal(types)
            and 0 < len(types[0]) <= _MAX_LIST_LENGTH
            and all(each in get_args(BlockType) for each in types[0])
        ):
            expect["content"] = types[0]
        return expect

    def stable_line(self, texts: list[str]) -> str | None:
        lines = (
            part.strip()
            for line in texts[0].splitlines()[:_MAX_LIST_LENGTH]
            for part in (
                [line] if self._is_stable(line) else sorted(_NUMBER.split(line), key=len, reverse=True)
            )
        )
        stable_lines = (
            line
            for line in lines
            if _MIN_LINE_LENGTH <= len(line) <= 200
            and self._is_stable(line)
            and all(line in text for text in texts)
        )
        return next(stable_lines, None)

    def _stable_keys(self, values: list[JsonObject]) -> list[str]:
        return [
            key
            for key, member in values[0].items()
            if all(key in value for value in values)
            and self._is_stable(key)
            and not (_is_time_dependent(key, member) or is_cursor(key, member))
        ]

    def _common(self, values: list[Any]) -> Any:
        """Returns the stable part that all of `values` share, or UNSET."""
        first = values[0]
        if all(isinstance(value, dict) for value in values):
            keys = self._stable_keys(values)
            members = {key: self._common([value[key] for value in values]) for key in keys}
            return {key: member for key, member in members.items() if member is not UNSET}
        if isinstance(first, list) and all(
            isinstance(value, list) and len(value) == len(first) for value in values
        ):
            if len(first) > _MAX_LIST_LENGTH:
                return UNSET
            items = [self._common(list(column)) for column in zip(*values, strict=True)]
            return UNSET if UNSET in items else items
        if first is UNSET or not _all_equal(values):
            return UNSET
        is_text = isinstance(first, str) or is_number(first)
        if is_text and not (self._is_stable(str(first)) and len(str(first)) <= _MAX_TEXT_LENGTH):
            return UNSET
        return first

    def _is_stable(self, text: str) -> bool:
        has_time = _TIME_DEPENDENT.search(_DATE.sub(_mask_distant_date, text))
        return not has_time and not any(local in text for local in self._local)


def _spellings_of(folder: str) -> set[str]:
    """With links followed, with slashes, and as in JSON or a file: URL, whose drive may be in either case."""
    paths = {folder, os.path.realpath(folder)}
    tails = {os.path.splitdrive(path)[1] for path in paths}
    tails |= {tail.replace(os.sep, "/") for tail in tails}
    return {
        each
        for tail in tails
        if len(tail) > 1
        for each in (tail, tail.replace("\\", "\\\\"), quote(os.fsencode(tail)))
    }


def is_cursor(key: str, value: Any) -> bool:
    """Whether it is a value that a server gives out for a while, and may not take in another run."""
    return isinstance(value, str) and len(value) >= _MIN_CURSOR_LENGTH and bool(_CURSOR_KEY.search(key))


def _has_data(observed: Observed) -> bool:
    """Whether a result has structured data. The Python SDKs' wrapper around the text does not count."""
    return observed.data not in (UNSET, observed.result, {"result": observed.text})


def _has_path(data: Any, path: ValuePath) -> bool:
    try:
        for part in path:
            data = data[part]
    except (LookupError, TypeError):
        return False
    return True


def _mask_distant_date(date: re.Match[str]) -> str:
    return date[0] if _is_near_now(int(date[1])) else "then"


def _is_near_now(year: int) -> bool:
    return abs(year - time.gmtime().tm_year) <= 1


def _is_time_dependent(key: str, value: Any) -> bool:
    if type(value) is int and (
        (key == "year" and not _is_near_now(value)) or (key == "age" and 5 < value < 120)
    ):
        return False
    if isinstance(value, str) and (date := _DATE.fullmatch(value)):
        return _is_near_now(int(date[1]))
    return _TIME_DEPENDENT_KEY.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower()) is not None


def _all_equal(values: Sequence[Any]) -> bool:
    return all(same(value, values[0]) for value in values)
