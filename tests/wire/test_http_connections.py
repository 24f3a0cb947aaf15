"""How the HTTP client keeps, reuses and closes its connections."""

import asyncio
import errno
import gc
import os
import socket
import sys
import tracemalloc

import pytest

from mcprig.core.evidence import NoResponseReason
from mcprig.core.intents import Intent
from mcprig.wire.headers import SESSION
from mcprig.wire.http import dialing
from mcprig.wire.http.failures import OWN_SHORTAGE
from mcprig.wire.transport import HttpOptions
from tests.wire.raw_server import LAST_CHUNK, STREAM, ask, chunk, peer_of, raw_server, whole

pytestmark = pytest.mark.asyncio


@pytest.mark.parametrize(
    ("extra", "status", "connections"),
    [
        (b"", 200, 1),
        (b"Keep-Alive: timeout=5\r\n", 200, 1),
        (b"Keep-Alive: timeout=0\r\n", 200, 3),
        (b"Connection: close\r\n", 200, 3),
        (b"", 500, 3),
    ],
)
async def test_a_connection_is_reused_if_the_server_keeps_it(extra, status, connections):
    script = lambda request: whole(request.answer, extra, status)  # noqa: E731
    async with raw_server(script) as server, peer_of(server.url) as peer:
        assert [(await ask(peer)).result for _ in range(3)] == [{}] * 3
        assert len(server.writers) == connections


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it depends on when the reset arrives")
async def test_a_call_that_crosses_the_servers_close_is_sent_again():
    async with raw_server() as server, peer_of(server.url) as peer:
        await ask(peer)
        server.writers[0].transport.pause_reading()
        server.writers[0].get_extra_info("socket").shutdown(socket.SHUT_RDWR)  # the client has yet to notice
        assert (await ask(peer)).result == {}
        assert (len(server.writers), len(server.requests)) == (2, 2)


@pytest.mark.parametrize(
    ("method", "how", "is_repeated"),
    [
        ("tools/call", "close", False),
        ("tools/call", "reset", False),
        ("ping", "close", False),
        ("ping", "reset", True),
    ],
)
async def test_a_call_that_the_server_may_have_run_is_not_sent_again(method, how, is_repeated):
    def script(request):
        if len(server.requests) != 2:
            return whole(request.answer)
        return request.reset() if how == "reset" else request.writer.close()

    async with raw_server(script) as server, peer_of(server.url) as peer:
        await ask(peer)
        exchange = await ask(peer, method)
        assert exchange.failure is (None if is_repeated else NoResponseReason.CUT)
        assert len(server.requests) == 2 + is_repeated


async def test_a_server_that_drops_its_first_connection_gets_a_new_one_for_each_request():
    async with raw_server() as server, peer_of(server.url) as peer:
        await ask(peer)
        server.writers[0].write_eof()
        await server.ended.get()
        assert [(await ask(peer)).result for _ in range(2)] == [{}, {}]
        assert len(server.writers) == 3


async def test_what_comes_unasked_is_not_taken_for_the_next_response():
    async with raw_server() as server, peer_of(server.url) as peer:
        await ask(peer)
        server.writers[0].write(whole(b"", status=408))
        await server.ended.get()
        assert (await ask(peer)).status == 200


async def test_a_refusal_that_comes_before_the_request_is_its_response():
    listener = await asyncio.start_server(
        lambda _, writer: writer.write(whole(b"", status=503)), "127.0.0.1", 0
    )
    async with listener, peer_of(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/") as peer:
        assert (await ask(peer)).status == 503


async def test_a_stream_that_ends_just_after_its_response_gives_its_connection_back(monkeypatch):
    monkeypatch.setattr("mcprig.wire.http.pool._END_WAIT", 10)
    async with raw_server(lambda request: STREAM + request.event) as server, peer_of(server.url) as peer:
        await ask(peer)
        second = peer.start("ping")
        server.writers[0].write(LAST_CHUNK)
        assert (await peer.connection.wait(second)).result == {}
        assert len(server.writers) == 1


async def test_streams_that_never_end_hold_few_connections():
    async with raw_server(lambda request: STREAM + request.event) as server, peer_of(server.url) as peer:
        for _ in range(20):
            assert (await ask(peer)).result == {}
        assert len(peer.connection.transport.deliveries) <= 4


@pytest.mark.parametrize("verb", ["POST", "GET"])
async def test_hanging_up_closes_the_connection(verb):
    heard = asyncio.Event()
    start = STREAM + chunk(b'id: 7\ndata: {"jsonrpc": "2.0", "method": "notifications/message"}\n\n')
    async with raw_server(lambda _: start) as server, peer_of(server.url) as peer:
        peer.listeners.append(lambda _: heard.set())
        if verb == "POST":
            pending = peer.start("tools/call")
        else:
            pending = peer.connection.send_bodiless(Intent.OPEN_STREAM, HttpOptions(verb="GET"))
        await heard.wait()
        peer.connection.hang_up(pending)
        await server.ended.get()
        assert (pending.last_event_id, len(server.requests)) == ("7", 1)


async def test_each_request_has_its_own_timeout():
    async with raw_server(lambda _: None) as server, peer_of(server.url) as peer:
        waits = [
            asyncio.create_task(peer.connection.wait(peer.start("ping"), each)) for each in (9, 0.1, 0.05)
        ]
        for exchange, timeout in zip(await asyncio.gather(*waits[1:]), (0.1, 0.05), strict=True):
            assert exchange.failure is NoResponseReason.TIMEOUT
            assert timeout <= exchange.duration < 9
        assert not waits[0].done()


def fail_to_connect(monkeypatch, number, times):
    errors, real = [OSError(number, os.strerror(number))] * times, dialing.start_connection

    async def start_connection(*arguments, **options):
        if errors:
            raise errors.pop()
        return await real(*arguments, **options)

    monkeypatch.setattr(dialing, "start_connection", start_connection)


@pytest.mark.parametrize("number", [errno.EMFILE, errno.ENFILE, errno.EADDRNOTAVAIL])
async def test_our_own_shortage_is_not_blamed_on_the_server(monkeypatch, number):
    fail_to_connect(monkeypatch, number, 1)
    async with raw_server() as server, peer_of(server.url) as peer:
        assert (await ask(peer)).detail.startswith(OWN_SHORTAGE)


@pytest.mark.parametrize("trouble", ["cancelled", "no descriptors"])
async def test_a_session_is_ended_in_spite_of(monkeypatch, trouble):
    async with raw_server() as server, peer_of(server.url) as peer:
        peer.connection.transport.default_headers[SESSION] = "s"
        fail_to_connect(monkeypatch, errno.EMFILE, 2 if trouble == "no descriptors" else 0)
        closing = asyncio.create_task(peer.close(0))
        await asyncio.sleep(0)
        if trouble == "cancelled":
            closing.cancel()
        await asyncio.wait([closing])
        assert [request.line for request in server.requests] == ["DELETE /mcp HTTP/1.1"]
        assert closing.cancelled() == (trouble == "cancelled")


@pytest.mark.parametrize("kind", ["json", "stream", "refusal"])
async def test_calls_leave_nothing_behind(monkeypatch, kind):
    monkeypatch.setattr("mcprig.wire.connection._MAX_ABANDONED", 5)

    def script(request):
        server.requests.clear()
        if kind == "stream":
            return STREAM + request.event + LAST_CHUNK
        return whole(request.answer) if kind == "json" else whole(b"", status=429)

    async def memory_after(calls):
        for number in calls:
            await ask(peer, params={"_meta": {"progressToken": number}})
            peer.connection.recorder.take()
        return tracemalloc.get_traced_memory()[0]

    async with raw_server(script) as server, peer_of(server.url) as peer:
        await ask(peer)
        gc.collect()
        gc.disable()
        tracemalloc.start()
        try:
            before = await memory_after(range(100))
            assert await memory_after(range(100, 500)) - before < 8000
        finally:
            tracemalloc.stop()
            gc.enable()
