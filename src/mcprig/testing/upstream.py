"""Stubs for the API behind a server, and the requests that it made, in the Python API."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec import UNSET

from mcprig.core.errors import UsageError
from mcprig.core.secrets import Redactor
from mcprig.core.text import printable
from mcprig.core.upstream import UpstreamEntry
from mcprig.core.upstream_evidence import AnswerSource, UpstreamRequest
from mcprig.specs.upstream_keys import given_upstream
from mcprig.testing.jsonable import as_json

__tracebackhide__ = True
UpstreamOption = Literal[True] | Sequence[Mapping[str, Any]] | Mapping[str, Any]
NOT_INTERCEPTED = "the server's requests are not intercepted. Give connect() or the marker upstream=True."


def upstream_entry(given: UpstreamOption, folder: Path) -> UpstreamEntry:
    return given_upstream([] if given is True else as_json(given), folder)


class Request:
    """One request that the server made to its API. Printing it shows no credential."""

    def __init__(self, record: UpstreamRequest, redactor: Redactor) -> None:
        self._record, self._redactor = record, redactor
        request = record.request
        self.method, self.url, self.path = request.method, request.url, request.path
        self.query: dict[str, str] = dict(request.query)
        self.headers = request.headers  # with lower-case names
        self.body = request.body
        self.status = record.answer.status if record.answer.is_whole else None  # that it was answered with
        self.tool = record.tool

    @classmethod
    def all_of(cls, records: Sequence[UpstreamRequest] | None, redactor: Redactor) -> list["Request"]:
        if records is None:
            raise UsageError(NOT_INTERCEPTED)
        return [cls(each, redactor) for each in list(records) if each.source is not AnswerSource.IGNORED]

    @property
    def text(self) -> str:
        return self._record.request.text

    @property
    def json(self) -> Any:
        """With no JSON in its body, the test fails."""
        if (value := self._record.request.json) is UNSET:
            raise AssertionError(f"{self!r} has no JSON")
        return value

    def __repr__(self) -> str:
        return printable(self._redactor.text(f"<Request {self._record.name} got {self._record.outcome}>"))
