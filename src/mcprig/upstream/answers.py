"""The answers that mcprig makes itself: failures, refusals and the replies of stubs."""

import mimetypes
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import UNSET, structs

from mcprig.core.http_messages import ApiAnswer, ApiRequest, Fault
from mcprig.core.jsonvalue import as_words
from mcprig.core.request_patterns import fits_request, request_differences
from mcprig.core.upstream import Stub, StubReply

JSON = {"content-type": "application/json"}
_HTML = {"content-type": "text/html; charset=utf-8"}
_CUT_BODY = b'{"data": [{"id": 1, "name": "first"}, {"id": 2, "name": "second"}]}'


def refusal(status: int, message: str, fault: Fault | None = None, **headers: str) -> ApiAnswer:
    body = msgspec.json.encode({"error": {"code": status, "message": message}, "message": message})
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return ApiAnswer(status, fault, headers=JSON | named, body=body)


def _page(status: int, title: str, fault: Fault) -> ApiAnswer:
    body = f"<!DOCTYPE html><html><head><title>{title}</title></head><body><h1>{title}</h1></body></html>"
    return ApiAnswer(status, fault, headers=_HTML, body=body.encode())


UNAVAILABLE = refusal(503, "Service Unavailable", retry_after="0", x_should_retry="false")
END_OF_RETRIES = refusal(400, "Service Unavailable. Do not try again")
FORBIDDEN = refusal(403, "Forbidden")
FAULT_ANSWERS = {
    Fault.UNAUTHORIZED: refusal(401, "Unauthorized", Fault.UNAUTHORIZED),
    Fault.RATE_LIMITED: refusal(429, "Too Many Requests", Fault.RATE_LIMITED, retry_after="0"),
    Fault.SERVER_ERROR: _page(500, "500 Internal Server Error", Fault.SERVER_ERROR),
    Fault.RESET: ApiAnswer(fault=Fault.RESET),
    Fault.TRUNCATED: ApiAnswer(fault=Fault.TRUNCATED, headers=JSON, body=_CUT_BODY),
    Fault.CERTIFICATE: structs.replace(FORBIDDEN, fault=Fault.CERTIFICATE),  # if it is accepted
    Fault.NOT_JSON: _page(200, "Down for maintenance", Fault.NOT_JSON),
    Fault.EMPTY: ApiAnswer(fault=Fault.EMPTY, headers=JSON, body=b"{}"),
    Fault.HANG: ApiAnswer(fault=Fault.HANG),
}


class StubAnswers:
    """The first stub that fits answers. Its replies come in turn, and the last one stays."""

    def __init__(self) -> None:
        self.stubs: Sequence[Stub] = ()
        self._times_used: Counter[int] = Counter()  # counted from the end, since new stubs go in front

    def answer(self, request: ApiRequest) -> ApiAnswer | None:
        for index, stub in enumerate(self.stubs):
            if fits_request(stub, request):
                key, replies = len(self.stubs) - index, stub.replies
                self._times_used[key] += 1
                return _answer_of(replies[min(self._times_used[key], len(replies)) - 1])
        return None

    def misses(self, request: ApiRequest) -> list[tuple[str, list[str]]]:
        return [(as_words(stub.request), list(request_differences(stub, request))) for stub in self.stubs]


def _answer_of(reply: StubReply) -> ApiAnswer:
    fault = None if reply.fault is UNSET else Fault(reply.fault)
    if reply.file is not UNSET:
        body = Path(reply.file).read_bytes()
        headers = {"content-type": mimetypes.guess_type(reply.file)[0] or "application/octet-stream"}
    elif reply.text is not UNSET:
        body, headers = as_words(reply.text).encode(), {"content-type": "text/plain; charset=utf-8"}
    elif reply.json is not UNSET:
        body, headers = msgspec.json.encode(reply.json), JSON
    else:
        body, headers = (_CUT_BODY, JSON) if fault is Fault.TRUNCATED else (b"", {})
    given = {name.lower(): as_words(value) for name, value in reply.headers.items()}
    return ApiAnswer(reply.status, fault, reply.delay, headers=headers | given, body=body)
