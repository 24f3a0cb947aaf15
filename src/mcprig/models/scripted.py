"""A scripted model on loopback, which speaks Chat Completions, Responses and Messages."""

import asyncio
import re
import socket
from collections import deque
from itertools import count
from types import TracebackType
from typing import Self

import msgspec
from aiohttp import web

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_text, as_words, compact
from mcprig.core.limits import MEGABYTE
from mcprig.core.text import plain_name
from mcprig.models.dialects.reading import read_model_input
from mcprig.models.providers import PATHS
from mcprig.models.script import ConversationState, ModelScript, ScriptedCall, ScriptPlayer, reply_text
from mcprig.models.scripted_replies import WRITERS, ReplyToolCall, events_of

_APIS = {path: api for api, path in PATHS.items()}
_MAX_KEPT_REQUESTS = 1000


class ScriptedServer:
    def __init__(self, script: ModelScript, port: int = 0) -> None:
        self.requests: deque[JsonObject] = deque(maxlen=_MAX_KEPT_REQUESTS)
        self._latency = script.latency
        self._player = ScriptPlayer(script)
        self._ids = count(1)
        self._port = port

    async def __aenter__(self) -> Self:
        try:
            listener = socket.create_server(("127.0.0.1", self._port), backlog=1024)
        except OSError as error:
            raise UsageError(f"cannot listen on port {self._port}: {error.strerror}") from error
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        app = web.Application(client_max_size=64 * MEGABYTE)
        app.add_routes(web.post(path, self._answer) for path in _APIS)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.SockSite(self._runner, listener, backlog=1024).start()
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        await self._runner.cleanup()

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        raw = await request.read()
        try:
            body = msgspec.json.decode(raw, type=dict)
        except msgspec.DecodeError as error:
            return _error(400, str(error))
        self.requests.append(body)
        api, model_input = _APIS[request.path], read_model_input(body)
        state = ConversationState(
            model=as_text(body.get("model")),
            system=model_input.system,
            offered=compact(body.get("tools", [])),
            prompt=model_input.prompt,
            replies=model_input.replies,
            result=next(reversed(model_input.results.values()), ""),
        )
        reply = self._player.reply_for(state)
        await asyncio.sleep(self._latency)
        text = reply_text(reply, state)
        if reply.status:
            return _error(reply.status, text or "the script says so", reply.retry_after)
        calls = [ScriptedCall(call=reply.call, arguments=reply.arguments)] if reply.call else reply.calls
        tool_calls = [_tool_call(f"call_{next(self._ids)}", each, model_input.tools, raw) for each in calls]
        payload = WRITERS[api](text, tool_calls, len(raw) // 4, len(text + compact(tool_calls)) // 4 + 1)
        payload |= {"model": state.model, "id": f"scripted_{next(self._ids)}"}
        content_type = "text/event-stream" if body.get("stream") else "application/json"
        encoded = _as_events(api, payload) if body.get("stream") else msgspec.json.encode(payload)
        if reply.cut and request.transport:
            response = web.StreamResponse(
                headers={"Content-Type": content_type, "Content-Length": str(len(encoded))}
            )
            await response.prepare(request)
            await response.write(encoded[: len(encoded) // 2])
            request.transport.close()
            return response
        return web.Response(body=encoded, content_type=content_type)


def _error(status: int, message: str, retry_after: float | None = None) -> web.Response:
    headers = {} if retry_after is None else {"Retry-After": f"{retry_after:g}"}
    return web.json_response(
        {"type": "error", "error": {"type": "scripted", "message": message}}, status=status, headers=headers
    )


def _tool_call(id: str, call: ScriptedCall, tools: dict[str, JsonObject], request: bytes) -> ReplyToolCall:
    """A script uses the server's name for a tool, which an agent CLI offers under a prefixed name."""
    searchable = map(bytes.decode, re.findall(rb"mcp__[\w-]+", request))
    prefixed = (
        name
        for name in (*tools, *searchable)
        if name.startswith("mcp__") and plain_name(name).endswith(f"__{plain_name(call.call)}")
    )
    tool = tools.get(name := call.call if call.call in tools else next(prefixed, call.call), {})
    return ReplyToolCall(
        id, as_text(tool.get("name")) or name, as_words(call.arguments), tool.get("namespace")
    )


def _as_events(api: str, reply: JsonObject) -> bytes:
    events = (
        (f"event: {each['type']}\n" if "type" in each else "") + f"data: {compact(each)}\n\n"
        for each in events_of(api, reply)
    )
    return ("".join(events) + ("data: [DONE]\n\n" if api == "chat" else "")).encode()
