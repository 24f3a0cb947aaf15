"""The HTTP client reads what awkward servers write, and says what is wrong with the rest."""

import asyncio
import gzip
import zlib

import pytest

from mcprig.core.evidence import NoResponseReason
from tests.wire.raw_server import JSON, LAST_CHUNK, OK, STREAM, ask_once, chunk, whole

pytestmark = pytest.mark.asyncio

CHUNKED = OK + JSON + b"Transfer-Encoding: chunked\r\n\r\n"
GZIP, DEFLATE = b"Content-Encoding: gzip\r\n", b"Content-Encoding: deflate\r\n"
READABLE = {
    "chunked": lambda body: CHUNKED + chunk(body[:9]) + chunk(body[9:]) + LAST_CHUNK,
    "trailers": lambda body: CHUNKED + chunk(body) + b"0\r\nContent-Type: text/html\r\n\r\n",
    "space after a chunk's size": lambda body: CHUNKED + b"%x \r\n%b\r\n" % (len(body), body) + LAST_CHUNK,
    "ends at the close": lambda body: OK + JSON + b"\r\n" + body,
    "HTTP/1.0": lambda body: b"HTTP/1.0 200 OK\r\n" + JSON + b"\r\n" + body,
    "no reason": lambda body: whole(body).replace(b"200 X", b"200"),
    "bare LF": lambda body: whole(body).replace(b"\r\n", b"\n"),
    "1xx": lambda body: (
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nContent-Type: a\r\n\r\n" + whole(body)
    ),
    "empty header": lambda body: whole(body).replace(JSON, b"X-Empty:\r\n" + JSON),
    "odd header": lambda body: whole(body, b"X-Odd: \xff\x01\r\n"),
    "a second response": lambda body: whole(body) + whole(b"{}", status=500),
    "gzip": lambda body: whole(gzip.compress(body), GZIP),
    "gzip in two members": lambda body: whole(gzip.compress(body[:9]) + gzip.compress(body[9:]), GZIP),
    "deflate": lambda body: whole(zlib.compress(body), DEFLATE),
    "raw deflate": lambda body: whole(zlib.compress(body, wbits=-15), DEFLATE),
    "no such encoding": lambda body: whole(body, b"Content-Encoding: utf-8\r\n"),
}


@pytest.mark.parametrize("step", [1, 1000], ids=["byte by byte", "at once"])
@pytest.mark.parametrize("name", READABLE)
async def test_reads(name, step):
    async def script(request):
        response = READABLE[name](request.answer)
        for start in range(0, len(response), step):
            request.write(response[start : start + step])
            await asyncio.sleep(0)
        request.writer.close()

    exchange = await ask_once(script)
    assert (exchange.result, exchange.status, exchange.http.media_type) == ({}, 200, "application/json")


async def test_a_body_that_inflates_to_many_pieces_is_whole():
    exchange = await ask_once(lambda request: whole(gzip.compress(request.answer.rjust(1 << 19)), GZIP))
    assert len(exchange.response.raw) == 1 << 19


async def test_repeated_headers_are_joined():
    exchange = await ask_once(lambda request: whole(request.answer, b"Vary: a \r\nVARY: b\r\n"))
    assert exchange.http.headers["vary"] == "a, b"


UNREADABLE = {
    "nothing": (b"", "the server closed the connection"),
    "half a head": (OK + b"Content-", "the server closed the connection"),
    "short body": (whole(b"{}")[:-1], "cut off before its end"),
    "no last chunk": (CHUNKED + chunk(b"{"), "cut off before its end"),
    "cut stream": (STREAM + chunk(b"data: {"), "in the middle of an event"),
    "another protocol": (b"SSH-2.0-OpenSSH\r\n", "not valid HTTP: Expected HTTP/"),
    "upgrade": (b"HTTP/1.1 101 X\r\nConnection: upgrade\r\nUpgrade: a\r\n\r\n", "another protocol"),
    "bad chunk": (CHUNKED + b"zz\r\n", "not valid HTTP"),
    "endless header": (OK + b"X: " + b"a" * (2 << 20), "headers are too long"),
    "endless headers": (OK + b"X: a\r\n" * 50_000, "headers are too long"),
    "endless 1xx": (b"HTTP/1.1 102 Processing\r\n\r\n" * 50_000, "headers are too long"),
    "bad gzip": (whole(b"{}", GZIP), "not valid gzip"),
    "brotli": (whole(b"{}", b"Content-Encoding: br\r\n"), "encoded as br"),
}


@pytest.mark.parametrize("name", UNREADABLE)
async def test_says_what_is_wrong_with(name):
    response, words = UNREADABLE[name]

    def script(request):
        request.write(response)
        request.writer.close()

    exchange = await ask_once(script)
    assert exchange.failure is NoResponseReason.CUT
    assert words in exchange.detail


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("media_type", [b"application/json", b"text/event-stream"])
async def test_the_size_limit_holds_for_what_is_inflated(compress, media_type):
    body = b"data: " + b"a" * (2 << 20)
    response = whole(gzip.compress(body), GZIP) if compress else whole(body)
    exchange = await ask_once(lambda _: response.replace(b"application/json", media_type))
    assert exchange.failure is NoResponseReason.LIMIT


async def test_only_the_start_of_an_endless_error_page_is_read():
    exchange = await ask_once(lambda _: b"HTTP/1.1 502 X\r\nContent-Type: text/html\r\n\r\n" + b"a" * 99_999)
    assert (exchange.failure, exchange.status) == (NoResponseReason.HTTP_STATUS, 502)
