"""Stands between a host and its server, and writes what happens as a spec of regression tests."""

import asyncio
import sys
from itertools import count
from pathlib import Path

from msgspec import structs

from mcprig.actions.new_tests import NewTestWriter, regression_test, require_single_server_native
from mcprig.core.catalog import ListKind, is_read_only
from mcprig.core.errors import UsageError
from mcprig.core.evidence import Exchange, Stderr
from mcprig.core.finding import Level
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.protocol import VERBS, ErrorCode
from mcprig.core.record import EvidenceRecord
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server, ServerFlags
from mcprig.core.text import one_line
from mcprig.drafting.stability import StableExpectations, is_cursor
from mcprig.engine.live_session import LiveSession
from mcprig.engine.scheduling import run_until_stopped
from mcprig.matchers import Observed
from mcprig.rules.error_texts import is_obstacle, is_servers_failure, is_temporary
from mcprig.rules.result_meaning import unmarked_failure
from mcprig.specs.discover import read_spec
from mcprig.specs.saving import change_spec
from mcprig.specs.spec import Spec
from mcprig.store.user_files import NotSaved
from mcprig.wire.answers import ClientAnswers
from mcprig.wire.proxy.over_stdio import serve_stdio
from mcprig.wire.proxy.relay import OPENINGS, Relay

_DEFAULT_TIMEOUT = 86_400.0  # in effect none, since the host decides how long a request may take
_IGNORED_KEYS = {"name": "", "skip": "", "sandbox": ""}  # when looking for a duplicate test
_CANNOT_ADD = "tests are added only to a native spec with one server"


class SpecRecorder:
    def __init__(
        self, server_flags: ServerFlags, server: Server, settings: RunSettings, output: Path | None
    ) -> None:
        """Every call goes through. `settings.tools` says only which tools get a test that is not skipped."""
        self._server, self._settings, self._output = server, settings, output
        if output and output.exists():
            require_single_server_native(read_spec(output), _CANNOT_ADD)
        self._new_tests = NewTestWriter(server_flags, server, output, settings)
        self._skipped_write: str | None = None
        self._stability = StableExpectations.for_server(server)

    async def record(self, _: object, stop: asyncio.Event) -> None:
        self._live = live = LiveSession(self._server, self._settings, ClientAnswers())
        live.session.recorder.watcher = _forward_stderr
        relay = Relay(live.session, "default", timeout=self._settings.limits.timeout or _DEFAULT_TIMEOUT)
        relay.on_exchange = self._on_exchange
        try:
            await run_until_stopped([serve_stdio(relay)], stop)
        finally:
            await live.session.close(2)
            self._print_findings()

    def _print_findings(self) -> None:
        for finding in self._live.verify().findings[self._live]:
            if finding.level is not Level.INFO:
                _warn(f"{finding.level} {finding.rule}: {finding.message}")

    def _on_exchange(self, exchange: Exchange) -> None:
        """Saves the test at once, since a host may kill this process without warning."""
        if exchange.method not in OPENINGS:  # the revision is not known until the handshake has ended
            self._print_findings()
        is_complete = exchange.response and (exchange.result or {}).get("resultType") != "input_required"
        if self._output and exchange.method in VERBS and exchange.subject and is_complete:
            try:
                self._add(self._test_of(exchange), self._output)
            except NotSaved as refusal:
                self._output = refusal.beside  # or each later test would get a file of its own
                _warn(f"{refusal}, where the next tests go too")
            except UsageError as error:
                _warn(f"a test was not saved: {error}")

    def _test_of(self, exchange: Exchange) -> JsonObject:
        redact, verb, subject = self._live.redactor.data, VERBS[exchange.method], exchange.subject or ""
        arguments = redact(as_object(exchange.params.get("arguments")))
        observed = Observed(exchange.method, redact(exchange.result), redact(exchange.error))
        expect = self._stability.for_result(observed)
        tool = self._live.session.catalog.named(ListKind.TOOLS).get(subject, {"name": subject})
        has_failed = not exchange.succeeded or unmarked_failure(exchange)
        is_internal_error = exchange.code == ErrorCode.INTERNAL_ERROR  # its text may hide the exception
        skip = None
        if "inputResponses" in exchange.params:
            skip = "TODO: it asked for input. Give the answers under `client`"
        elif verb == "call" and (refusal := self._settings.tools.refusal(tool)):
            skip = f"TODO: running it again may change real data: it is {refusal}"
            self._skipped_write = subject if exchange.succeeded else self._skipped_write
        elif is_internal_error or (has_failed and not _is_a_refusal(observed.text, arguments)):
            skip = f"TODO: the server failed, which is nothing to expect: {one_line(observed.text, 120)}"
            expect = {}
            _warn(f"the test of {redact(subject)} is skipped, since it failed: {observed.text}")
        elif cursor := next((key for key, value in arguments.items() if is_cursor(key, value)), None):
            skip = (
                f"TODO: its {cursor} may not hold in another run. Take it from an earlier step, with `save`"
            )
        elif self._skipped_write:
            skip = (
                f"TODO: it may depend on {redact(self._skipped_write)}, which came before it and is skipped"
            )
        return regression_test(verb, redact(subject), arguments, expect, skip)

    def _may_write(self, test: JsonObject) -> bool:
        tools = self._live.session.catalog.named(ListKind.TOOLS)
        return "call" in test and not is_read_only(tools.get(test["call"], {}))

    def _add(self, recorded: JsonObject, path: Path) -> None:
        """Rereads the file each time, since another recorder or the user may have changed it."""
        entry = self._new_tests.entry
        already_printed = len(entry.warnings)

        def document(spec: Spec | None) -> JsonObject:
            test = self._new_tests.native(recorded, spec, may_write=self._may_write(recorded))
            if spec is None:
                return {**entry.header(structs.replace(self._settings, protocol=None)), "tests": [test]}
            require_single_server_native(spec, _CANNOT_ADD)
            existing = (as_object(old) | _IGNORED_KEYS for old in spec.source.document["tests"])
            if test | _IGNORED_KEYS in existing:
                return spec.source.document
            taken = {case.id for case in spec.tests}
            names = (test["name"] + (f" ({number})" if number > 1 else "") for number in count(1))
            return spec.with_tests([test | {"name": next(name for name in names if name not in taken)}])

        change_spec(path, document, "Recorded by mcprig record.")
        for warning in entry.warnings[already_printed:]:
            _warn(warning)


def _is_a_refusal(error: str, arguments: JsonObject) -> bool:
    """Whether a healthy server would give this error again."""
    return not any(test(error, arguments) for test in (is_servers_failure, is_obstacle, is_temporary))


def _forward_stderr(record: EvidenceRecord) -> None:
    if type(record) is Stderr:
        sys.stderr.write(record.text)
        sys.stderr.flush()


def _warn(text: str) -> None:
    print(f"mcprig: {one_line(text, 400)}", file=sys.stderr, flush=True)
