"""The healthy twin of every faulty server: it follows each MUST and each SHOULD."""

import json
import os
import queue
import threading
from collections import defaultdict

from tests.servers import catalog

LEGACY = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN = "2026-07-28"
PREFIX = "io.modelcontextprotocol/"
LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
CACHEABLE = ("server/discover", "resources/read")
LEGACY_ONLY = ("initialize", "ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe")
MODERN_ONLY = ("server/discover", "subscriptions/listen")
SILENCE = object()


class Refusal(Exception):
    def __init__(self, code, message="refused", data=None):
        self.error = {"code": code, "message": message} | ({"data": data} if data else {})


class NeedsInput(Exception):
    pass


def text(value, **more):
    return {"content": [{"type": "text", "text": str(value)}], **more}


class Session:
    def __init__(self, send=None):
        self.send = send or (lambda message: None)
        self.revision = None
        self.capabilities = {}
        self.log_level = None
        self.listeners = {}
        self.subscribed = set()
        self.answers = defaultdict(queue.Queue)
        self.cancelled = defaultdict(threading.Event)


class Request:
    def __init__(self, message, session, send):
        self.id, self.method = message.get("id"), message["method"]
        self.params = message.get("params") or {}
        self.meta = self.params.get("_meta") or {}
        self.arguments = self.params.get("arguments") or {}
        self.session, self.send = session, send
        self.is_modern = False

    @property
    def capabilities(self):
        return self.meta[PREFIX + "clientCapabilities"] if self.is_modern else self.session.capabilities

    def notify(self, method, **params):
        self.send({"jsonrpc": "2.0", "method": method, "params": params})

    def ask(self, method, params):
        """The client's answer, by whichever means the era has."""
        if self.is_modern:
            if method not in self.params.get("inputResponses", {}):
                raise NeedsInput({method: {"method": method, "params": params}})
            if self.params["requestState"] != "state":
                raise Refusal(-32602, "the state was changed")
            return self.params["inputResponses"][method]
        self.send(
            {"jsonrpc": "2.0", "id": self.id, "method": method, "params": params}
        )  # the client's own id
        answer = self.session.answers[self.id].get(timeout=10)
        return answer.get("result", answer.get("error"))


class Server:
    def __init__(self, revisions=(*LEGACY, MODERN)):
        self.revisions = revisions
        self.speaks_legacy = revisions[0] in LEGACY
        self.info = {"name": "sound", "version": "1.0"}
        self.instructions = "Adds numbers and keeps notes."
        self.capabilities = {
            "tools": {"listChanged": True},
            "resources": {"subscribe": True},
            "prompts": {},
            "logging": {},
            "completions": {},
        }
        self.tools, self.resources, self.templates, self.prompts = catalog.build()
        self.add = self.tools[0]
        self.runs = {"add": self.run_add, "wipe": lambda request: text("wiped")}
        self.page_size = 2
        self.handlers = {
            "initialize": self.initialize,
            "server/discover": lambda request: {"supportedVersions": [MODERN], **self.introduction()},
            "ping": lambda request: {},
            "tools/list": lambda request: self.page("tools", self.tools, request),
            "resources/list": lambda request: self.page("resources", self.resources, request),
            "resources/templates/list": lambda request: self.page(
                "resourceTemplates", self.templates, request
            ),
            "prompts/list": lambda request: self.page("prompts", self.prompts, request),
            "tools/call": self.call,
            "resources/read": self.read,
            "prompts/get": self.prompt,
            "completion/complete": lambda request: {"completion": {"values": ["Ada"]}},
            "logging/setLevel": self.set_level,
            "resources/subscribe": lambda request: (
                request.session.subscribed.add(request.params["uri"]) or {}
            ),
            "resources/unsubscribe": lambda request: request.session.subscribed.clear() or {},
            "subscriptions/listen": self.listen,
        }
        # Faults replace these, or add to them.
        self.filters = []  # (request, response) -> response
        self.on_notification = lambda request: None
        self.on_line = lambda line: None
        self.on_start = self.on_eof = lambda: None
        self.on_http = lambda exchange: False  # True if it has answered
        self.mirrors = lambda exchange: True  # whether its Mcp-Param headers are right
        self.encode = lambda message: json.dumps(message).encode()

    def tool(self, name, run, **fields):
        self.tools.append(catalog.tool(name, **fields))
        self.runs[name] = run

    def receive(self, raw, session, send):
        try:
            message = json.loads(raw)
        except ValueError:
            return self.unreadable(-32700, None, send)
        if isinstance(message, list) and session.revision == "2025-03-26":
            return self.batch(message, session, send)
        return self.dispatch(message, session, send)

    def unreadable(self, code, request_id, send):
        send({"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": "unreadable"}})

    def batch(self, messages, session, send):
        responses = []
        for message in messages:
            self.dispatch(message, session, responses.append)
        send(responses)

    def dispatch(self, message, session, send):
        if isinstance(message, dict) and message.keys() & {"result", "error"}:
            return session.answers[message["id"]].put(message)
        if not is_request(message):
            return self.unreadable(-32600, message.get("id") if isinstance(message, dict) else None, send)
        request = Request(message, session, send)
        if "id" not in message:
            if request.method == "notifications/cancelled":
                session.cancelled[request.params["requestId"]].set()
            return self.on_notification(request)
        response = self.respond(request)
        for change in self.filters:
            response = response if response is SILENCE else change(request, response) or response
        return None if response is SILENCE else send(response)

    def respond(self, request):
        envelope = {"jsonrpc": "2.0", "id": request.id}
        try:
            self.admit(request)
            result = self.handlers[request.method](request)
        except Refusal as refusal:
            return envelope | {"error": refusal.error}
        except NeedsInput as needs:
            result = {"resultType": "input_required", "inputRequests": needs.args[0], "requestState": "state"}
        if result is SILENCE:
            return SILENCE
        if request.is_modern:
            is_cacheable = request.method in CACHEABLE or request.method.endswith("/list")
            hints = {"ttlMs": 0, "cacheScope": "private"} if is_cacheable else {}
            result = {"resultType": "complete", "_meta": {PREFIX + "serverInfo": self.info}} | hints | result
        return envelope | {"result": result}

    def admit(self, request):
        meta = request.meta
        is_legacy = request.session.revision or (request.method == "initialize" and self.speaks_legacy)
        request.is_modern = MODERN in self.revisions and not is_legacy
        if request.is_modern:
            if not {PREFIX + "protocolVersion", PREFIX + "clientCapabilities"} <= meta.keys():
                raise Refusal(-32602, "_meta is incomplete")
            if (asked := meta[PREFIX + "protocolVersion"]) != MODERN:
                raise Refusal(-32022, "unsupported", {"supported": [MODERN], "requested": asked})
            if meta.get(PREFIX + "logLevel", "info") not in LEVELS:
                raise Refusal(-32602, "no such level")
        if request.method not in self.handlers or request.method in (
            LEGACY_ONLY if request.is_modern else MODERN_ONLY
        ):
            raise Refusal(-32601, "no such method")

    def introduction(self):
        return {"capabilities": self.capabilities, "instructions": self.instructions}

    def initialize(self, request):
        asked, legacy = request.params["protocolVersion"], [r for r in self.revisions if r in LEGACY]
        request.session.revision = asked if asked in legacy else legacy[-1]
        request.session.capabilities = request.params["capabilities"]
        return {"protocolVersion": request.session.revision, "serverInfo": self.info, **self.introduction()}

    def page(self, field, items, request):
        # The second page's cursor is the empty string, which is as good as any other.
        cursor = request.params.get("cursor", "0") or str(self.page_size)
        if not cursor.isdigit():
            raise Refusal(-32602, "no such cursor")
        start, end = int(cursor), int(cursor) + self.page_size
        more = {"nextCursor": str(end) if start else ""} if end < len(items) else {}
        return {field: json.loads(json.dumps(items[start:end]))} | more

    def call(self, request):
        name = request.params.get("name")
        if name not in self.runs:
            raise Refusal(-32602, f"no tool {name}")
        return self.runs[name](request)

    def run_add(self, request):
        numbers = [request.arguments.get(name) for name in "ab"]
        if not all(map(is_whole, numbers)):
            return text("a and b must be integers", isError=True)
        numbers = list(map(int, numbers))
        if token := request.meta.get("progressToken"):
            for step in (1, 2):
                request.notify("notifications/progress", progressToken=token, progress=step, total=2)
        if request.meta.get(PREFIX + "logLevel") or request.session.log_level:
            request.notify("notifications/message", level="emergency", data="adding")
        return text(json.dumps({"sum": sum(numbers)}), structuredContent={"sum": sum(numbers)})

    def read(self, request):
        if (uri := request.params["uri"]) not in [resource["uri"] for resource in self.resources]:
            raise Refusal(-32602 if request.is_modern else -32002, "no such resource")
        return {"contents": [{"uri": uri, **({"blob": "AAEC"} if "logo" in uri else {"text": "Buy milk."})}]}

    def prompt(self, request):
        name, who = request.params["name"], request.arguments.get("who")
        if name not in [prompt["name"] for prompt in self.prompts] or (name == "greet" and not who):
            raise Refusal(-32602, "no such prompt, or no one to greet")
        return {
            "messages": [{"role": "user", "content": {"type": "text", "text": f"Hello, {who or 'all'}."}}]
        }

    def set_level(self, request):
        if request.params["level"] not in LEVELS:
            raise Refusal(-32602, "no such level")
        request.session.log_level = request.params["level"]
        return {}

    def listen(self, request):
        tag = {PREFIX + "subscriptionId": request.id}
        request.session.listeners[request.id] = lambda method, **params: request.notify(
            method, _meta=tag, **params
        )
        request.notify(
            "notifications/subscriptions/acknowledged",
            notifications=request.params["notifications"],
            _meta=tag,
        )
        return SILENCE


def is_whole(number):
    return type(number) is int or (type(number) is float and number.is_integer())


def is_request(message):
    return (
        isinstance(message, dict)
        and message.get("jsonrpc") == "2.0"
        and isinstance(message.get("method"), str)
        and isinstance(message.get("params", {}), dict)
        and message.get("id", 0) is not None
    )


def crash(*ignored):
    os.write(2, b"Traceback (most recent call last):\nRuntimeError: boom\n")
    os._exit(1)
