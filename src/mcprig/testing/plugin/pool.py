"""The connections behind the `mcp_server` fixture. Tests that name the same server share one."""

from collections.abc import Coroutine
from typing import Any, cast

import pytest

from mcprig.core.errors import UsageError
from mcprig.testing.client import Client
from mcprig.testing.client_core import ClientCore
from mcprig.testing.errors import NoVerdict, ServerFault
from mcprig.testing.plugin.settings import HOW_TO_NAME, default_target, marked, options_for
from mcprig.testing.portal import wait_for
from mcprig.testing.scope import RunningTest
from mcprig.testing.targets import ConnectOptions, server_for

__tracebackhide__ = True
_MAX_OPEN = 8


class SessionPool:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._default = default_target(config)
        # A server that did not start is not waited for again by every test.
        self._sessions: dict[object, ClientCore | ServerFault | NoVerdict] = {}
        self._late_errors: list[ServerFault | NoVerdict] = []

    def client_for(self, request: pytest.FixtureRequest) -> Client:
        given = marked(request.node, "mcprig", "server")
        if "mcp_app" in request.fixturenames:
            given.setdefault("apps", True)
        if given.pop("isolate", False):
            session = self._open(given)
            request.addfinalizer(lambda: wait_for(session.close()))
        else:
            session = self._shared(given)
        if RunningTest.current:
            session.join(RunningTest.current)
        return Client(session)

    def close(self) -> None:
        """Raises for what the servers did between tests, or as they stopped."""
        self._close_all_but(0)
        if self._late_errors:
            findings = [finding for error in self._late_errors for finding in error.findings]
            raise type(self._late_errors[0])("\n\n".join(map(str, self._late_errors)), findings)

    def _close_all_but(self, newest: int) -> None:
        while len(self._sessions) > newest:
            if isinstance(oldest := self._sessions.pop(next(iter(self._sessions))), ClientCore):
                self._run_outside_test(oldest, oldest.close())

    def _run_outside_test(self, session: ClientCore, work: Coroutine[Any, Any, None]) -> None:
        """A fault from before this test is not this test's."""
        test, RunningTest.current = RunningTest.current, None
        try:
            wait_for(work)
        except (ServerFault, NoVerdict) as fault:
            self._late_errors.append(
                type(fault)(f"After {session.last_test} had ended:\n{fault}", fault.findings)
            )
        finally:
            RunningTest.current = test

    def _shared(self, given: dict[str, Any]) -> ClientCore:
        key = _key(given)
        if (session := self._sessions.pop(key, None)) is None:
            self._close_all_but(_MAX_OPEN - 1)
            try:
                session = self._open(given)
            except (ServerFault, NoVerdict) as error:
                session = error
        self._sessions[key] = session
        if isinstance(session, Exception):
            raise session.with_traceback(None)
        if session.needs_verifying:
            self._run_outside_test(session, session.verify())
        session.handlers.caller = None  # the last test's loop may have closed
        if session.live.subscriptions:
            wait_for(session.perform(session.live.unsubscribe))
        if stand_in := session.live.session.stand_in:
            stand_in.begin_test(None, None)  # the last test's stubs are gone
        session.clear()
        session.live.findings.clear()
        return session

    def _open(self, given: dict[str, Any]) -> ClientCore:
        if (target := given.get("server", self._default)) is None:
            raise UsageError(f"mcp_server needs a server. Name one with {HOW_TO_NAME}.")
        common = options_for(target, self._config)
        own = {name: value for name, value in given.items() if name != "server"}
        own |= {"env": {**common["env"], **own["env"]}} if "env" in own and "env" in common else {}
        options = cast(ConnectOptions, {**common, **own})
        session = ClientCore(server_for(target, options), options, target)
        wait_for(session.open())
        return session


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
