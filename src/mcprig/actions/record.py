"""Stands between a host and its server, and writes what happens as a spec of regression tests."""

import asyncio
import sys
from itertools import count
from pathlib import Path

from msgspec import Struct

from mcprig.actions.new_tests import NewTestWriter
from mcprig.core.catalog import ListKind, is_read_only
from mcprig.core.errors import UsageError
from mcprig.core.evidence import Exchange, Stderr
from mcprig.core.finding import Level
from mcprig.core.jsonvalue import JsonObject, as_object, compact
from mcprig.core.protocol import VERBS
from mcprig.core.record import Record
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server, ServerFlags
from mcprig.core.templates import escaped
from mcprig.core.text import one_line
from mcprig.drafting.stability import StableExpectations
from mcprig.engine.live_session import LiveSession
from mcprig.engine.scheduling import run_until_stopped
from mcprig.matchers import Observed
from mcprig.specs.discover import read_spec
from mcprig.specs.saving import change_spec
from mcprig.specs.spec import Spec
from mcprig.store.user_files import NotSaved
from mcprig.wire.answers import ClientAnswers
from mcprig.wire.proxy.over_stdio import serve_stdio
from mcprig.wire.proxy.relay import OPENINGS, Relay

_HOSTS_DECIDE = 86_400.0  # how long a request may take
_INCIDENTAL = {"name": "", "skip": "", "sandbox": ""}


class RecordOptions(Struct, frozen=True, kw_only=True):
    output: Path | None
    settings: RunSettings = RunSettings()  # its `tools` are those whose tests are not skipped


class SessionRecorder:
    def __init__(self, naming: ServerFlags, server: Server, options: RecordOptions) -> None:
        self._server, self._options = server, options
        self._output = output = options.output
        if output and output.exists():
            _refuse_unsuitable(read_spec(output))
        self._new_tests = NewTestWriter(naming, server, output)
        self._skipped_write: str | None = None
        self._stability = StableExpectations.for_server(server)

    async def record(self, _: object, stop: asyncio.Event) -> None:
        self._live = live = LiveSession(self._server, self._options.settings, ClientAnswers())
        live.session.recorder.watcher = _pass_stderr_on
        relay = Relay(live.session, "default", timeout=self._options.settings.limits.timeout or _HOSTS_DECIDE)
        relay.on_exchange = self._note
        try:
            await run_until_stopped([serve_stdio(relay)], stop)
        finally:
            await live.session.close(2)
            self._tell_findings()

    def _tell_findings(self) -> None:
        for finding in self._live.verify().findings:
            if finding.level is not Level.INFO:
                _say(f"{finding.level} {finding.rule}: {finding.message}")

    def _note(self, exchange: Exchange) -> None:
        """At once, since a host may end us with no warning."""
        if exchange.method not in OPENINGS:  # until that has ended, the revision is not known
            self._tell_findings()
        is_whole = exchange.response and (exchange.result or {}).get("resultType") != "input_required"
        if self._output and exchange.method in VERBS and exchange.subject and is_whole:
            try:
                self._add(self._test_of(exchange), self._output)
            except NotSaved as refusal:
                self._output = refusal.beside  # or each later test would get a file of its own
                _say(f"{refusal}, where the next tests go too")
            except UsageError as error:
                _say(f"a test was not saved: {error}")

    def _test_of(self, exchange: Exchange) -> JsonObject:
        redact, verb, subject = self._live.redactor.data, VERBS[exchange.method], exchange.subject or ""
        arguments = redact(as_object(exchange.params.get("arguments")))
        observed = Observed(exchange.method, redact(exchange.result), redact(exchange.error))
        expect = self._stability.for_result(observed)
        tool = self._live.session.catalog.named(ListKind.TOOLS).get(subject, {"name": subject})
        skip = None
        if "inputResponses" in exchange.params:
            skip = "TODO: it asked for input. Give the answers under `client`"
        elif verb == "call" and (refusal := self._options.settings.tools.refusal(tool)):
            skip = f"TODO: running it again may change real data: it is {refusal}"
            self._skipped_write = subject if exchange.succeeded else self._skipped_write
        elif self._skipped_write:
            skip = (
                f"TODO: it may depend on {redact(self._skipped_write)}, which came before it and is skipped"
            )
        test = {
            "name": one_line(f"{redact(subject)} {compact(arguments) if arguments else ''}", 70).replace(
                "${", "{"
            ),
            "skip": skip,
        }
        return {
            key: value
            for key, value in (
                test | escaped({verb: redact(subject), "with": arguments, "expect": expect})
            ).items()
            if value
        }

    def _may_write(self, test: JsonObject) -> bool:
        tools = self._live.session.catalog.named(ListKind.TOOLS)
        return "call" in test and not is_read_only(tools.get(test["call"], {}))

    def _add(self, recorded: JsonObject, path: Path) -> None:
        """The file is read anew each time: a host may run several of us, and its owner may be editing it."""
        entry = self._new_tests.entry
        told = len(entry.warnings)

        def document(spec: Spec | None) -> JsonObject:
            test = self._new_tests.native(recorded, spec, may_write=self._may_write(recorded))
            if spec is None:
                return {"server": entry.native(None), "tests": [test]}
            _refuse_unsuitable(spec)
            if any(
                as_object(old) | _INCIDENTAL == test | _INCIDENTAL for old in spec.source.document["tests"]
            ):
                return spec.source.document
            taken = {case.id for case in spec.tests}
            names = (test["name"] + (f" ({number})" if number > 1 else "") for number in count(1))
            return spec.with_tests([test | {"name": next(name for name in names if name not in taken)}])

        change_spec(path, document, "Recorded by mcprig record.")
        for warning in entry.warnings[told:]:
            _say(warning)


def _refuse_unsuitable(spec: Spec) -> None:
    if spec.is_workbench or len(spec.servers) > 1:
        raise UsageError("tests are added only to a native spec with one server", spec.suite.file)


def _pass_stderr_on(record: Record) -> None:
    if type(record) is Stderr:
        sys.stderr.write(record.text)
        sys.stderr.flush()


def _say(text: str) -> None:
    print(f"mcprig: {one_line(text, 400)}", file=sys.stderr, flush=True)
