"""A server with state, a slow tool and an API. It logs its process and each message to NAME.log.

Usage: notes_server.py NAME [slow]
"""

import json
import os
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path
from urllib.request import Request, urlopen

NAME, NOTES = sys.argv[1], {}
TEXT = {"type": "string"}
ECHO = {
    "text": TEXT | {"description": "Any **text** at all."},
    "count": {"type": ["integer", "null"], "minimum": 1},
    "size": {"oneOf": [{"const": "s", "title": "Small"}, {"const": "l", "title": "Large"}, {"type": "null"}]},
    "tags": {"type": "array", "items": TEXT},
    "address": {"type": "object", "properties": {"city": TEXT, "zip": TEXT}, "required": ["city"]},
    "rows": {"type": "array", "items": {"type": "object"}},
}


def tool(name, properties, description, reads=True):
    schema = {"type": "object", "properties": properties, "required": list(properties)[:1]}
    hints = {"readOnlyHint": reads}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": hints}


TOOLS = [
    tool("echo", ECHO, "Gives back its **arguments**.\n\n- as `JSON`\n- unchanged"),
    tool("add_note", {"text": TEXT}, "Adds a note.", reads=False),
    tool("get_note", {"id": TEXT}, "Gives a note's text."),
    tool("get_user", {"name": TEXT}, "Asks the API."),
    tool("wait", {}, "Never answers."),
]


def log(entry):
    with suppress(OSError), Path(f"{NAME}.log").open("a") as file:  # a sandbox's disk is read-only
        file.write(json.dumps(entry) + "\n")


def ask_api(path):
    request = Request(
        os.environ["API_URL"] + path, headers={"Authorization": f"Bearer {os.environ['API_KEY']}"}
    )
    with urlopen(request, timeout=5) as answer:
        return json.load(answer)


def run(name, given):
    if name == "add_note":
        NOTES[id := str(uuid.uuid4())] = given["text"]
        return json.dumps({"id": id})
    if name == "get_note":
        return NOTES[given["id"]]
    if name == "get_user":
        return json.dumps(ask_api(f"/users/{given['name']}"))
    return json.dumps(given)


def result_of(method, params):
    if method == "initialize":
        if "LOGS_IN" in os.environ:
            ask_api("/token")
        capabilities, info = {"tools": {}, "resources": {}}, {"name": NAME, "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": info}
    if method == "tools/call":
        try:
            return {"content": [{"type": "text", "text": run(params["name"], params.get("arguments", {}))}]}
        except (KeyError, OSError, ValueError) as error:
            return {"content": [{"type": "text", "text": f"It failed: {error!r}"}], "isError": True}
    if method == "resources/read":
        return {"contents": [{"uri": params["uri"], "mimeType": "text/markdown", "text": "# Found\n\n*it*"}]}
    return {
        "ping": {},
        "tools/list": {"tools": TOOLS},
        "resources/list": {"resources": []},
        "resources/templates/list": {
            "resourceTemplates": [{"name": "find", "uriTemplate": "find://all{?q,tag*}"}]
        },
    }.get(method)


log({"pid": os.getpid()})
if "slow" in sys.argv:
    print("Starting", file=sys.stderr, flush=True)
    time.sleep(600)
for line in sys.stdin:
    log(message := json.loads(line))
    params = message.get("params", {})
    if "id" in message and params.get("name") != "wait":
        result = result_of(message["method"], params)
        outcome = {"error": {"code": -32601, "message": "Unknown"}} if result is None else {"result": result}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **outcome}), flush=True)
