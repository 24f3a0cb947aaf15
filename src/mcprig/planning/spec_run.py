"""Plans a run of spec files: resolves their servers and models, and lays out their sessions."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from mcprig.core.jsonvalue import digest
from mcprig.core.load import LoadSettings
from mcprig.core.plan import DEFAULT_SERVER, Plan, SessionPlan, SnapshotMode, snapshot_mode
from mcprig.core.policy import ALL_TOOLS, ToolPolicy
from mcprig.core.settings import BaselineEntry
from mcprig.core.steps import WorkbenchStep
from mcprig.core.target import CODE_SUFFIXES, Command, Endpoint, Server, command_of
from mcprig.core.text import count, some_of
from mcprig.engine.resumed import ResumedRun
from mcprig.planning.chosen_tests import ChosenTests, choose_tests, failed_last_time
from mcprig.planning.file_sessions import file_sessions
from mcprig.planning.gates import accepted_collisions, gate_session, require_valid_gates, with_gates
from mcprig.planning.load import remote_notice, require_usable, session_of_tools, with_load
from mcprig.planning.resume import completed_part
from mcprig.planning.run_options import RunOptions, with_resumed_safeguards
from mcprig.planning.server_names import ServerNames
from mcprig.planning.servers import require_sandbox
from mcprig.planning.upstreams import is_cut_off
from mcprig.specs.baseline import ANY_SPEC
from mcprig.specs.lines import Place
from mcprig.specs.spec import Spec
from mcprig.system.paths import relative_path

if TYPE_CHECKING:
    from mcprig.planning.models import ModelSelection

_MAX_LOCATED = 200  # finding a failure's own line takes a slow parser, so later ones get their test's line


class PlannedRun:
    """Reads and checks everything. If this does not raise, the run can start."""

    def __init__(self, paths: Sequence[str], options: RunOptions) -> None:
        self.options = options = with_resumed_safeguards(options)
        self.words = options.words
        self._located = 0
        self._names = ServerNames()
        self.servers = self._names.servers
        self.notes: list[str] = []
        self.models: ModelSelection | None = None  # if a test needs a model
        if load := options.load:
            require_usable(load, options.settings)
        self.specs, chosen = choose_tests(paths or ["."], options) if not load or load.has_spec else ({}, {})
        if options.last_failed:
            chosen = self._last_failed(chosen)
        _reject_shared_baselines(list(self.specs.values()))
        require_valid_gates(self.specs.values())
        by_file = file_sessions(self.specs, chosen, options, self._names)
        sessions = [part for file_session in by_file for part in self._split_by_sandbox(file_session)]
        gates = list(filter(None, (gate_session(each, options.settings.upstream.mode) for each in by_file)))
        for file, spec in self.specs.items():
            if not (chosen[file] or options.server):
                self._names.add_unused(spec)
        if chosen and not by_file:
            self.notes.append("no test was selected")
        shares_a_port = _share_a_port(sessions, self.servers) or _share_a_port(gates, self.servers)
        sessions = self._with_load(sessions, load) if load else self._with_models(sessions)
        sessions = with_gates(sessions, gates, self.specs) if gates else sessions
        self.notes += (f"{file}: {note}" for file, spec in self.specs.items() for note in spec.notes)
        self.label = some_of(list(self.specs) or [each.label for each in self.servers.values()], 3)
        self.spec_digests = {
            file: sha256(spec.source.text.encode()).hexdigest() for file, spec in self.specs.items()
        }
        self._all_sessions = sessions
        if (shard := options.shard) and not load:
            sessions = sessions[shard[0] - 1 :: shard[1]]
            if not sessions:
                self.notes.append(
                    f"this shard is empty: the run has only {count(len(self._all_sessions), 'part')}"
                )
        tools = options.settings.tools
        spec_rates = filter(None, (spec.tools.rate for spec in self.specs.values()))
        rate = tools.rate or min(spec_rates, default=None)
        named_tools = tools if options.restricts_named_calls else ToolPolicy(deny=tools.deny)
        self.plan = Plan(
            command="load" if load else "run",
            load=load,
            shard=shard and (*shard, self._settings_digest()),
            sessions=tuple(sessions),
            settings=structs.replace(
                options.settings,
                tools=structs.replace(tools, rate=rate),
                baseline=self._own_baseline(),
                ignore=options.settings.ignore + accepted_collisions(self.specs.values()),
            ),
            servers=self._names.all,
            concurrency=options.evals.concurrency,
            seed=options.evals.seed,
            sandboxes_agents=options.evals.sandboxes_agents,
            record_mode=options.evals.record_mode,
            min_pass=options.evals.min_pass,
            named_tools=named_tools.over(ALL_TOOLS),
            sandbox=options.sandbox,
            jobs=load.parts if load else 1 if shares_a_port else options.jobs,
            bail=options.bail,
            mutates=options.mutate,
            snapshots=self._snapshot_mode,
            writes_catalogs=options.writes_catalogs,
            eval_flags=options.evals.flags(),
            rerun_words=options.server.words if options.server else "--sandbox" if options.sandbox else "",
        )
        self.notice = remote_notice(self.plan, self.servers) if load else None

    @property
    def digest(self) -> str:
        """Is the same on every machine where the same specs give the same sessions."""
        sessions = [
            (
                session.suite.file if session.load and session.suite else session.id,
                [c.id for c in session.tests],
            )
            for session in self._all_sessions
        ]
        return digest([sorted(self.spec_digests.items()), sessions, *filter(None, [self.options.load])])

    @property
    def _snapshot_mode(self) -> SnapshotMode:
        if self.options.load:
            return SnapshotMode.COMPARE
        return SnapshotMode.UPDATE if self.options.update_snapshots else snapshot_mode(os.environ)

    def _settings_digest(self) -> str:
        """Covers all that decides a verdict, except the server's address, which may differ by machine."""
        options, settings = self.options, self.options.settings
        evals = structs.replace(
            options.evals, max_cost=None, max_total_tokens=None, concurrency=1, overrides=None
        )
        tools = structs.replace(settings.tools, rate=None)
        deciding = structs.replace(settings, baseline=frozenset(), tools=tools)
        switches = [options.sandbox, options.bail, options.restricts_named_calls, self._snapshot_mode]
        return digest([self.digest, evals, deciding, sorted(map(str, settings.baseline)), switches])

    def resumed(self) -> ResumedRun | None:
        run = self.options.resumes
        return completed_part(run, self.plan, self.file_digests()) if run else None

    def file_digests(self) -> dict[str, str]:
        """Of the specs, and of the code that the servers' commands name. A resumed run must have the same."""
        digests = dict(self.spec_digests)
        for command in self.commands():
            for path in (Path(command.cwd or "", word) for word in command.argv):
                if path.suffix in CODE_SUFFIXES:
                    with suppress(OSError, ValueError):
                        digests[relative_path(path)] = sha256(path.read_bytes()).hexdigest()[:16]
        return digests

    def commands(self) -> Iterator[Command]:
        """A server object is imported from the project, like a command with no file among its words."""
        for server in self.servers.values():
            target = server.target
            runs = (target.launch and target.launch.runs) if isinstance(target, Endpoint) else target
            if runs:
                yield runs if isinstance(runs, Command) else Command(argv=("",))

    def _with_load(self, by_file: list[SessionPlan], load: LoadSettings) -> list[SessionPlan]:
        if self.options.server and not load.has_spec:
            self.servers[DEFAULT_SERVER] = self.options.server
            by_file = [session_of_tools(self.options.settings)]
        return with_load(by_file, self.servers, load, self.options.shard)

    def _with_models(self, by_file: list[SessionPlan]) -> list[SessionPlan]:
        if not any(case.needs_a_model for session in by_file for case in session.tests):
            return by_file
        from mcprig.planning.models import ModelSelection

        selection = ModelSelection(self.options.evals, self.options.runs_remotely)
        sessions: list[SessionPlan] = []
        for file_session in by_file:
            assert file_session.suite is not None
            spec = self.specs[file_session.suite.file]
            sessions += selection.sessions(
                spec,
                file_session,
                self.servers,
                self.options.settings.tools,
                self._default_tools(file_session),
            )
        self.models = (
            selection if selection.accesses or any(session.variant for session in sessions) else None
        )
        self.notes += selection.notes
        self.servers = {name: selection.without_keys(server) for name, server in self.servers.items()}
        return sessions

    def _default_tools(self, session: SessionPlan) -> ToolPolicy:
        """What an agent may run where nobody has chosen. A write that cannot leave is safe."""
        settings = self.options.settings
        upstream = settings.upstream.over(session.suite.upstream if session.suite else None)
        servers = (self.servers[name] for name in session.server_names)
        mode = settings.upstream.mode_for(upstream)
        is_safe = all(
            is_cut_off(each.in_sandbox() if session.needs_sandbox else each, upstream, mode)
            for each in servers
        )
        return ALL_TOOLS if is_safe else ToolPolicy()

    def _last_failed(self, chosen: ChosenTests) -> ChosenTests:
        if any((again := failed_last_time(chosen)).values()):
            return again
        self.notes.append("none of these tests failed last time, so all of them ran")
        return chosen

    def _split_by_sandbox(self, file_session: SessionPlan) -> list[SessionPlan]:
        """Tests with `sandbox: true` get processes of their own, unless the file's are confined anyway."""
        assert file_session.suite is not None
        servers = [self.servers[name] for name in file_session.suite.servers.values()]
        cases = [case for case in file_session.tests if not case.gate]
        if not cases:
            return []
        file_session = structs.replace(file_session, cases=tuple(cases))
        marked = {case.id for case in cases if case.needs_sandbox and not case.skip}
        if not marked or all(server.is_sandboxed for server in servers):
            return [file_session]
        if not all(command_of(server.target) for server in servers):
            reason = "it runs only in a sandbox, which cannot confine a URL or a server object"
            cases = [structs.replace(case, skip=reason) if case.id in marked else case for case in cases]
            return [structs.replace(file_session, cases=tuple(cases))]
        if not self.options.runs_remotely:
            require_sandbox(servers[0].target)
        plain = structs.replace(file_session, cases=tuple(case for case in cases if case.id not in marked))
        marked_cases = tuple(case for case in cases if case.id in marked)
        confined = structs.replace(
            file_session, id=f"{file_session.id} [sandbox]", cases=marked_cases, needs_sandbox=True
        )
        return [plain, confined] if plain.cases else [confined]

    def _own_baseline(self) -> frozenset[BaselineEntry]:
        baseline = self.options.settings.baseline
        if len(self._names.all) > 1 and any(entry[3] == ANY_SPEC for entry in baseline):
            self.notes.append(
                "the baseline does not say which server had each finding. Save one with `mcprig run --json`."
            )
        return self._names.in_own_names(baseline, self.specs)

    def locate(self, file: str, place: Place) -> int | None:
        self._located += 1
        return self.specs[file].source.lines.of(place) if self._located <= _MAX_LOCATED else None


def _reject_shared_baselines(specs: list[Spec]) -> None:
    """Workbench keeps every spec's baselines in one folder, by name."""
    owners: dict[str, tuple[Spec, WorkbenchStep]] = {}
    for spec, case in [(each, case) for each in specs if each.is_workbench for case in each.tests]:
        (step,) = case.steps
        assert isinstance(step, WorkbenchStep)
        for name in (each.get("name", case.id) for each in step.assertions if each["kind"] == "snapshot"):
            owner, other = owners.setdefault(name, (spec, step))
            if owner is not spec and (other.request, other.arguments) != (step.request, step.arguments):
                message = f"{owner.suite.file} has a snapshot named {name!r} too. Give this one a `name`."
                raise spec.source.error(message, ("tests", case.index))


def _share_a_port(sessions: list[SessionPlan], servers: dict[str, Server]) -> bool:
    """Two files that each start something on one port cannot run at once."""
    if len(sessions) < 2:
        return False
    ports: list[str] = []
    for session in sessions:
        assert session.suite is not None
        own = (service for case in session.tests for service in case.services)
        readiness = (service.ready for service in (*session.suite.services, *own))
        targets = (servers[name].target for name in session.suite.servers.values())
        started = (target.url for target in targets if isinstance(target, Endpoint) and target.launch)
        addresses = (*(f":{ready.port}" if ready.port else ready.url or "" for ready in readiness), *started)
        ports += {port for address in addresses for port in re.findall(r":([1-9]\d*)", address)[:1]}
    return len(ports) > len(set(ports))
