"""Serves a test server on loopback: Streamable HTTP at /mcp, and HTTP+SSE at /sse."""

import base64
import json
import queue
import threading
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer

from tests.servers.sound import LEGACY, MODERN, PREFIX, Session

STATUS_OF = {-32700: 400, -32600: 400, -32020: 400, -32021: 400, -32022: 400}


def decoded(header):
    if not (header and header.startswith("=?base64?")):
        return header
    with suppress(ValueError):
        return base64.b64decode(header[9:-2], validate=True).decode()
    return header


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *ignored):
        pass

    def handle_any(self):
        self.mcp, self.is_streaming, self.has_replied = self.server.mcp, False, False
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.message = {}
        with suppress(ValueError):
            parsed = json.loads(self.body)
            self.message = parsed if isinstance(parsed, dict) else {}
        self.method = self.message.get("method")
        self.mcp.seen.append(self)
        if self.mcp.on_http(self) or self.has_replied:
            return
        if "Origin" in self.headers:
            self.reply(403)
        elif self.path.startswith(("/sse", "/messages")):
            self.legacy_sse()
        elif not self.path.startswith("/mcp"):
            self.reply(404, b"<html>Not found</html>", "text/html")
        elif self.is_modern() and self.command == "POST":
            self.modern()
        else:
            self.legacy()

    do_GET = do_POST = do_DELETE = handle_any

    def reply(self, status, body=b"", media_type="application/json", **headers):
        self.has_replied = True
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": media_type, "Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def refuse(self, status, code):
        self.reply(
            status, {"jsonrpc": "2.0", "id": self.message.get("id"), "error": {"code": code, "message": "no"}}
        )

    def stream(self, data):
        if not self.is_streaming:
            self.is_streaming = self.has_replied = self.close_connection = True
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Connection", "close")
            self.end_headers()
        self.wfile.write(data)

    def event(self, message):
        self.stream(b"data: " + self.mcp.encode(message) + b"\r\n\r\n")

    def pump(self, messages):
        while not self.server.is_stopping:
            try:
                self.event(messages.get(timeout=0.05))
            except queue.Empty:
                self.stream(b": alive\n\n")

    def is_modern(self):
        params = self.message.get("params")
        meta = params.get("_meta", {}) if isinstance(params, dict) else {}
        named = self.headers.get("MCP-Protocol-Version") == MODERN or PREFIX + "protocolVersion" in meta
        return MODERN in self.mcp.revisions and (named or not self.mcp.speaks_legacy)

    def modern(self):
        params = self.message.get("params")
        if self.method and isinstance(params, dict):
            name = decoded(self.headers.get("Mcp-Name"))
            version = params.get("_meta", {}).get(PREFIX + "protocolVersion", MODERN)
            given = (self.headers.get("Mcp-Method"), name, self.headers.get("MCP-Protocol-Version"))
            is_routed = self.method in ("tasks/get", "tasks/update", "tasks/cancel")
            named = params.get("taskId") if is_routed else params.get("name", params.get("uri"))
            if given != (self.method, named, version) or not self.mcp.mirrors(self):
                return self.refuse(400, -32020)
        self.answer(self.server.stateless, STATUS_OF | {-32601: 404, -32602: 400})
        if self.method == "subscriptions/listen" and self.is_streaming:
            self.pump(queue.Queue())
        return None

    def legacy(self):
        sessions, given = self.server.sessions, self.headers.get("Mcp-Session-Id")
        if not self.mcp.speaks_legacy:
            self.reply(405)
        elif self.method == "initialize":
            given = self.mcp.session_id()
            outbox = queue.Queue()
            sessions[given] = Session(outbox.put)
            sessions[given].outbox = outbox
            self.answer(sessions[given], STATUS_OF, Mcp_Session_Id=given)
        elif given is None or self.headers.get("MCP-Protocol-Version", LEGACY[1]) not in LEGACY:
            self.refuse(400, -32600)
        elif given not in sessions:
            self.reply(404)
        elif self.command == "DELETE":
            del sessions[given]
            self.reply(200)
        elif self.command == "GET":
            self.stream(b"")
            self.pump(sessions[given].outbox)
        else:
            self.answer(sessions[given], STATUS_OF)

    def answer(self, session, statuses, **headers):
        def send(message):
            if self.is_streaming or "method" in message:
                self.event(message)
            elif not self.has_replied:
                code = message.get("error", {}).get("code") if isinstance(message, dict) else None
                self.reply(statuses.get(code, 200), self.mcp.encode(message), **headers)

        self.mcp.receive(self.body, session, send)
        if not self.has_replied:
            self.reply(202)

    def legacy_sse(self):
        if self.command == "GET":
            key, outbox = uuid.uuid4().hex, queue.Queue()
            self.server.sessions[key] = Session(outbox.put)
            self.stream(f"event: endpoint\ndata: /messages?{key}\n\n".encode())
            self.pump(outbox)
        elif session := self.server.sessions.get(self.path.partition("?")[2]):
            self.reply(202, b"Accepted", "text/plain", Connection="close")
            self.mcp.receive(self.body, session, session.send)
        else:
            self.reply(405)


class Listener(ThreadingHTTPServer):
    is_stopping = False
    request_queue_size = 128

    def server_bind(self):
        TCPServer.server_bind(
            self
        )  # HTTPServer would look up its own name, which can take macOS half a minute

    def handle_error(self, request, client_address):
        pass  # clients hang up on streams all the time


@contextmanager
def serving(mcp, path="/mcp", tls=None, port=0):
    """Yields the URL. `mcp.seen` collects every HTTP request."""
    listener = Listener(("127.0.0.1", port), Exchange)
    listener.mcp, listener.sessions, listener.stateless = mcp, {}, Session()
    mcp.seen = []
    mcp.session_id = getattr(mcp, "session_id", lambda: uuid.uuid4().hex)
    if tls:
        listener.socket = tls.wrap_socket(listener.socket, server_side=True)
    thread = threading.Thread(target=listener.serve_forever, args=(0.02,))
    thread.start()
    try:
        yield f"{'https' if tls else 'http'}://127.0.0.1:{listener.server_address[1]}{path}"
    finally:
        listener.is_stopping = True
        listener.shutdown()
        listener.server_close()
        thread.join()
