"""What the clients of one load share, and when they give up on a server."""

import time
from time import perf_counter

from mcprig.core.evidence import Exchange, NoResponseReason
from mcprig.core.plan import SessionPlan
from mcprig.core.templates import TRIAL_ID
from mcprig.core.text import count, seconds
from mcprig.engine.load.figures import LoadFigures
from mcprig.engine.load.repeated_test import RepeatedTest
from mcprig.engine.load.schedule import Schedule
from mcprig.engine.server_session import ServerSession
from mcprig.wire.http.failures import OWN_SHORTAGE

_PATIENCE = 3.0  # seconds with no answer. A server may be back before that
_MIN_UNANSWERED = 3


class LoadState:
    def __init__(self, plan: SessionPlan, shared: list[ServerSession]) -> None:
        """`shared` are the sessions that own an HTTP server."""
        assert plan.suite is not None
        assert plan.load is not None
        self.share, self.shared = plan.load.share, shared
        self.cases = plan.tests
        self.tests: list[RepeatedTest] = []  # the cases that are not skipped
        self.spec = plan.suite.file + " [sandbox]" * plan.needs_sandbox
        self.figures = LoadFigures({in_plan: name for name, in_plan in plan.suite.servers.items()}, self.spec)
        # What the file's setup made under its id, and what a cassette recorded, is found by that id alone.
        is_fixed = TRIAL_ID in repr(plan.suite.setup) or (
            plan.suite.upstream and plan.suite.upstream.cassettes
        )
        self.varies_trial_id = not is_fixed
        self.schedule = Schedule(self.share)
        self.stopped: str | None = None  # why it ended early
        self.went: str | None = None  # how the server did, if it is gone
        self.was_interrupted = self.has_begun = False
        self.began, self.seconds, self.cpu, self.lag = time.time(), 0.0, 0.0, 0.0
        self.unsent = self.unserved_clients = 0
        self.writers: set[str] = set()  # the tools that the tests call, and that are not read-only
        self._unanswered: Exchange | None = None  # the latest, if nothing has been answered since
        self._unanswered_at = 0.0
        self._unanswered_tests: set[RepeatedTest] = set()
        self._unanswered_calls = 0
        self._has_run_short = False  # of descriptors or ports, which says nothing of the server

    @property
    def server_names(self) -> list[str]:
        """Those that a test uses, as the spec names them."""
        return list(dict.fromkeys(name for test in self.tests for name in test.servers))

    def begin(self) -> None:
        self.has_begun, self.began, self._cpu_before = True, time.time(), time.thread_time()
        self.schedule.begin()
        self.figures.began, self.figures.timeline.began = self.schedule.began, self.began

    def end(self) -> None:
        self.went = self.how_it_exited or self._refusal_of_connections()
        self.stop_the_clock()

    def stop_the_clock(self) -> None:
        if self.has_begun and not self.seconds:
            self.seconds, self.unsent = perf_counter() - self.schedule.began, self.schedule.unsent
            self.cpu = (time.thread_time() - self._cpu_before) / self.seconds
            self.figures.timeline.extend_to(self.seconds)
            self.figures.began = None

    def stop(self, reason: str) -> None:
        """The tests that are under way still run to their end."""
        self.stopped = self.stopped or reason
        self.schedule.stop()

    @property
    def how_it_exited(self) -> str | None:
        """Of an HTTP server that mcprig started."""
        return next(filter(None, (session.how_it_exited for session in self.shared)), None)

    def _refusal_of_connections(self) -> str | None:
        if self._has_run_short:
            return None
        last = self._unanswered if self._unanswered_at > self.figures.last_answer else None
        if (
            last
            and self._unanswered_calls >= _MIN_UNANSWERED
            and last.failure is NoResponseReason.UNREACHABLE
        ):
            return f"the server takes no more connections: {last.detail}"
        return None

    def note_no_answer(self, test: RepeatedTest, exchange: Exchange) -> None:
        """Each such call may have cost a timeout, so going on to the end could take hours."""
        if self._unanswered_at < self.figures.last_answer:
            self._unanswered_calls, self._unanswered_tests = 0, set()
        self._unanswered, self._unanswered_at = exchange, perf_counter()
        self._unanswered_calls += 1
        self._unanswered_tests.add(test)
        test.unanswered_in_a_row += 1
        silence = self._unanswered_at - self.figures.last_answer
        enough = max(_MIN_UNANSWERED, self.share.sessions if self.has_begun else 0)
        others = (each for each in self.tests if not (each.is_dropped or each is test))
        is_about_one_test = self.has_begun and len(self._unanswered_tests) == 1 and any(others)
        if exchange.detail.startswith(OWN_SHORTAGE):
            self._has_run_short = True
            self.stop(exchange.detail)
        elif self.how_it_exited:
            self.stop("the server has exited")
        elif is_about_one_test:
            is_costly = exchange.failure is not NoResponseReason.UNREACHABLE
            test.is_dropped |= is_costly and test.unanswered_in_a_row >= 2 * enough
        elif silence >= _PATIENCE and self._unanswered_calls >= enough:
            calls = count(self._unanswered_calls, "call")
            self.stop(f"nothing was answered for {seconds(silence)}, in which {calls} got {exchange.outcome}")
