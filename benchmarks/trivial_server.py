"""The least that passes for an MCP server, so that a benchmark measures its client.

trivial_server.py [TOOLS] [START_SECONDS] [START_LOG]
"""

import json
import sys
import time

count, delay, log = (*sys.argv[1:], *("1", "0", "")[len(sys.argv) - 1 :])
if log:
    with open(log, "a") as file:  # noqa: PTH123  # pathlib would add to the start that is being measured
        file.write("start\n")
time.sleep(float(delay))


def tool(number: int) -> dict:
    numbers = {
        "a": {"type": "integer", "description": f"The first number of sum {number}."},
        "b": {"type": "integer"},
    }
    return {
        "name": f"add_{number}" if number else "add",
        "description": "Add two numbers.",
        "inputSchema": {"type": "object", "properties": numbers, "required": ["a", "b"]},
        "annotations": {"readOnlyHint": True},
    }


TOOLS = {each["name"]: each for each in map(tool, range(int(count)))}


def answer(method: str, params: dict) -> dict:
    if method == "tools/call" and params.get("name") in TOOLS:
        try:
            total = params["arguments"]["a"] + params["arguments"]["b"]
        except (KeyError, TypeError):
            return {"result": {"content": [{"type": "text", "text": "Give a and b."}], "isError": True}}
        return {"result": {"content": [{"type": "text", "text": str(total)}]}}
    if method == "initialize":
        info = {"name": "trivial", "version": "1"}
        return {
            "result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
        }
    if method == "tools/list":
        return {"result": {"tools": list(TOOLS.values())}}
    if method == "ping":
        return {"result": {}}
    return {"error": {"code": -32602 if method == "tools/call" else -32601, "message": "Unknown."}}


for line in sys.stdin.buffer if __name__ == "__main__" else ():
    try:
        request = json.loads(line)
        response = {
            "jsonrpc": "2.0",
            "id": request["id"],
            **answer(request["method"], request.get("params", {})),
        }
    except (ValueError, KeyError):
        continue
    print(json.dumps(response), flush=True)
