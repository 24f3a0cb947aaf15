"""Records a trial's model replies beside its spec, so that the trial can be replayed with no key."""

import json
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from mcprig.core.jsonvalue import JsonObject, as_object, load_json
from mcprig.core.results import FORMAT
from mcprig.core.secrets import Redactor
from mcprig.core.text import quote
from mcprig.core.transcript import Usage
from mcprig.models.chat import (
    AssistantMessage,
    ChatModel,
    ChatRequest,
    Completion,
    Cutoff,
    ModelError,
    ModelErrorKind,
    ToolMessage,
    UserMessage,
)

_RECORD_AGAIN = "Record it again with --record. A tool whose result differs each time needs a stub."
_BACKGROUND = "what the judge is told of the tools"


class _RecordedReply(Struct, kw_only=True, omit_defaults=True):
    request: dict[str, str]  # a digest of each part of the request, by the label that error messages use
    message: AssistantMessage = msgspec.field(name="said")
    is_cut: bool = False
    cut_reason: str = "length"


class RecordingInfo(Struct, frozen=True):
    """Names the models that were recorded, so that a replay needs no flags."""

    model: str | None  # the agent's
    judge: str | None
    repeat: int


class _RecordingFile(Struct, kw_only=True):
    format: int
    info: RecordingInfo = msgspec.field(name="credits")
    replies: list[_RecordedReply]


class StaleAfterToolError(ModelError):
    """What no longer fits the recording is a tool's result, which is now an error."""

    def __init__(self, path: Path, label: str, result: str) -> None:
        message = f"the recording {path} is stale: {label} changed, and is now the error {quote(result, 200)}"
        super().__init__(ModelErrorKind.STALE, message, f"Read that error. Is it meant? {_RECORD_AGAIN}")
        self.result = result


def _parts(request: ChatRequest, model_name: str) -> JsonObject:
    parts: JsonObject = {"the model": model_name, "the system prompt": request.system}
    parts["the tools"] = sorted(request.tools, key=lambda tool: tool.name)
    replies = (message for message in request.messages if isinstance(message, AssistantMessage))
    names = {call.id: call.name for reply in replies for call in reply.tool_calls}
    for number, message in enumerate(request.messages, 1):
        if isinstance(message, UserMessage):
            parts[f"the prompt (message {number})"] = message.text
            if message.background:
                parts[_BACKGROUND] = message.background
        elif isinstance(message, ToolMessage):
            label = f"the result of {names.get(message.id)} (message {number})"
            parts[label] = [message.text, message.is_error]
    return parts


def _digests(request: ChatRequest, model_name: str) -> dict[str, str]:
    return {
        name: sha256(msgspec.json.encode(part, order="sorted")).hexdigest()[:16]
        for name, part in _parts(request, model_name).items()
    }


def recording_infos(folder: Path) -> Iterator[RecordingInfo]:
    for path in sorted(folder.glob("*.json")):
        with suppress(OSError, ValueError):
            yield msgspec.convert(as_object(json.loads(path.read_bytes())).get("credits"), RecordingInfo)


class ModelRecording:
    def __init__(self, path: Path, info: RecordingInfo) -> None:
        self._info = info
        self.path = path
        self._recorded: list[_RecordedReply] = []
        self._to_replay: list[_RecordedReply] | None = None

    def add(self, name: str, request: ChatRequest, completion: Completion) -> None:
        message = structs.replace(completion.message, native=None)
        reply = _RecordedReply(request=_digests(request, name), message=message)
        if completion.cutoff:
            reply.is_cut, reply.cut_reason = True, completion.cutoff.reason
        self._recorded.append(reply)

    def text(self, redactor: Redactor) -> str:
        document = msgspec.to_builtins(_RecordingFile(format=FORMAT, info=self._info, replies=self._recorded))
        return json.dumps(redactor.data(document), indent=2, ensure_ascii=False) + "\n"

    def replay(self, name: str, request: ChatRequest) -> Completion:
        if self._to_replay is None:
            self._to_replay = self._read()
        if not self._to_replay:
            raise self._stale("it has no further reply")
        reply, digests = self._to_replay.pop(0), _digests(request, name)
        if _BACKGROUND not in reply.request:  # not every stored recording has it
            digests.pop(_BACKGROUND, None)
        if changed := [
            part for part in digests | reply.request if digests.get(part) != reply.request.get(part)
        ]:
            match _parts(request, name).get(changed[0]):
                case [str(result), True]:
                    raise StaleAfterToolError(self.path, changed[0], result)
            raise self._stale(f"{changed[0]} changed")
        cutoff = Cutoff(reply.cut_reason) if reply.is_cut else None
        return Completion(message=reply.message, usage=Usage(cost=0), cutoff=cutoff)

    def _stale(self, reason: str) -> ModelError:
        return ModelError(
            ModelErrorKind.STALE, f"the recording {self.path} is stale: {reason}", _RECORD_AGAIN
        )

    def _read(self) -> list[_RecordedReply]:
        try:
            document = load_json(self.path.read_bytes())
            if (version := as_object(document).get("format")) != FORMAT:
                raise ValueError(f"it has format {version!r}, and this mcprig reads {FORMAT}")
            return msgspec.convert(document, _RecordingFile).replies
        except FileNotFoundError:
            problem = f"there is no recording {self.path}"
        except (OSError, ValueError, RecursionError) as error:
            problem = f"the recording {self.path} cannot be read: {error}"
        raise ModelError(ModelErrorKind.STALE, problem, "Record it with --record, and commit it.")


class RecordedModel:
    """Records the replies of the `live` model, or replays them if `live` is None."""

    def __init__(self, label: str, name: str, recording: ModelRecording, live: ChatModel | None) -> None:
        self.label = label
        self._name = name
        self._recording = recording
        self._live = live

    async def complete(self, request: ChatRequest) -> Completion:
        if self._live is None:
            return self._recording.replay(self._name, request)
        completion = await self._live.complete(request)
        self._recording.add(self._name, request, completion)
        return completion
