"""The floor for a test runner: COUNT calls and a comparison each, with no spec, rules or history."""

import json
import subprocess
import sys

count, *command = sys.argv[1:]
server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def ask(number: int, method: str, params: dict) -> dict:
    request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
    server.stdin.write(json.dumps(request).encode() + b"\n")
    server.stdin.flush()
    return json.loads(server.stdout.readline())["result"]


ask(0, "initialize", {"protocolVersion": "2025-11-25", "capabilities": {}})
for number in range(1, int(count) + 1):
    result = ask(number, "tools/call", {"name": "add", "arguments": {"a": number, "b": 1}})
    assert result["content"][0]["text"] == str(number + 1)
server.stdin.close()
server.wait()
