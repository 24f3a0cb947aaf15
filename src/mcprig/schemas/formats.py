"""Sample strings for JSON Schema's formats. They name only hosts and addresses reserved for examples."""

from collections.abc import Callable

_DATES = ("2024-01-15", "2024-02-29", "1970-01-01", "1999-12-31", "2038-01-19", "1900-01-01")
_TIMES = ("12:00:00Z", "00:00:00Z", "23:59:59.999Z", "08:30:00+05:30")
_URLS = (
    "https://example.com/",
    "https://example.test/a/b?c=d&e=%20#f",
    "http://example.test:8080",
    "https://example.test/%E2%82%AC",
)
_EMAILS = ("user@example.com", "first.last+tag@mail.example.com", "A@EXAMPLE.COM")
_HOSTS = ("example.com", "a.b.example.test")
_BASE64 = ("ZXhhbXBsZQ==", "", "AA==", "//79")
SAMPLES: dict[str, tuple[str, ...]] = {
    "date": _DATES,
    "time": _TIMES,
    "date-time": tuple(f"{date}T{time}" for date, time in zip(_DATES, _TIMES * 2, strict=False)),
    "duration": ("PT1S", "P0D", "P1Y2M3DT4H5M6S", "P1W"),
    **dict.fromkeys(("email", "idn-email"), _EMAILS),
    **dict.fromkeys(("hostname", "idn-hostname"), _HOSTS),
    "ipv4": ("192.0.2.1", "198.51.100.0", "203.0.113.255"),
    "ipv6": ("2001:db8::1", "2001:0db8:0000:0000:0000:0000:0000:ffff"),
    **dict.fromkeys(("uri", "iri", "url"), _URLS),
    **dict.fromkeys(("uri-reference", "iri-reference"), (*_URLS, "a/b", "#c")),
    "uri-template": ("https://example.test/{id}",),
    "uuid": ("123e4567-e89b-42d3-a456-426614174000", "F47AC10B-58CC-4372-A567-0E02B2C3D479"),
    "json-pointer": ("/example", "", "/a/0/~0~1"),
    "relative-json-pointer": ("0", "1/a"),
    "regex": ("example", "^a.*$", "[0-9]+"),
    **dict.fromkeys(("byte", "base64"), _BASE64),
}


def sample(name: str, below: Callable[[int], int]) -> str | None:
    """Returns None for an unknown format. `below(n)` chooses a number from 0 to n - 1."""
    return SAMPLES[name][below(len(SAMPLES[name]))] if name in SAMPLES else None
