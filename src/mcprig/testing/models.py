"""Models for the Python API: naming one, and a scripted one."""

import weakref
from collections.abc import Mapping, Sequence
from types import TracebackType
from typing import Any, Self, TypeVar

import msgspec

from mcprig.core.errors import UsageError
from mcprig.core.evals import EvalOptions, ModelEntry
from mcprig.core.jsonvalue import JsonObject
from mcprig.models.model import Model
from mcprig.models.script import ModelScript
from mcprig.planning.models import ModelSelection
from mcprig.testing.portal import portal, wait_for

__tracebackhide__ = True
T = TypeVar("T")


class ScriptedModel:
    """A model on loopback that follows a script. It speaks OpenAI's and Anthropic's APIs."""

    def __init__(self, replies: Sequence[Mapping[str, Any]], *, latency: float = 0.0, port: int = 0) -> None:
        from mcprig.models.scripted import ScriptedServer

        self._server = ScriptedServer(
            validated({"replies": replies, "latency": latency}, ModelScript, "script"), port
        )
        wait_for(self._server.__aenter__())

    @property
    def url(self) -> str:
        """The base URL, which ends in /v1."""
        return self._server.url

    @property
    def requests(self) -> list[JsonObject]:
        """The bodies of the latest 1,000."""
        return list(self._server.requests)

    def stop(self) -> None:
        wait_for(self._server.__aexit__(None, None, None))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.stop()


ModelName = str | Mapping[str, Any] | ScriptedModel | None


def validated(given: Any, shape: type[T], what: str) -> T:
    try:
        return msgspec.convert(given, shape)
    except msgspec.ValidationError as error:
        raise UsageError(f"the {what} is not valid: {error}") from None


def has_model(model: ModelName = None) -> bool:
    """Whether this model, or with None any model, has all that it needs, such as its key."""
    selection, label = _select(model, {})
    return selection.accesses[label].setup_problem is None


def model_for(model: ModelName, settings: Mapping[str, Any], owner: object) -> Model:
    """Its connections last as long as `owner`."""
    selection, label = _select(model, settings)
    selected = selection.model_pool().models[label]
    weakref.finalize(owner, lambda: portal().submit(selected.close())).atexit = False
    return selected


def _select(model: ModelName, settings: Mapping[str, Any]) -> tuple[ModelSelection, str]:
    selection = ModelSelection(
        EvalOptions(overrides=validated(dict(settings), ModelEntry, "model's setting"))
    )
    if isinstance(model, ScriptedModel):
        model = {"base_url": model.url, "model": "scripted", "price": {"input": 0, "output": 0}}
    if isinstance(model, Mapping):
        entry = validated(dict(model), ModelEntry, "model")
        name = entry.model or entry.provider
        return selection, selection.add(name, {name: entry})
    return selection, selection.add(model)
