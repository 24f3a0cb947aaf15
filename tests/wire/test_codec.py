import json
from itertools import pairwise

import pytest
from hypothesis import given, strategies as st

from mcprig.core.evidence import FrameFlaw
from mcprig.wire.codec import EventStream, LineSplitter, TooLarge, decode
from mcprig.wire.headers import header_value

STREAM = (
    b"\xef\xbb\xbfdata: one\r\n\r\n: a comment\nid: 7\nretry: 250\ndata: \n\n"
    b"event: endpoint\rdata:two\rdata:  lines\r\rdata: cut"
)


def pieces(data, cuts):
    return [data[start:end] for start, end in pairwise([0, *sorted(cuts), len(data)])]


@pytest.mark.parametrize(
    ("raw", "value", "flaw"),
    [
        (b'{"a": 1}\r', {"a": 1}, None),
        (b'"half \\ud83d"', "half \ufffd", None),
        (b'"caf\xe9"', "caf\ufffd", FrameFlaw.NOT_UTF8),
        (b"\xff", None, FrameFlaw.NOT_UTF8),
        (b'{"a": NaN}', None, FrameFlaw.NOT_JSON),
        (b"{} {}", None, FrameFlaw.NOT_JSON),
        (b" \r", None, FrameFlaw.BLANK),
        (b"[[[1]]]", [[[1]]], None),
        (b"[[[[]]]]", None, FrameFlaw.TOO_DEEP),
        (b"[" * 100_000, None, FrameFlaw.TOO_DEEP),
    ],
    ids=lambda value: str(value)[:20],
)
def test_decode(raw, value, flaw):
    assert decode(raw, max_depth=3) == (value, flaw)


@given(st.binary() | st.text('[]{}",:\\u0d8e9-1.').map(str.encode))
def test_decode_agrees_with_the_standard_library_and_never_raises(raw):
    value, flaw = decode(raw, max_depth=200)
    if flaw is None:
        assert type(json.loads(raw)) is type(value)


@given(st.binary(max_size=40).map(lambda data: data.replace(b"\0", b"\n")), st.lists(st.integers(0, 40)))
def test_lines_do_not_depend_on_how_the_bytes_arrive(data, cuts):
    lines = LineSplitter(100)
    assert [*(line for piece in pieces(data, cuts) for line in lines.feed(piece)), lines.rest] == data.split(
        b"\n"
    )


@given(st.lists(st.integers(0, len(STREAM))))
def test_events_do_not_depend_on_how_the_bytes_arrive(cuts):
    stream = EventStream(100)
    events = [event for piece in pieces(STREAM, cuts) for event in stream.feed(piece)]
    assert events == [("message", b"one"), ("endpoint", b"two\n lines")]
    assert stream.last_id == "7"
    assert stream.retry == 0.25
    assert stream.unfinished == b"cut"


def test_the_size_limit_is_exact():
    assert list(LineSplitter(4).feed(b"1234\n")) == [b"1234"]
    assert list(EventStream(4).feed(b"data: 1234\n\n")) == [("message", b"1234")]
    for reader, data in (
        (LineSplitter(4), b"12345"),
        (LineSplitter(4), b"12345\n"),
        (EventStream(4), b"data: 12\ndata: 34\n"),
    ):
        with pytest.raises(TooLarge):
            list(reader.feed(data))


@pytest.mark.parametrize(
    ("value", "header"),
    [
        ("a b", "a b"),
        (42.0, "42"),
        (False, "false"),
        (" a", "=?base64?IGE=?="),
        ("a\r\n", "=?base64?YQ0K?="),
        ("é", "=?base64?w6k=?="),
    ],
)
def test_header_values(value, header):
    assert header_value(value) == header
