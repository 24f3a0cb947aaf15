"""Notes the signs, in a load's own traffic, that its clients are not kept apart. The rules judge them."""

import re
from collections import Counter
from collections.abc import Iterator

from mcprig.core.client_evidence import CrossedFrame, Crossing, SessionsEnded, foreign_mark
from mcprig.core.evidence import Exchange, Frame, SessionRenewed
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.record import EvidenceRecord
from mcprig.engine.server_session import ServerSession

_YOUNG = 0.25  # seconds. A server may end a session at any time, but no lifetime is as short as this
_MANY_ENDS = 3
_RUN_DIGITS = 6


class IsolationWatch:
    """A trial id serves as a mark. It is the load's `prefix`, and then the client's and the run's numbers."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._marks = re.compile(f"{prefix}[0-9a-f]{{10}}".encode())
        self._only_echoes: dict[str | None, bool] = {}  # by tool
        self._answers: dict[str | None, dict[str, JsonObject | None]] = {}  # by tool, and then by tenant
        self._ended_sessions = Counter[int]()  # by client. A restart ends each client's only once

    def trial_id(self, client: int, run: int) -> str:
        return f"{self._prefix}{client:04x}{run:06x}"

    def crossed_marks(self, records: list[EvidenceRecord], own: str) -> Iterator[CrossedFrame]:
        """`own` is the trial id of the run that has these records."""
        for record in records:
            if type(record) is Exchange and record.response and own.encode() in record.request.raw:
                if self._has_another_for_its_own(record.subject, record.response, own):
                    yield CrossedFrame(record.response, record)
            elif type(record) is Frame and not record.sent and record.method:
                clients = [mark[:-_RUN_DIGITS] for mark in self._marks_in(record)]
                if foreign_mark(record, own[:-_RUN_DIGITS], clients):
                    yield CrossedFrame(record)

    def note_answers(self, session: ServerSession) -> None:
        """Of a run that met its expectations."""
        for record in session.recorder.records:
            if type(record) is Exchange and record.subject and record.succeeded:
                self._answers.setdefault(record.subject, {})[session.name] = record.result

    def other_tenants_answers(self, session: ServerSession) -> Iterator[CrossedFrame]:
        """Of a run that missed them. It shows something only where no test changes the tenants' data."""
        for record in session.recorder.records:
            if type(record) is Exchange and record.response and record.succeeded:
                answers = self._answers.get(record.subject, {})
                if answers.get(session.name, record.result) != record.result in answers.values():
                    yield CrossedFrame(record.response, record, Crossing.TENANT)

    def ended_sessions(self, renewed: SessionRenewed, client: int, age: float) -> Iterator[SessionsEnded]:
        self._ended_sessions[client] += age < _YOUNG
        if age < _YOUNG and self._ended_sessions[client] >= _MANY_ENDS:
            yield SessionsEnded(renewed.request)

    def _has_another_for_its_own(self, tool: str | None, reply: Frame, own: str) -> bool:
        """A tool that never echoes its argument, or that lists several, may return what clients share."""
        marks = self._marks_in(reply)
        if len(marks) > 1:
            self._only_echoes[tool] = False
        elif own in marks:
            self._only_echoes.setdefault(tool, True)
        elif marks and self._only_echoes.get(tool):
            return not marks.pop().startswith(own[:-_RUN_DIGITS])
        return False

    def _marks_in(self, frame: Frame) -> set[str]:
        return {mark.decode() for mark in self._marks.findall(frame.raw)}
