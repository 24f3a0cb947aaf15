"""A request that a server sends to its API, and the answer that it gets."""

from enum import StrEnum
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import msgspec
from msgspec import UNSET, Struct

_DEFAULT_PORTS = {"http": 80, "https": 443}
FORM = "application/x-www-form-urlencoded"


class Fault(StrEnum):
    """The ways in which an API fails, in the order in which they are tried."""

    UNAUTHORIZED = "401"
    RATE_LIMITED = "429"
    SERVER_ERROR = "500"
    RESET = "reset"
    TRUNCATED = "truncated"
    CERTIFICATE = "certificate"
    HANG = "hang"
    NOT_JSON = "not-json"  # a server may cache these two, so they come last
    EMPTY = "empty"

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self]


_DESCRIPTIONS = {
    Fault.UNAUTHORIZED: "a 401",
    Fault.RATE_LIMITED: "a 429",
    Fault.SERVER_ERROR: "a 500 in HTML",
    Fault.RESET: "a reset",
    Fault.TRUNCATED: "a cut body",
    Fault.CERTIFICATE: "a certificate that nothing vouches for",
    Fault.NOT_JSON: "a 200 that is not JSON",
    Fault.EMPTY: "an empty 200 {}",
    Fault.HANG: "a hang",
}


class _HttpMessage(Struct, kw_only=True):
    headers: dict[str, str] = {}  # lower-case names
    body: bytes = b""

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    @property
    def json(self) -> Any:
        """The body as JSON, whatever its media type says, or UNSET."""
        try:
            return msgspec.json.decode(self.body)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return UNSET


class ApiRequest(_HttpMessage):
    method: str
    url: str  # whole and percent-encoded as it was sent, with a lower-case host and no default port

    @property
    def url_without_query(self) -> str:
        return self.url.partition("?")[0]

    @property
    def origin(self) -> str:
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc}"

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        parts = urlsplit(self.url)
        return parts.port or _DEFAULT_PORTS[parts.scheme]

    @property
    def path(self) -> str:
        return urlsplit(self.url).path

    @property
    def query(self) -> list[tuple[str, str]]:
        return parse_qsl(urlsplit(self.url).query, keep_blank_values=True)

    @property
    def form(self) -> list[tuple[str, str]] | None:
        is_form = self.media_type == FORM and self.json is UNSET  # curl calls every body a form
        return parse_qsl(self.text, keep_blank_values=True) if is_form else None


class ApiAnswer(_HttpMessage):
    status: int = 200
    fault: Fault | None = None
    delay: float = 0.0

    @property
    def is_whole(self) -> bool:
        return self.fault not in (Fault.RESET, Fault.TRUNCATED, Fault.HANG, Fault.CERTIFICATE)

    @property
    def is_failure(self) -> bool:
        return self.status >= 400 or not self.is_whole

    @property
    def description(self) -> str:
        return self.fault.description if self.fault else f"a {self.status}"


class ApiMismatch(Struct, frozen=True):
    """One way in which a request departs from an OpenAPI document."""

    kind: str  # path, method, parameter or body
    message: str
    operation: str = ""  # such as "GET /users/{id}"
    value: Any = UNSET  # the value that is wrong, if there is one. It may be a tool's argument


def origin_of(scheme: str, authority: str) -> str:
    scheme = scheme.lower()
    return f"{scheme}://{authority.lower().removesuffix(f':{_DEFAULT_PORTS.get(scheme)}')}"
