"""Specs for a server that sends what it is told, and a real API on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from types import SimpleNamespace

from tests.support import command, mcprig

TOKEN, WEBHOOK_SECRET, COOKIE = "at-9XkQ2mZ7pLw4Rv8TnB5c", "Zq81hT7vKx3Lm0Pw9RdY", "c00k1eV4lu3Xy7Zt9Qw2"


def write(tests, upstream=(), server="sends_what_it_is_told", name="mcprig.yaml", entry=(), **head):
    head = {
        "server": {"command": command("legacy", server), **dict(entry)},
        "upstream": upstream or [],
        **head,
    }
    lines = [f"{key}: {json.dumps(value)}" for key, value in head.items()]
    named = ({"name": key, **test} for key, test in tests.items())
    Path(name).write_text("\n".join([*lines, "tests:", *(f"  - {json.dumps(test)}" for test in named), ""]))


def run(*words, **options):
    return mcprig("run", "--json", *words, **options)


def sending(path, expect=None, upstream=None, **options):
    test = {"call": "send", "with": {"path": path, **options}, "expect": expect, "upstream": upstream}
    return {key: value for key, value in test.items() if value is not None}


def stub(request, **reply):
    return {"request": request, "reply": reply}


@contextmanager
def real_api():
    api, numbers = SimpleNamespace(seen=[], release=threading.Event()), count()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            api.seen.append(self.path)
            name = self.path.partition("?")[0].rpartition("/")[2]
            if name == "slow":
                api.release.wait(60)
            user = {"name": f"user {name}", "key": "PROJ-1", "next_page_token": "Cg0KCwjA8YqXBhDAlZoC"}
            answer = (
                {"access_token": TOKEN} if name == "token" else user | {"hook": {"secret": WEBHOOK_SECRET}}
            )
            answer |= {"number": len(api.seen)} if name == "counter" else {}
            self.send_response(404 if name == "nobody" else 200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Set-Cookie", f"sid={COOKIE}; Max-Age=60")
            self.send_header("X-Request-Id", str(next(numbers)))
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        do_POST = do_GET

        def log_message(self, *given):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *given: None
        api.port, api.url = server.server_port, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield api
        finally:
            api.release.set()
            server.shutdown()
