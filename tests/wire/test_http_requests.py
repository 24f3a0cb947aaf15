"""Where the HTTP client sends a request, and with which headers."""

import asyncio
import socket
import ssl
import subprocess
import sys
from base64 import b64encode

import pytest
import trustme

from mcprig.core.evidence import NoResponseReason
from mcprig.core.intents import Intent
from mcprig.wire.transport import HttpOptions
from tests.wire.raw_server import ask, peer_of, raw_server, whole

pytestmark = pytest.mark.asyncio

BASIC = "Basic " + b64encode(b"ada:p@ss").decode()


class Renewing:
    current = "stale"

    async def token(self):
        return self.current

    async def renew(self, refusal, used):
        self.current = "fresh"
        return True


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    """A server's context, and the file of the authority behind it."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(path := tmp_path_factory.mktemp("tls") / "ca.pem")
    return context, str(path)


async def test_the_url_gives_the_path_the_host_and_credentials():
    async with raw_server() as server:
        async with peer_of(f"http://ada:p%40ss@localhost:{server.port}/é b?q=ü#part") as peer:
            assert (await ask(peer)).http.was_authorized
        (request,) = server.requests
        assert request.line == "POST /%C3%A9%20b?q=%C3%BC HTTP/1.1"
        assert request.headers["host"] == f"localhost:{server.port}"
        assert request.headers["authorization"] == BASIC


@pytest.mark.parametrize(
    ("origin", "host"), [("bücher.invalid", "xn--bcher-kva.invalid"), ("[::1]:81", "[::1]:81")]
)
async def test_a_proxy_is_sent_the_whole_url(origin, host):
    async with raw_server() as proxy:
        async with peer_of(f"http://{origin}/mcp", proxy=f"http://ada:p%40ss@127.0.0.1:{proxy.port}") as peer:
            await ask(peer)
        (request,) = proxy.requests
        assert (request.line, request.headers["host"]) == (f"POST http://{host}/mcp HTTP/1.1", host)
        assert request.headers["proxy-authorization"] == BASIC


@pytest.mark.parametrize("proxy_has_tls", [False, True])
async def test_https_goes_through_a_tunnel(tls, proxy_has_tls):
    async def copy(reader, writer):
        while data := await reader.read(1 << 16):
            writer.write(data)
        writer.close()

    async def tunnel(request):
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        request.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await asyncio.gather(copy(request.reader, writer), copy(reader, request.writer))

    async with (
        raw_server(tls=tls[0]) as server,
        raw_server(tunnel, (proxy_has_tls and tls[0]) or None) as proxy,
    ):
        async with peer_of(
            server.url, proxy=proxy.url.replace("//", "//ada:p%40ss@"), ca_file=tls[1]
        ) as peer:
            assert [(await ask(peer)).result for _ in range(2)] == [{}, {}]
        await proxy.ended.get()
        (request,) = proxy.requests
        assert request.line == f"CONNECT 127.0.0.1:{server.port} HTTP/1.1"
        assert request.headers["proxy-authorization"] == BASIC
        assert "proxy-authorization" not in server.requests[0].headers


async def test_a_proxy_that_refuses_is_named_without_its_password():
    async with raw_server(lambda _: whole(b"", status=407)) as proxy:
        address = f"127.0.0.1:{proxy.port}"
        async with peer_of("https://a.invalid/", proxy=f"http://ada:secret@{address}") as peer:
            detail = (await ask(peer)).detail
    assert detail == f"cannot reach a.invalid:443 through the proxy http://{address}: it answered HTTP 407"


async def test_an_unknown_authority_is_not_trusted(tls):
    async with raw_server(tls=tls[0]) as server, peer_of(server.url) as peer:
        exchange = await ask(peer)
    assert exchange.failure is NoResponseReason.UNREACHABLE
    assert f"the certificate of 127.0.0.1:{server.port} is not trusted" in exchange.detail


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_a_closed_port_is_unreachable(host):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"{host}:{unused.getsockname()[1]}"
        async with peer_of(f"http://{address}/") as peer:
            assert (await ask(peer)).detail == f"cannot connect to {address}: Connection refused"


@pytest.mark.parametrize("headers", [{"X": "a\r\nY: b"}, {"X": "a\nb"}, {"X: a\r\nY": "b"}])
@pytest.mark.parametrize("has_tls", [False, True])
async def test_a_header_cannot_add_a_line(tls, has_tls, headers, caplog):
    async with (
        raw_server(tls=tls[0] if has_tls else None) as server,
        peer_of(server.url, ca_file=tls[1]) as peer,
    ):
        assert "cannot go on" in (await ask(peer, http=HttpOptions(headers=headers))).detail
    assert not server.requests
    assert not caplog.records


async def test_https_to_a_server_without_tls_is_unreachable():
    listener = await asyncio.start_server(lambda _, writer: writer.write(whole(b"")), "127.0.0.1", 0)
    async with listener, peer_of(f"https://127.0.0.1:{listener.sockets[0].getsockname()[1]}/") as peer:
        exchange = await ask(peer)
    assert exchange.failure is NoResponseReason.UNREACHABLE
    assert "SSL" in exchange.detail


async def test_cookies_are_sent_back_until_they_are_changed_or_removed():
    cookies = [
        b"Set-Cookie: a=b/2=\r\nSet-Cookie: c=d; Path=/else\r\n",
        b"",
        b"Set-Cookie: a=; Max-Age=0\r\n",
        b"",
    ]
    async with raw_server(lambda request: whole(request.answer, cookies.pop(0))) as server:
        async with peer_of(server.url, headers={"cookie": "own=1"}) as peer:
            for _ in range(4):
                await ask(peer)
        sent = [request.headers["cookie"] for request in server.requests]
        assert sent == ["own=1", "own=1; a=b/2=", "own=1; a=b/2=", "own=1"]


@pytest.mark.parametrize(
    ("location", "status", "requests"),
    [(b"/new", 200, 2), (b"/mcp", 307, 6), (b"http://localhost:1/new", 307, 1), (b"http://[", 307, 1)],
)
async def test_redirects_are_followed_within_the_origin(location, status, requests):
    def script(request):
        moved = whole(b"", b"Location: %b\r\n" % location, 307)
        return whole(request.answer) if "/new" in request.line else moved

    async with raw_server(script) as server, peer_of(server.url) as peer:
        assert ((await ask(peer)).status, len(server.requests)) == (status, requests)


@pytest.mark.parametrize(
    ("options", "sent"),
    [
        (HttpOptions(), ["Bearer stale", "Bearer fresh"]),
        (HttpOptions(anonymous=True), [None]),
        (HttpOptions(headers={"authorization": None}), [None]),
        (HttpOptions(headers={"Authorization": "Bearer made-up"}), ["Bearer made-up"]),
    ],
)
async def test_only_the_users_own_token_is_renewed_and_only_once(options, sent):
    async with raw_server(lambda _: whole(b"no", status=401)) as server:
        async with peer_of(server.url.replace("//", "//ada:pass@"), Renewing()) as peer:
            assert (await ask(peer, http=options)).http.body.raw == b"no"
        assert [request.headers.get("authorization") for request in server.requests] == sent


async def test_another_origin_gets_no_header_of_the_user_or_the_session():
    async with raw_server() as server, raw_server() as other:
        async with peer_of(server.url, Renewing(), headers={"X-Key": "k"}) as peer:
            peer.connection.transport.default_headers["Mcp-Session-Id"] = "s"
            options = HttpOptions(verb="GET", url=other.url)
            await peer.connection.wait(peer.connection.send_bodiless(Intent.ANONYMOUS, options))
        assert set(other.requests[0].headers) == {"host", "user-agent", "accept", "accept-encoding"}


async def test_a_url_needs_no_aiohttp():
    async with raw_server(lambda _: whole(b"", status=404)) as server:
        argv = [sys.executable, "-X", "importtime", "-m", "mcprig", "check", server.url]
        run = await asyncio.to_thread(subprocess.run, argv, capture_output=True, text=True)
    assert server.requests
    assert " aiohttp\n" not in run.stderr
