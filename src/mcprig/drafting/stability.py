"""What a test can expect after a few tries: only what came out the same, and will tomorrow too."""

import re
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import UNSET

from mcprig.core.credentials import ReadableValueName
from mcprig.core.jsonvalue import JsonObject, compact, is_number, objects_in, same
from mcprig.core.secrets import MASK
from mcprig.core.target import Command, Server
from mcprig.matchers import Observed

_LONGEST_TEXT = 500
_LONGEST_DATA = 2000
_LONGEST_LIST = 20
_SHORTEST_LINE = 8
# Tries a moment apart agree on these, and a run next week will not.
_TIMELY = re.compile(
    r"\b(?:19|20)\d\d[-/.]\d\d?[-/.]\d|\b\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d\b|\d:\d\d\b|\b1[6-9]\d{8}(?:\d{3})?\b"
    r"|\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b"
    r"|\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.? \d"
    r"|\d ?(?:ms|µs|s|secs?|seconds?|minutes?|hours?|days?)\b|\b[0-9a-f]{8}-[0-9a-f]{4}-"
)
_DATE = re.compile(r"\b((?:19|20)\d\d)-\d\d-\d\d(?:[T ]\d\d:\d\d(?::[\d.]+)?(?:Z|[-+]\d\d:\d\d)?)?")
_NUMBER = re.compile(
    r"\S*\d\S*|\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun|[AP]M)\w*"
)
_TIMELY_KEY = re.compile(
    r"(?:^|[^a-z])(?:time(?:stamp)?|date|datetime|day|weekday|hour|minute|month|year|dst"
    r"|now|at|age|uptime|duration|elapsed|latency|ms|seconds|pid)(?:$|[^a-z])"
)


class StableExpectations:
    def __init__(self, local: Sequence[str]) -> None:
        """`local` are texts that belong to this machine or this run, such as its folders."""
        self._local = (MASK, *local)

    @classmethod
    def for_server(cls, server: Server) -> "StableExpectations":
        target = server.target
        given = (
            [*target.argv[1:], *target.env.values(), target.cwd or ""] if isinstance(target, Command) else []
        )
        folders = (str(Path.cwd()), str(Path.home()), tempfile.gettempdir(), *given)
        readable = (value for value, name in server.secrets.items() if isinstance(name, ReadableValueName))
        return cls([*(each for each in folders if len(each) > 1 and Path(each).is_absolute()), *readable])

    def of_one(self, observed: Observed) -> JsonObject:
        """Which may be an error."""
        if observed.error or observed.is_tool_error:
            return {"error": {"kind": "protocol" if observed.error else "tool"}}
        return self.expectation([observed])

    def expectation(self, tries: Sequence[Observed]) -> JsonObject:
        expect: JsonObject = {}
        if tries[0].method == "prompts/get":
            roles = [
                [message.get("role") for message in objects_in((each.result or {}).get("messages"))]
                for each in tries
            ]
            expect |= {"messages": {"roles": roles[0]}} if _agree(roles) else {}
        elif (data := self._common([each.data for each in tries])) not in (UNSET, {}) and len(
            compact(data)
        ) <= _LONGEST_DATA:
            return {"data": data}
        elif all(isinstance(each.data, dict) and each.data and _is_data(each) for each in tries):
            keys = [
                key for key in tries[0].data if all(key in each.data for each in tries) and self._lasts(key)
            ]
            return {"schema": {"type": "object", "required": keys[:_LONGEST_LIST]}}
        texts = [each.text for each in tries]
        if (
            _agree(texts)
            and texts[0]
            and len(texts[0]) <= _LONGEST_TEXT
            and self._lasts(texts[0])
            and not _is_data(tries[0])
        ):
            return expect | {"text": texts[0]}
        lines = (
            part.strip()
            for line in texts[0].splitlines()[:_LONGEST_LIST]
            for part in ([line] if self._lasts(line) else sorted(_NUMBER.split(line), key=len, reverse=True))
        )
        steady = (
            line
            for line in lines
            if _SHORTEST_LINE <= len(line) <= 200
            and self._lasts(line)
            and all(line in text for text in texts)
        )
        if not _is_data(tries[0]) and (line := next(steady, None)):
            return expect | {"text": {"contains": line}}
        types = [[block.get("type") for block in each.blocks] for each in tries]
        return expect | (
            {"content": types[0]}
            if _agree(types) and 0 < len(types[0]) <= _LONGEST_LIST and all(types[0])
            else {}
        )

    def _common(self, values: list[Any]) -> Any:
        """The part that all of `values` share, or UNSET."""
        first = values[0]
        if all(isinstance(value, dict) for value in values):
            keys = (
                key
                for key in first
                if all(key in value for value in values)
                and self._lasts(key)
                and not _is_timely(key, first[key])
            )
            members = {key: self._common([value[key] for value in values]) for key in keys}
            return {key: member for key, member in members.items() if member is not UNSET}
        if all(
            isinstance(value, list) and len(value) == len(first)
            for value in values
            if isinstance(first, list)
        ) and isinstance(first, list):
            items = (
                [self._common(list(column)) for column in zip(*values, strict=True)]
                if len(first) <= _LONGEST_LIST
                else [UNSET]
            )
            return UNSET if UNSET in items else items
        if first is UNSET or not _agree(values):
            return UNSET
        is_text = isinstance(first, str) or is_number(first)
        return (
            UNSET if is_text and not (self._lasts(str(first)) and len(str(first)) <= _LONGEST_TEXT) else first
        )

    def _lasts(self, text: str) -> bool:
        return not _TIMELY.search(_DATE.sub(_unless_distant, text)) and not any(
            local in text for local in self._local
        )


def _is_data(observed: Observed) -> bool:
    """Not if it is only the Python SDKs' wrapping of the text."""
    return observed.data not in (UNSET, observed.result, {"result": observed.text})


def _unless_distant(date: re.Match[str]) -> str:
    return date[0] if _is_near(int(date[1])) else "then"


def _is_near(year: int) -> bool:
    return abs(year - time.gmtime().tm_year) <= 1


def _is_timely(key: str, value: Any) -> bool:
    if type(value) is int and ((key == "year" and not _is_near(value)) or (key == "age" and 5 < value < 120)):
        return False
    if isinstance(value, str) and (date := _DATE.fullmatch(value)):
        return _is_near(int(date[1]))
    return _TIMELY_KEY.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower()) is not None


def _agree(values: Sequence[Any]) -> bool:
    return all(same(value, values[0]) for value in values)
