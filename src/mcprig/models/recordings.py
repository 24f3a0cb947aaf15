"""A trial's model replies, kept beside its spec, so that it can run again with no key."""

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
from mcprig.core.transcript import Usage
from mcprig.models.chat import (
    AssistantMessage,
    ChatModel,
    ChatRequest,
    Completion,
    ModelError,
    ModelErrorKind,
    ToolMessage,
    UserMessage,
)

_RECORD_AGAIN = "Record it again with --record. A tool whose result differs each time needs a stub."


class _RecordedReply(Struct, kw_only=True, omit_defaults=True):
    request: dict[str, str]  # a digest of each part, by its name in a message
    said: AssistantMessage
    is_cut: bool = False


class RecordingInfo(Struct, frozen=True):
    """Whose replies they are, so that a replay needs no flag to say so."""

    model: str | None  # the agent's
    judge: str | None
    repeat: int


class _RecordingFile(Struct, kw_only=True):
    format: int
    credits: RecordingInfo
    replies: list[_RecordedReply]


def _digests(request: ChatRequest, model_name: str) -> dict[str, str]:
    parts: JsonObject = {"the model": model_name, "the system prompt": request.system}
    parts["the tools"] = sorted(request.tools, key=lambda tool: tool.name)
    names = {
        wish.id: wish.name
        for each in request.messages
        if isinstance(each, AssistantMessage)
        for wish in each.wishes
    }
    for number, message in enumerate(request.messages, 1):
        if isinstance(message, UserMessage):
            parts[f"the prompt (message {number})"] = message.text
        elif isinstance(message, ToolMessage):
            parts[f"the result of {names.get(message.id)} (message {number})"] = [
                message.text,
                message.is_error,
            ]
    return {
        name: sha256(msgspec.json.encode(part, order="sorted")).hexdigest()[:16]
        for name, part in parts.items()
    }


def credits_in(folder: Path) -> Iterator[RecordingInfo]:
    for path in sorted(folder.glob("*.json")):
        with suppress(OSError, ValueError):
            yield msgspec.convert(as_object(json.loads(path.read_bytes())).get("credits"), RecordingInfo)


class ModelRecording:
    def __init__(self, path: Path, credits: RecordingInfo) -> None:
        self._credits = credits
        self.path = path
        self._takes: list[_RecordedReply] = []
        self._left: list[_RecordedReply] | None = None

    def add(self, name: str, request: ChatRequest, completion: Completion) -> None:
        said = structs.replace(completion.said, native=None)
        self._takes.append(
            _RecordedReply(request=_digests(request, name), said=said, is_cut=completion.is_cut)
        )

    def text(self, redactor: Redactor) -> str:
        document = msgspec.to_builtins(
            _RecordingFile(format=FORMAT, credits=self._credits, replies=self._takes)
        )
        return json.dumps(redactor.data(document), indent=2, ensure_ascii=False) + "\n"

    def replay(self, name: str, request: ChatRequest) -> Completion:
        left = self._left = self._read() if self._left is None else self._left
        if not left:
            raise ModelError(
                ModelErrorKind.STALE,
                f"the recording {self.path} is stale: it has no further reply",
                _RECORD_AGAIN,
            )
        take, now = left.pop(0), _digests(request, name)
        if changed := [part for part in now | take.request if now.get(part) != take.request.get(part)]:
            raise ModelError(
                ModelErrorKind.STALE,
                f"the recording {self.path} is stale: {changed[0]} changed",
                _RECORD_AGAIN,
            )
        return Completion(said=take.said, usage=Usage(cost=0), is_cut=take.is_cut)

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
    """A model whose replies are recorded, or with no `live` one, played back."""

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
