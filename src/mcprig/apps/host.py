"""The host's side of the MCP Apps protocol, for one view. No I/O: messages go in, and callbacks come out."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct, structs

from mcprig.apps import claude
from mcprig.apps.openai import SHIM_ID, globals_of
from mcprig.core.app_evidence import AppIncident, IncidentKind
from mcprig.core.apps import CLAUDE_INLINE_HEIGHT, Profile, View, is_for_the_app
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, is_number, objects_in
from mcprig.core.protocol import ErrorCode
from mcprig.core.steps import Viewport
from mcprig.core.text import quote
from mcprig.core.version import VERSION

PROTOCOL = "2026-01-26"
SANDBOX = "ui/notifications/sandbox-"
WIDTH, MAX_HEIGHT = 720, 2000
_REFUSED = -32000
_TEARDOWN_ID = "teardown"
_MAX_INCIDENTS = 100
_CONTENT: JsonObject = {"text": {}, "image": {}, "structuredContent": {}}
_CAPABILITIES: JsonObject = {
    **{name: {} for name in ("openLinks", "serverTools", "serverResources", "logging", "downloadFile")},
    "message": _CONTENT,
    "updateModelContext": _CONTENT,
    "viewState": {"maxBytes": 65_536},
}
_CONTEXT: JsonObject = {
    "theme": "light",
    "displayMode": "inline",
    "availableDisplayModes": ["inline", "fullscreen", "pip"],
    "locale": "en-US",
    "timeZone": "UTC",
    "platform": "web",
    "deviceCapabilities": {"touch": False, "hover": True},
    "safeAreaInsets": {"top": 0, "right": 0, "bottom": 0, "left": 0},
}
_FORWARDED_METHODS = ("resources/read", "resources/list", "resources/templates/list", "prompts/list")
_REQUIRED_PARAMS: dict[str, dict[str, type | tuple[type, ...]]] = {
    "ui/initialize": {"protocolVersion": str, "appInfo": dict, "appCapabilities": dict},
    "tools/call": {"name": str},
    "resources/read": {"uri": str},
    "ui/open-link": {"url": str},
    "ui/message": {"role": str, "content": (list, dict)},
    "ui/request-display-mode": {"mode": str},
    "ui/download-file": {"contents": list},
}


class AppCall(Struct):
    """A tool call that the app made. It has neither a result nor an error until it is answered."""

    name: str
    arguments: JsonObject
    result: JsonObject | None = None
    error: JsonObject | None = None
    injected: str | None = None  # what the test made up of its answer, in words

    @property
    def is_answered(self) -> bool:
        return self.result is not None or self.error is not None


class ForwardedRequest(Struct):
    """A request for the server. Give its outcome to `AppHost.answer`."""

    id: int | str
    method: str
    params: JsonObject
    call: AppCall | None


def dimensions_of(viewport: Viewport) -> JsonObject:
    """The part of a hostContext that tells an app its size."""
    height = {"height": viewport.height} if viewport.height else {"maxHeight": MAX_HEIGHT}
    return {"containerDimensions": {"width": viewport.width} | height}


class AppHost:
    def __init__(
        self,
        view: View,
        tool: JsonObject,
        tools: Mapping[str, JsonObject] | None,
        profile: Profile,
        context: JsonObject,
    ) -> None:
        """`tools` are the server's tools. If it is None, the app may call any tool."""
        own: JsonObject = {"toolInfo": {"tool": tool}, "userAgent": f"mcprig/{VERSION}"}
        if profile == "claude":
            own["styles"] = {"variables": claude.style_variables()}
            view = structs.replace(view, csp=view.csp and view.csp | {"frame": []})
        self.view, self.profile, self.tools = view, profile, tools
        self.context = self._limited(_CONTEXT | dimensions_of(Viewport(width=WIDTH)) | own | context)
        self.send: Callable[[JsonObject], None] = lambda message: None
        self.forward: Callable[[ForwardedRequest], None] = lambda request: None
        self.arguments: JsonObject | None = None
        self.result: JsonObject | None = None
        self.calls: list[AppCall] = []
        self.messages: list[str] = []
        self.links: list[str] = []
        self.logs: list[JsonObject] = []
        self.model_context: JsonObject | None = None
        self.heights: list[float] = []
        self.incidents: list[AppIncident] = []
        self.unusual_event: str | None = None  # the latest event that excuses an exception in the app
        self.has_sent_initialize = self.is_initialized = self.is_torn_down = False
        self._modes = view.modes
        self._is_loaded = False
        self._queued: list[JsonObject] = []  # notifications wait here until the app is initialized

    @property
    def is_ready(self) -> bool:
        return self.is_initialized or (self._is_loaded and not self.view.has_handshake)

    @property
    def viewport(self) -> Viewport:
        size = as_object(self.context["containerDimensions"])
        return Viewport(width=size.get("width", WIDTH), height=size.get("height"))

    @property
    def frame_settings(self) -> JsonObject:
        """For pages/frame.js."""
        tallest = as_object(self.context["containerDimensions"]).get("maxHeight", MAX_HEIGHT)
        return {"tallest": tallest, "background": claude.BACKGROUND if self.profile == "claude" else ""}

    def _limited(self, context: JsonObject) -> JsonObject:
        """Claude clips an app that is inline."""
        size = as_object(context["containerDimensions"])
        if self.profile != "claude" or "maxHeight" not in size:
            return context
        most = CLAUDE_INLINE_HEIGHT if context["displayMode"] == "inline" else MAX_HEIGHT
        return context | {"containerDimensions": size | {"maxHeight": most}}

    def add_incident(self, kind: IncidentKind, detail: str = "") -> None:
        incident = AppIncident(kind, detail, self.unusual_event)
        count = sum(each.kind is kind for each in self.incidents)
        if incident not in self.incidents and count < _MAX_INCIDENTS:
            self.incidents.append(incident)

    def send_input(self, arguments: JsonObject) -> None:
        self.arguments = arguments
        self._notify("tool-input", {"arguments": arguments})

    def send_result(self, result: JsonObject) -> None:
        if self.arguments is None:
            self.send_input({})
        self.result, self.unusual_event = (
            result,
            "an error result" if result.get("isError") else self.unusual_event,
        )
        self._notify("tool-result", result)

    def send_outcome(self, arguments: JsonObject, result: JsonObject | None, cancel_reason: str = "") -> None:
        """Sends the input and the result of the call that opens the app. No result means a cancellation."""
        self.send_input(arguments)
        if result is None:
            self.cancel(cancel_reason)
        else:
            self.send_result(result)

    def cancel(self, reason: str) -> None:
        self.unusual_event = "a cancellation"
        self._notify("tool-cancelled", {"reason": reason})

    def change_context(self, changes: JsonObject) -> None:
        changes = self._limited(self.context | changes)
        if changed := {key: value for key, value in changes.items() if self.context.get(key) != value}:
            self.context |= changed
            self._notify("host-context-changed", changed)

    def begin_teardown(self) -> None:
        if self.is_initialized:
            self.send({"jsonrpc": "2.0", "id": _TEARDOWN_ID, "method": "ui/resource-teardown", "params": {}})
        else:
            self.is_torn_down = True

    def answer(
        self, request: ForwardedRequest, result: JsonObject | None, error: JsonObject | None = None
    ) -> None:
        if call := request.call:
            call.result, call.error = result, error
        outcome = {"error": error} if result is None else {"result": result}
        self.send({"jsonrpc": "2.0", "id": request.id, **outcome})

    def refuse(self, request: ForwardedRequest, reason: str) -> None:
        self.answer(request, None, {"code": _REFUSED, "message": reason})

    def receive(self, message: Any) -> None:
        if not as_object(message).keys() & {"jsonrpc", "method"}:
            return self.add_incident(IncidentKind.FOREIGN, quote(message, 160))
        method, params, id = as_text(message.get("method")), message.get("params", {}), message.get("id")
        is_response = "id" in message and bool(message.keys() & {"result", "error"})
        has_valid_id = "id" not in message or type(id) in (int, str) or is_response
        if message.get("jsonrpc") != "2.0" or not (
            has_valid_id and (is_response or (method and isinstance(params, dict)))
        ):
            return self.add_incident(IncidentKind.MALFORMED, f"{quote(message, 160)} is not JSON-RPC 2.0")
        if is_response:
            self.is_torn_down |= id == _TEARDOWN_ID  # "method not found" will do
        elif id is not None:
            self._on_request(ForwardedRequest(id, method, params, None))
        elif method.startswith(SANDBOX):
            self._on_proxy(method.removeprefix(SANDBOX), params)
        else:
            self._on_notification(method, params)
        return None

    def _notify(self, name: str, params: JsonObject) -> None:
        message = {"jsonrpc": "2.0", "method": f"ui/notifications/{name}", "params": params}
        if self.is_initialized:
            self.send(message)
        else:
            self._queued.append(message)
        if self._is_loaded and self.profile == "chatgpt":
            self._notify_proxy("openai", self._globals())

    def _notify_proxy(self, name: str, params: JsonObject) -> None:
        self.send({"jsonrpc": "2.0", "method": SANDBOX + name, "params": params})

    def _globals(self) -> JsonObject:
        return globals_of(self.context, self.arguments, self.result)

    def _on_proxy(self, name: str, params: JsonObject) -> None:
        if name == "proxy-ready" and not self._is_loaded:
            self._is_loaded = True
            page = {"html": self.view.html, "permissions": {each: {} for each in self.view.permissions}}
            emulated = {"openai": self._globals(), "sizes": not self.view.has_handshake}
            self._notify_proxy("resource-ready", page | (emulated if self.profile == "chatgpt" else {}))
        elif name == "incident" and params.get("kind") in tuple(IncidentKind):
            self.add_incident(IncidentKind(params["kind"]), as_text(params.get("detail")))

    def _on_notification(self, method: str, params: JsonObject) -> None:
        if method == "ui/notifications/initialized" and not self.has_sent_initialize:
            self.add_incident(
                IncidentKind.MALFORMED, "it said that it was initialized before it had sent ui/initialize"
            )
        elif method == "ui/notifications/initialized":
            self.is_initialized, queued, self._queued = True, self._queued, []
            for message in queued:
                self.send(message)
        elif method == "ui/notifications/size-changed":
            if not all(is_number(params.get(axis, 0)) for axis in ("width", "height")):
                self.add_incident(IncidentKind.MALFORMED, f"its size {quote(params)} is not in numbers")
            elif "height" in params:
                self.heights.append(params["height"])
        elif method == "notifications/message":
            self.logs.append(params)

    def _on_request(self, request: ForwardedRequest) -> None:
        method, params = request.method, request.params
        invalid = [
            name
            for name, kind in _REQUIRED_PARAMS.get(method, {}).items()
            if not isinstance(params.get(name), kind)
        ]
        if invalid:
            self.add_incident(
                IncidentKind.MALFORMED, problem := f"its {method} has no valid {', '.join(invalid)}"
            )
            return self.answer(request, None, {"code": ErrorCode.INVALID_PARAMS.value, "message": problem})
        may_come_first = method in ("ui/initialize", "ping") or str(request.id).startswith(SHIM_ID)
        if not (self.has_sent_initialize or may_come_first):
            self.add_incident(IncidentKind.NOT_OFFERED, f"it sent {method} before ui/initialize")
        if method == "tools/call":
            return self._on_call(request)
        if method in _FORWARDED_METHODS:
            return self.forward(request)
        if (result := self._result_for(method, params)) is None:
            self.add_incident(
                IncidentKind.NOT_OFFERED, f"it sent {quote(method)}, which the host does not offer"
            )
        return self.answer(
            request, result, {"code": ErrorCode.METHOD_NOT_FOUND.value, "message": "Method not found"}
        )

    def _on_call(self, request: ForwardedRequest) -> None:
        name = request.params["name"]
        request.call = AppCall(name, as_object(request.params.get("arguments")))
        tool = {} if self.tools is None else self.tools.get(name)
        if tool is None or not is_for_the_app(tool, self.profile):
            reason = "the server does not list it" if tool is None else "its visibility keeps it from apps"
            self.add_incident(
                IncidentKind.FORBIDDEN_CALL, problem := f"it called {quote(name)}, and {reason}"
            )
            return self.refuse(request, problem)
        self.calls.append(request.call)
        return self.forward(request)

    def _result_for(self, method: str, params: JsonObject) -> JsonObject | None:
        match method:
            case "ui/initialize":  # React's strict mode sends it twice
                self.has_sent_initialize = True
                self._modes = self.view.modes or as_list(
                    params["appCapabilities"].get("availableDisplayModes")
                )
                info = {"name": f"mcprig ({self.profile}, emulated)", "version": VERSION}
                host = {
                    "hostInfo": info,
                    "hostCapabilities": _CAPABILITIES,
                    "hostContext": dict(self.context),
                }
                return {"protocolVersion": PROTOCOL} | host
            case "tools/list":
                tools = (self.tools or {}).values()
                return {"tools": [tool for tool in tools if is_for_the_app(tool, self.profile)]}
            case "ui/request-display-mode":
                return self._switch_to(params["mode"])
            case "ui/open-link":
                self.links.append(params["url"])
            case "ui/message":
                blocks = objects_in(as_list(params["content"]) or [params["content"]])
                self.messages.append("\n".join(as_text(block.get("text")) for block in blocks))
            case "ui/update-model-context":
                self.model_context = params
            case "ui/set-view-state":
                self.context["viewState"] = params.get("state")
            case "ping" | "ui/download-file":
                pass
            case _:
                return None
        return {}

    def _switch_to(self, mode: str) -> JsonObject:
        if mode not in self.context["availableDisplayModes"]:
            self.add_incident(
                IncidentKind.NOT_OFFERED,
                f"it asked for the display mode {quote(mode)}, which the host does not offer",
            )
        elif not self._modes or mode in self._modes:
            self.change_context({"displayMode": mode})
        return {"mode": self.context["displayMode"]}
