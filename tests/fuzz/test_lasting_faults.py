"""Faults that outlast the call that caused them."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import mcprig

SERVER = """
import json, os, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

fault, calls, is_broken = sys.argv[1], 0, False
schema = {"type": "object", "properties": {"q": {"type": "string"}}, "required": ["q"]}
tools = [
    {"name": name, "description": "Finds.", "inputSchema": schema, "annotations": {"readOnlyHint": True}}
    for name in sys.argv[2:]
]

def call(q):
    global calls, is_broken
    calls += 1
    is_broken |= (fault == "broken" and q == "") or (fault == "limit" and calls > 3)
    if (fault == "exits" and q == "") or fault == "exits-at-once":
        os._exit(1)
    if fault == "leaks" and calls > 3:
        return None
    has_failed = is_broken or not isinstance(q, str) or (fault == "picky" and q != "example")
    return {"content": [{"type": "text", "text": "Not now" if has_failed else "ok"}], "isError": has_failed}

def answer(message):
    method, head = message["method"], {"jsonrpc": "2.0", "id": message["id"]}
    if method == "tools/call":
        result = call(message["params"]["arguments"].get("q"))
        return result and head | {"result": result}
    info = {"name": "s", "version": "1"}
    results = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info},
        "tools/list": {"tools": tools},
        "ping": {},
    }
    unknown = {"error": {"code": -32601, "message": "Method not found"}}
    return head | ({"result": results[method]} if method in results else unknown)

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(answer(message)).encode() if "id" in message else b""
        self.send_response(200 if body else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

if fault.startswith("exits"):
    server = HTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
for line in sys.stdin:
    if "id" in (message := json.loads(line)) and (reply := answer(message)):
        print(json.dumps(reply), flush=True)
"""


def command(fault, tools=("find",)):
    Path("server.py").write_text(SERVER)
    return [sys.executable, "server.py", fault, *tools]


def fuzz(*words):
    return mcprig("fuzz", "--json", "--seed", 1, "--examples", 40, *words)


@pytest.mark.parametrize(("fault", "tools"), [("exits", ["find"]), ("exits-at-once", ["find", "seek"])])
def test_the_call_that_ends_a_server_at_a_url_is_reported(fault, tools):
    with subprocess.Popen(command(fault, tools), stdout=subprocess.PIPE, text=True) as server:
        try:
            run = fuzz(f"http://127.0.0.1:{server.stdout.readline().strip()}/mcp")
        finally:
            server.kill()

    (crash,) = (each for each in run.findings() if each["level"] == "error" and each["blame"] == "server")
    assert (run.code, crash["subject"]) == (1, "find")
    assert "crashed" in crash["fix"]
    assert crash["steps"][-1]["with"] == {"q": "" if fault == "exits" else "example"}


@pytest.mark.parametrize(("fault", "code"), [("broken", 3), ("limit", 3), ("picky", 0)])
def test_a_tool_that_stops_working_gets_no_pass(fault, code):
    run = fuzz("--", *command(fault))

    assert run.code == code
    assert ("had succeeded now gets" in run.out) is bool(code)


@pytest.mark.slow
def test_a_hang_is_saved_with_the_earlier_calls_that_it_needs():
    assert fuzz("--timeout", 1, "--save", "--", *command("leaks")).code == 1
    assert mcprig("run", "--timeout", 1).code == 1
