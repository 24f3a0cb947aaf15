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
from mcprig.models.dialects.reading import shown_in
from mcprig.models.script import ConversationState, ModelScript, ScriptedCall, ScriptPlayer, words_in
from mcprig.models.scripted_replies import WRITERS, ReplyToolCall, events_of

_PATHS = {"/v1/chat/completions": "chat", "/v1/responses": "responses", "/v1/messages": "messages"}
_MOST_KEPT = 1000


class ScriptedServer:
    def __init__(self, script: ModelScript, port: int = 0) -> None:
        self.requests: deque[JsonObject] = deque(maxlen=_MOST_KEPT)
        self._latency = script.latency
        self._prompter = ScriptPlayer(script)
        self._ids = count(1)
        self._port = port

    async def __aenter__(self) -> Self:
        try:
            listener = socket.create_server(("127.0.0.1", self._port), backlog=1024)
        except OSError as error:
            raise UsageError(f"cannot listen on port {self._port}: {error.strerror}") from error
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        app = web.Application(client_max_size=64 * MEGABYTE)
        app.add_routes(web.post(path, self._answer) for path in _PATHS)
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
        api, shown = _PATHS[request.path], shown_in(body)
        now = ConversationState(
            model=as_text(body.get("model")),
            system=shown.system,
            offered=compact(body.get("tools", [])),
            prompt=shown.prompt,
            replies=shown.replies,
            result=next(reversed(shown.results.values()), ""),
        )
        move = self._prompter.move_for(now)
        await asyncio.sleep(self._latency)
        text = words_in(move, now)
        if move.status:
            return _error(move.status, text or "the script says so", move.retry_after)
        calls = [ScriptedCall(call=move.call, arguments=move.arguments)] if move.call else move.calls
        wishes = [_called(f"call_{next(self._ids)}", each, shown.tools, raw) for each in calls]
        whole = WRITERS[api](text, wishes, len(raw) // 4, len(text + compact(wishes)) // 4 + 1)
        whole |= {"model": now.model, "id": f"scripted_{next(self._ids)}"}
        reply, kind = (
            (_as_events(api, whole), "text/event-stream")
            if body.get("stream")
            else (msgspec.json.encode(whole), "application/json")
        )
        if move.cut and request.transport:
            response = web.StreamResponse(headers={"Content-Type": kind, "Content-Length": str(len(reply))})
            await response.prepare(request)
            await response.write(reply[: len(reply) // 2])
            request.transport.close()
            return response
        return web.Response(body=reply, content_type=kind)


def _error(status: int, message: str, retry_after: float | None = None) -> web.Response:
    headers = {} if retry_after is None else {"Retry-After": f"{retry_after:g}"}
    return web.json_response(
        {"type": "error", "error": {"type": "scripted", "message": message}}, status=status, headers=headers
    )


def _called(id: str, call: ScriptedCall, tools: dict[str, JsonObject], request: bytes) -> ReplyToolCall:
    """A script names a tool as its server does, and a CLI offers it under a name of its own."""
    behind_a_search = map(bytes.decode, re.findall(rb"mcp__[\w-]+", request))
    own = (
        name
        for name in (*tools, *behind_a_search)
        if name.startswith("mcp__") and plain_name(name).endswith(f"__{plain_name(call.call)}")
    )
    tool = tools.get(name := call.call if call.call in tools else next(own, call.call), {})
    return ReplyToolCall(
        id, as_text(tool.get("name")) or name, as_words(call.arguments), tool.get("namespace")
    )


def _as_events(api: str, reply: JsonObject) -> bytes:
    events = (
        (f"event: {each['type']}\n" if "type" in each else "") + f"data: {compact(each)}\n\n"
        for each in events_of(api, reply)
    )
    return ("".join(events) + ("data: [DONE]\n\n" if api == "chat" else "")).encode()
