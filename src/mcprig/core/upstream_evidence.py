"""What a server sent to its API, and what came of it."""

from collections.abc import Iterable
from enum import StrEnum, auto

import msgspec

from mcprig.core.http_messages import ApiAnswer, ApiMismatch, ApiRequest, Fault
from mcprig.core.http_secrets import masked, shown_body, shown_headers
from mcprig.core.record import EvidenceRecord, TraceLine, UntracedRecord
from mcprig.core.text import clip

UPSTREAM = "upstream"  # its mark in a trace
_MAX_LINES = 5


class AnswerSource(StrEnum):
    STUB = auto()
    CASSETTE = auto()
    OPENAPI = auto()
    FAULT = auto()  # a failure that mcprig chose
    NETWORK = auto()
    UNREACHABLE = auto()  # it was sent on, and the real API gave no answer
    NOTHING = auto()
    IGNORED = auto()


class OutboundRecord(EvidenceRecord):
    at: float
    tool: str | None = None  # whose call it belongs to
    is_of_a_call: bool = False  # and not of the start, a list or the background
    is_of_a_test: bool = False  # it belongs to a call that the user, or a model, chose

    @property
    def failure(self) -> str | None:
        """What the server met in place of a usable answer, in words."""
        return None

    @property
    def is_made_up(self) -> bool:
        """mcprig chose what came of it, and not the user or the API."""
        return True


class UpstreamRequest(OutboundRecord, kw_only=True):
    """Its headers, query and body are as they were sent. Whatever shows them masks the credentials."""

    request: ApiRequest
    answer: ApiAnswer
    source: AnswerSource
    remark: str = ""  # why nothing answered it
    mismatches: list[ApiMismatch] = []
    ends_retries: bool = False  # it was answered so that the server would stop backing off

    @property
    def name(self) -> str:
        return f"{self.request.method} {masked(self.request.url)}"

    @property
    def outcome(self) -> str:
        why = ", to end its retries" if self.ends_retries else _SOURCES.get(self.source, "")
        return self.answer.description + why

    @property
    def failure(self) -> str | None:
        has_failed = self.answer.is_failure or self.answer.fault
        return self.answer.description if has_failed and self.source is not AnswerSource.IGNORED else None

    @property
    def is_made_up(self) -> bool:
        return self.source in (AnswerSource.FAULT, AnswerSource.OPENAPI, AnswerSource.NOTHING)

    @property
    def is_unanswered(self) -> bool:
        return self.source in (AnswerSource.NOTHING, AnswerSource.UNREACHABLE)

    def trace_lines(self) -> Iterable[TraceLine]:
        request, answer = self.request, self.answer
        line = {"request": self.name, "got": self.outcome, "headers": shown_headers(request.headers)}
        bodies = {"body": request.body, "answer": answer.body if answer.is_whole else b""}
        line |= {key: shown_body(body) for key, body in bodies.items() if body}
        return [(self.at, UPSTREAM, msgspec.json.encode(line))]


_SOURCES = {
    AnswerSource.STUB: " from a stub",
    AnswerSource.CASSETTE: " from the cassette",
    AnswerSource.OPENAPI: " from the OpenAPI document",
    AnswerSource.UNREACHABLE: ", since the API could not be reached",
    AnswerSource.NOTHING: ", since nothing answers it",
    AnswerSource.IGNORED: ", since its host is ignored",
}


class CertificateRefused(OutboundRecord, kw_only=True):
    """The server rightly turned down the certificate that nothing vouches for."""

    address: str

    @property
    def failure(self) -> str:
        return Fault.CERTIFICATE.description

    def trace_lines(self) -> Iterable[TraceLine]:
        return [(self.at, UPSTREAM, f"{self.address} got {self.failure}, and left".encode())]


class NotIntercepted(OutboundRecord, kw_only=True):
    """A connection whose requests mcprig could not read."""

    address: str
    reason: str
    was_let_out: bool = False

    @property
    def description(self) -> str:
        return f"{self.address} ({self.reason}{', and was let out' * self.was_let_out})"

    def trace_lines(self) -> Iterable[TraceLine]:
        return [(self.at, UPSTREAM, f"not intercepted: {self.description}".encode())]


class FaultLeftOut(UntracedRecord):
    """A failure under which a tool was not tried."""

    tool: str
    fault: Fault
    reason: str


def is_injected_fault(record: EvidenceRecord) -> bool:
    if isinstance(record, UpstreamRequest):
        return record.source is AnswerSource.FAULT
    return isinstance(record, CertificateRefused)


def lacks_an_answer(record: OutboundRecord) -> bool:
    if isinstance(record, NotIntercepted):
        return not record.was_let_out
    return isinstance(record, UpstreamRequest) and record.is_unanswered


def describe_requests(records: Iterable[OutboundRecord]) -> str | None:
    """A line for each distinct request, with what it was answered."""
    times: dict[str, int] = {}
    for record in records:
        if isinstance(record, UpstreamRequest):
            line = f"{clip(record.name, 300)} got {record.outcome}"
        else:
            line = b"".join(text for _, _, text in record.trace_lines()).decode()
        times[line] = times.get(line, 0) + 1
    lines = [line + (f" ({number:,} times)" if number > 1 else "") for line, number in times.items()]
    rest = [f"and {len(lines) - _MAX_LINES:,} more"] if len(lines) > _MAX_LINES else []
    return "\n".join([*lines[:_MAX_LINES], *rest]) or None
