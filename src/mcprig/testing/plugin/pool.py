"""The connections behind the `mcp_server` fixture. Tests that name the same server share one."""

from typing import Any, cast

import pytest

from mcprig.core.errors import UsageError
from mcprig.testing.client import Client
from mcprig.testing.conversation import Conversation
from mcprig.testing.errors import NoVerdict, ServerFault
from mcprig.testing.plugin.settings import HOW_TO_NAME, default_target, options_for
from mcprig.testing.portal import wait_for
from mcprig.testing.scope import Scope
from mcprig.testing.targets import Options, server_for

__tracebackhide__ = True
_MOST_OPEN = 8


class Pool:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._default = default_target(config)
        # A server that did not start is not waited for again by every test.
        self._known: dict[object, Conversation | ServerFault | NoVerdict] = {}

    def client_for(self, request: pytest.FixtureRequest) -> Client:
        given: dict[str, Any] = {}
        for marker in reversed(list(request.node.iter_markers("mcprig"))):  # the nearest has the last word
            given |= dict(zip(["server"], marker.args, strict=False)) | dict(marker.kwargs)
        if given.pop("isolate", False):
            conversation = self._open(given)
            request.addfinalizer(lambda: wait_for(conversation.close()))
        else:
            conversation = self._shared(given)
        if Scope.current:
            Scope.current.conversations[conversation] = None
        return Client(conversation)

    def close(self, keep: int = 0) -> None:
        """Every one is closed, and then the first fault is raised."""
        faults = []
        while len(self._known) > keep:
            if isinstance(oldest := self._known.pop(next(iter(self._known))), Conversation):
                try:
                    wait_for(oldest.close())
                except (ServerFault, NoVerdict) as fault:
                    faults.append(fault)
        if faults:
            raise faults[0]

    def _shared(self, given: dict[str, Any]) -> Conversation:
        key = _key(given)
        if (known := self._known.pop(key, None)) is None:
            self.close(keep=_MOST_OPEN - 1)
            try:
                known = self._open(given)
            except (ServerFault, NoVerdict) as error:
                known = error
        self._known[key] = known
        if isinstance(known, Exception):
            raise known.with_traceback(None)
        if known.is_subscribed:
            wait_for(known.end_subscriptions())
        known.clear()
        known.findings.clear()
        return known

    def _open(self, given: dict[str, Any]) -> Conversation:
        if (target := given.get("server", self._default)) is None:
            raise UsageError(f"mcp_server needs a server. Name one with {HOW_TO_NAME}.")
        common = options_for(target, self._config)
        own = {name: value for name, value in given.items() if name != "server"}
        own |= {"env": {**common["env"], **own["env"]}} if "env" in own and "env" in common else {}
        options = cast(Options, {**common, **own})
        conversation = Conversation(server_for(target, options), options)
        wait_for(conversation.open())
        return conversation


def _key(value: Any) -> object:
    if isinstance(value, dict):
        return frozenset((name, _key(member)) for name, member in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_key, value))
    return (
        value
        if isinstance(value, str | int | float) or hasattr(value, "__fspath__")
        else (type(value), id(value))
    )
