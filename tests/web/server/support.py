import json
import re
import shlex
import sys
from pathlib import Path

import psutil


def notes(*words):
    return [sys.executable, "-S", str(Path(__file__).with_name("notes_server.py")), *words]


def connect(visitor, *words, **form):
    return visitor.post("/connect", command=shlex.join(notes(*words)), **form)


def logged(name):
    log = Path(f"{name}.log")
    return [json.loads(line) for line in log.read_text().split("\n")[:-1]] if log.exists() else []


def sent_to(name):
    return [each["params"].get("arguments") for each in logged(name) if each.get("method") == "tools/call"]


def is_alive(name):
    return any(psutil.pid_exists(each["pid"]) for each in logged(name) if "pid" in each)


def call(visitor, tool, **arguments):
    """Returns the call's id and its page."""
    typed = {f"arg/{name}": value for name, value in arguments.items()}
    address = visitor.post("/server/tools", name=tool, **typed)["show"]
    return re.search(r"call=(\w+)", address)[1], visitor.get(address)[1]


def ticked_in(page):
    return re.findall(r'name="earlier" value="(\w+)" checked', page)


def field(page, path, control="arg"):
    return page.locator(f'[name="{control}/{path}"]')
