"""The user's answers to roots, sampling and elicitation: fixed values, or functions of the
request's params.
"""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from inspect import isawaitable
from os import PathLike
from pathlib import Path
from threading import Thread
from typing import Any

from mcprig.core.apps import CAPABILITIES
from mcprig.core.client_script import sampling_result, with_modes
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject
from mcprig.testing.portal import CallerLoop
from mcprig.testing.targets import ConnectOptions
from mcprig.wire.answers import ClientAnswers, Handler


class RequestHandlers:
    def __init__(self, options: ConnectOptions) -> None:
        self.caller: CallerLoop | None = None  # where an async one runs
        self.error: BaseException | None = None  # one that a handler raised, for the call that it was serving
        self.answers = ClientAnswers(
            roots=self._answer(options.get("roots"), _roots),
            sampling=self._answer(options.get("sampling"), _sampling),
            elicitation=self._answer(options.get("elicitation"), _elicitation),
            declared=(CAPABILITIES if options.get("apps") else {}) | _modes(options),
        )

    def _answer(self, given: Any, as_result: Callable[[Any], JsonObject]) -> JsonObject | Handler | None:
        if not callable(given):
            return None if given is None else as_result(given)

        async def answer(params: JsonObject) -> JsonObject:
            try:
                reply = await _in_a_daemon(given, params)  # it may block, or use the client itself
                if isawaitable(reply):
                    reply = await (_in_a_daemon(self.caller.run, reply) if self.caller else reply)
                return as_result(reply)
            except asyncio.CancelledError:
                raise
            except BaseException as error:  # pytest.fail() raises no Exception
                self.error = error
                raise RuntimeError("the client's handler failed") from error

        return answer


async def _in_a_daemon(function: Callable[[Any], Any], argument: Any) -> Any:
    """Python would wait at exit for one of asyncio's own threads that is stuck."""
    future: Future[Any] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function(argument))
            except BaseException as error:
                future.set_exception(error)

    Thread(target=run, name="mcprig handler", daemon=True).start()
    return await asyncio.wrap_future(future)


def _modes(options: ConnectOptions) -> JsonObject:
    if (modes := options.get("elicitation_modes")) is None:
        return {}
    if not (isinstance(modes, list | tuple) and modes and all(each in ("form", "url") for each in modes)):
        raise UsageError(f'elicitation_modes is a list of "form" and "url", not {modes!r}')
    if options.get("elicitation") is None:
        raise UsageError("elicitation_modes needs an answer too. Give it as elicitation.")
    return with_modes(modes)


def _roots(given: Any) -> JsonObject:
    def root(each: Any) -> JsonObject:
        if isinstance(each, dict) or "://" in str(each):
            return each if isinstance(each, dict) else {"uri": each}
        if not isinstance(each, str | PathLike):
            raise UsageError(f"a root is a folder or a URI, not {each!r}")
        path = Path(each).resolve()
        return {"uri": path.as_uri(), "name": path.name}

    if not isinstance(given, str | Path | Iterable):
        raise UsageError(f"roots are a list of folders or URIs, not {given!r}")
    return {"roots": list(map(root, [given] if isinstance(given, str | Path) else given))}


def _sampling(given: Any) -> JsonObject:
    if not isinstance(given, str | dict):
        raise UsageError(f"the answer to sampling is a text or a whole result, not {given!r}")
    return sampling_result(given)


def _elicitation(given: Any) -> JsonObject:
    if given in ("accept", "decline", "cancel"):
        return {"action": given}
    if not isinstance(given, dict):
        raise UsageError(
            f'an elicitation\'s answer is the form\'s values, "decline" or "cancel", not {given!r}'
        )
    is_whole = given.get("action") in ("accept", "decline", "cancel") and given.keys() <= {
        "action",
        "content",
    }
    return given if is_whole else {"action": "accept", "content": given}
