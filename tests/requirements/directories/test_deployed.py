"""A server at an HTTPS address that is not loopback. A proxy of the test's own leads that name to it."""

import select
import socket
import ssl
import threading
from contextlib import contextmanager
from hashlib import sha256
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import pytest
import trustme

from tests.requirements.directories.support import ready_server
from tests.requirements.directories.test_access import TOKEN, behind_a_login
from tests.requirements.directories.test_apps import add_app
from tests.servers.over_http import serving
from tests.support import mcprig

HOST = "mcp.acme.test"
URL = f"https://{HOST}/mcp"


class Tunnel(StreamRequestHandler):
    def handle(self):
        is_ours = self.rfile.readline().startswith(f"CONNECT {HOST}:443 ".encode())
        while self.rfile.readline().strip():
            pass
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n" if is_ours else b"HTTP/1.1 502 Bad Gateway\r\n\r\n")
        with socket.create_connection(("127.0.0.1", self.server.port_behind)) as behind:
            others = {self.request: behind, behind: self.request}
            while is_ours and (data := (source := select.select(others, [], [])[0][0]).recv(1 << 16)):
                others[source].sendall(data)


class Proxy(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def handle_error(self, request, client_address):
        pass  # clients hang up on streams


@contextmanager
def deployed(server):
    """Yields the proxy's URL."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(HOST).configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    with serving(server, tls=context) as url, Proxy(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.port_behind = urlsplit(url).port
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_address[1]}"
        finally:
            proxy.shutdown()


def checklist(server, *flags, url=URL):
    with deployed(server) as proxy:
        env = {"SSL_CERT_FILE": "ca.pem", "TOKEN": TOKEN}
        run = mcprig("ready", "--for", "claude", "--json", "--proxy", proxy, *flags, url, env=env)
    return run.code, {each["rule"]: each for each in run.json["checklists"][0]["items"]}


def redirecting(status, location):
    server = ready_server()
    server.on_http = lambda http: http.reply(status, Location=location) if http.path == "/mcp" else None
    return server


def test_the_domain_must_be_the_hash_of_this_very_url():
    server = ready_server()
    right, wrong = (
        sha256(each.encode()).hexdigest()[:32] + ".claudemcpcontent.com" for each in (URL, URL + "/")
    )
    add_app(server, "right", ui={"domain": right})
    add_app(server, "wrong", ui={"domain": wrong})
    code, items = checklist(server)

    assert (code, items["claude-public-https"]["status"]) == (1, "met")
    assert items["claude-app-domain"]["reason"] == (
        f'ui://wrong: its ui.domain is "{wrong}", and for this URL it must be {right}'
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("status", "location", "expected"),
    [
        (307, "/mcp/", (0, "met")),
        (307, f"http://{HOST}/mcp/", (1, "not_met")),
        (301, f"http://{HOST}/mcp/", (1, "not_met")),
        (308, "/mcp", (1, "not_met")),
    ],
)
def test_a_redirect(status, location, expected):
    code, items = checklist(redirecting(status, location))

    assert (code, items["claude-public-https"]["status"]) == expected


@pytest.mark.slow
def test_a_login_whose_metadata_names_plain_http_is_not_met():
    server = behind_a_login({}, challenge=f"https://{HOST}/.well-known/oauth-protected-resource/mcp")
    code, items = checklist(server, "--bearer-env", "TOKEN")

    assert (code, items["claude-oauth-resource"]["status"]) == (1, "not_met")
    assert items["claude-oauth-server"]["status"] == "not_met"
