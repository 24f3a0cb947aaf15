"""The trivial server, with tools that each ask an API and wait for it without end.

api_server.py TOOLS
"""

import json
import ssl
import sys
import threading
from http.client import HTTPException, HTTPSConnection

from trivial_server import answer

CONTEXT, WRITING, KEPT = ssl.create_default_context(), threading.Lock(), []


def ask_the_api(times: int) -> dict:
    connection = KEPT.pop() if KEPT else HTTPSConnection("api.example.com", context=CONTEXT)
    try:
        for _ in range(int(times)):
            connection.request("GET", "/sums/1")
            got = connection.getresponse()
            body = got.read().decode()
        KEPT.append(connection)
        return {"content": [{"type": "text", "text": body}], "isError": got.status != 200}
    except (OSError, HTTPException) as error:
        return {"content": [{"type": "text", "text": f"The API failed: {error!r}"}], "isError": True}


def serve(request: dict) -> None:
    response = answer(request["method"], request.get("params", {}))
    if request["method"] == "tools/call" and not response.get("result", {"isError": True}).get("isError"):
        response["result"] = ask_the_api(request["params"]["arguments"]["a"])
    with WRITING:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **response}), flush=True)


for line in sys.stdin.buffer:
    try:
        message = json.loads(line)
        if "id" in message and message["method"]:
            threading.Thread(target=serve, args=(message,), daemon=True).start()
    except (ValueError, KeyError, TypeError):
        continue
