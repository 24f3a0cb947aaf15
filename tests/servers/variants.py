"""The registry of changes to the sound server, and helpers for writing them."""

import sys
import threading
from importlib import import_module
from types import SimpleNamespace

from tests.servers.sound import LEGACY, MODERN, Refusal, Server

ERAS = {"legacy": LEGACY, "modern": (MODERN,), "both": (*LEGACY, MODERN)}
VARIANTS = {}
FAULTS = {}
_MODULES = (
    "features",
    "under_load",
    "faults_protocol",
    "faults_catalog",
    "faults_meaning",
    "faults_texts",
    "faults_http",
    "faults_hostile",
    "faults_fuzz",
    "faults_sandbox",
    "faults_upstream",
    "faults_apps",
    "faults_clients",
    "faults_running_calls",
    "faults_resources",
    "faults_tokens",
    "for_directories",
    "faults_tasks",
    "faults_elicitation",
    "faults_headers",
)
_stdout = threading.Lock()


def load():
    for name in _MODULES:
        import_module(f"tests.servers.{name}")


def build(eras="both", *variants):
    load()
    server = Server(ERAS.get(eras) or tuple(eras.split(",")))
    for name in variants:
        VARIANTS[name](server)
    return server


def variant(change):
    assert change.__name__ not in VARIANTS
    VARIANTS[change.__name__] = change
    return change


def fault(
    rule,
    level,
    says,
    *,
    eras="legacy",
    over="stdio",
    subject=None,
    flags=(),
    beside=(),
    by="check",
    code=None,
):
    """A variant that must give exactly this finding, and others only of the rules `beside`."""
    expected = SimpleNamespace(
        rule=rule,
        level=level,
        says=says,
        eras=eras,
        over=over,
        subject=subject,
        flags=flags,
        beside=beside,
        by=by,
        code=code,
    )

    def register(change):
        FAULTS[change.__name__] = expected
        return variant(change)

    return register


def write(data):
    with _stdout:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def on_result(server, method, change):
    """Let `change` alter each successful result of `method` in place."""

    def apply(request, response):
        if request.method == method and "result" in response and not response["result"].get("isError"):
            change(response["result"])

    server.filters.append(apply)


def on_error(server, code, replacement, method=None):
    """Answer with `replacement` (a result, another code or SILENCE) where the server would give `code`."""

    def apply(request, response):
        if response.get("error", {}).get("code") != code or method not in (None, request.method):
            return None
        if isinstance(replacement, int):
            return response | {"error": {"code": replacement, "message": "refused"}}
        if not isinstance(replacement, dict):
            return replacement
        modern = {"resultType": "complete", "_meta": {"io.modelcontextprotocol/serverInfo": server.info}}
        return {
            "jsonrpc": "2.0",
            "id": request.id,
            "result": replacement | (modern if request.is_modern else {}),
        }

    server.filters.append(apply)


def before(server, method, act):
    handler = server.handlers[method]

    def wrapped(request):
        act(request)
        return handler(request)

    server.handlers[method] = wrapped


def refusing(code, message="refused"):
    def refuse(request):
        raise Refusal(code, message)

    return refuse
