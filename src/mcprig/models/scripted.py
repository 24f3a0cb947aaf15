"""A scripted model on loopback, which speaks Chat Completions, Responses and Messages."""

import asyncio
import socket
from collections import deque
from itertools import count
from types import TracebackType
from typing import Any, Self

import msgspec
from aiohttp import web

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, as_words, compact, objects_in
from mcprig.core.limits import MEGABYTE
from mcprig.models.chat import Wish
from mcprig.models.script import ModelScript, Prompter, ScriptedCall, Situation, words_in

_PATHS = {"/v1/chat/completions": "chat", "/v1/responses": "responses", "/v1/messages": "messages"}
_MOST_KEPT = 1000


class ScriptedServer:
    def __init__(self, script: ModelScript, port: int = 0) -> None:
        self.requests: deque[JsonObject] = deque(maxlen=_MOST_KEPT)
        self._latency = script.latency
        self._prompter = Prompter(script)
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
        if body.get("stream"):
            return _error(400, "the scripted model does not stream")
        self.requests.append(body)
        move = self._prompter.move_for(now := _situation(body))
        await asyncio.sleep(self._latency)
        text = words_in(move, now)
        if move.status:
            return _error(move.status, text or "the script says so", move.retry_after)
        calls = [ScriptedCall(call=move.call, arguments=move.arguments)] if move.call else move.calls
        wishes = [Wish(f"call_{next(self._ids)}", each.call, as_words(each.arguments)) for each in calls]
        tokens = (len(raw) // 4, len(text + compact(wishes)) // 4 + 1)
        reply = msgspec.json.encode(
            {"model": now.model} | _WRITERS[_PATHS[request.path]](text, wishes, *tokens)
        )
        if move.cut and request.transport:
            response = web.StreamResponse(
                headers={"Content-Type": "application/json", "Content-Length": str(len(reply))}
            )
            await response.prepare(request)
            await response.write(reply[: len(reply) // 2])
            request.transport.close()
            return response
        return web.Response(body=reply, content_type="application/json")


def _error(status: int, message: str, retry_after: float | None = None) -> web.Response:
    headers = {} if retry_after is None else {"Retry-After": f"{retry_after:g}"}
    return web.json_response(
        {"type": "error", "error": {"type": "scripted", "message": message}}, status=status, headers=headers
    )


def _text(content: Any) -> str:
    return as_text(content) or "".join(as_text(part.get("text")) for part in objects_in(content))


def _situation(body: JsonObject) -> Situation:
    system = _text(body.get("system") or body.get("instructions"))
    now = Situation(
        model=as_text(body.get("model")),
        system=system,
        offered=compact(body.get("tools", [])),
        prompt=as_text(body.get("input")),
        replies=0,
        result="",
    )
    was_ours = False
    for item in objects_in(body.get("messages") or body.get("input")):
        role, content = item.get("role"), item.get("content")
        is_ours = role == "assistant" or item.get("type") in ("function_call", "reasoning")
        now.replies += is_ours and not was_ours
        was_ours = is_ours
        results = [
            block.get("content") for block in objects_in(content) if block.get("type") == "tool_result"
        ]
        if role == "tool" or "output" in item or results:
            now.result = _text(results[-1] if results else item.get("output", content))
        elif role in ("system", "developer"):
            now.system += _text(content)
        elif role == "user":
            now.prompt, now.replies = _text(content), 0
    return now


def _chat(text: str, wishes: list[Wish], given: int, made: int) -> JsonObject:
    calls = [
        {"id": each.id, "type": "function", "function": {"name": each.name, "arguments": each.arguments}}
        for each in wishes
    ]
    message = {"role": "assistant", "content": text or None} | ({"tool_calls": calls} if calls else {})
    return {
        "id": "scripted",
        "object": "chat.completion",
        "created": 0,
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {"prompt_tokens": given, "completion_tokens": made, "total_tokens": given + made},
    }


def _responses(text: str, wishes: list[Wish], given: int, made: int) -> JsonObject:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    said = [
        {"type": "message", "id": "scripted", "role": "assistant", "status": "completed", "content": content}
    ]
    calls = [
        {"type": "function_call", "call_id": each.id, "name": each.name, "arguments": each.arguments}
        for each in wishes
    ]
    return {
        "id": "scripted",
        "object": "response",
        "created_at": 0,
        "status": "completed",
        "output": [*(said if text else []), *calls],
        "usage": {"input_tokens": given, "output_tokens": made, "total_tokens": given + made},
    }


def _messages(text: str, wishes: list[Wish], given: int, made: int) -> JsonObject:
    def parsed(arguments: str) -> Any:
        try:
            return as_object(msgspec.json.decode(arguments))
        except msgspec.DecodeError:
            return arguments

    calls = [
        {"type": "tool_use", "id": each.id, "name": each.name, "input": parsed(each.arguments)}
        for each in wishes
    ]
    return {
        "id": "scripted",
        "type": "message",
        "role": "assistant",
        "content": [*([{"type": "text", "text": text}] if text else []), *calls],
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": {"input_tokens": given, "output_tokens": made},
    }


_WRITERS = {"chat": _chat, "responses": _responses, "messages": _messages}
