"""Gives the stand-ins of a spec's servers each test's own stubs, and repeats its calls under failures."""

from collections.abc import Iterable
from contextlib import suppress

from msgspec import UNSET

from mcprig.core.http_messages import Fault
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.plan import TestCase
from mcprig.core.steps import Step
from mcprig.core.templates import Lookup, fill
from mcprig.core.upstream import UpstreamMode
from mcprig.engine.server_session import ServerSession
from mcprig.probes.faults import FaultInjector
from mcprig.wire.errors import WireError


class SpecStandIns:
    def __init__(self, sessions: Iterable[ServerSession]) -> None:
        self._stand_ins = {session: session.stand_in for session in sessions if session.stand_in}
        self._injectors = {
            session: FaultInjector(session, stand_in)
            for session, stand_in in self._stand_ins.items()
            if stand_in.mode is UpstreamMode.FAULTS
        }
        self._tried: set[tuple[ServerSession, str]] = set()
        self._to_try: list[tuple[ServerSession, JsonObject]] = []

    def begin_test(self, case: TestCase | None) -> None:
        """With None, the file's own steps follow."""
        for stand_in in self._stand_ins.values():
            stand_in.begin_test(*((case.id, case.upstream) if case else (None, None)))

    def begin_setup_for(self, case: TestCase) -> None:
        """What the file's setup creates for a new process has new ids, so it goes in the test's cassette."""
        for stand_in in self._stand_ins.values():
            stand_in.begin_test(case.id, None)

    def note_failure(self) -> None:
        for stand_in in self._stand_ins.values():
            stand_in.note_failure()

    def fill_stubs(self, lookup: Lookup) -> None:
        """Before each step, since a stub may refer to a value that the last one saved."""

        def value_if_saved(name: str) -> object:
            with suppress(LookupError):
                return lookup(name)
            return UNSET

        for stand_in in self._stand_ins.values():
            stand_in.stubs = fill(stand_in.entry.stubs, value_if_saved)

    def note_call(self, session: ServerSession, step: Step) -> None:
        has_asked = session in self._injectors and step.call in self._stand_ins[session].first_requests
        if step.call and has_asked and (session, step.call) not in self._tried:
            self._tried.add((session, step.call))
            self._to_try.append((session, {"name": step.call, "arguments": as_object(step.arguments)}))

    async def try_faults(self) -> None:
        """Each tool is tried once in a file, as the first test in which it made a request called it."""
        while self._to_try:
            session, params = self._to_try.pop(0)
            injector = self._injectors[session]
            with suppress(WireError):  # the rules report it
                for fault in Fault:
                    for after in injector.points_of_failure(fault, params["name"]):
                        await injector.call_under(fault, params, after)
