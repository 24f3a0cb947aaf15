"""What stands in for the APIs of one run's servers. Its files are read before anything starts."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from mcprig.core.credentials import find_secrets, merged
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import compact
from mcprig.core.plan import Plan, SessionPlan, SuiteConfig
from mcprig.core.results import UpstreamSummary
from mcprig.core.target import Command, Endpoint, Server, command_of
from mcprig.core.text import some_of
from mcprig.core.upstream import SpecUpstream, UpstreamEntry, UpstreamMode
from mcprig.sandbox.download import download
from mcprig.specs.cassettes import cassette_path, read_cassette, readable_cassette, write_cassette
from mcprig.specs.files import read_env_file, read_text
from mcprig.system.variables import over_environment
from mcprig.upstream.cassettes import READS, Cassette, CassettePlayer
from mcprig.upstream.recording import CassetteRecorder
from mcprig.upstream.stand_in import StandIn
from mcprig.wire.recorder import Recorder

if TYPE_CHECKING:
    from mcprig.upstream.openapi import ApiDocument

_NOTHING = SpecUpstream(entry=UpstreamEntry())
_CONTAINERS = ("docker", "podman")


def require_interceptable(server: Server) -> None:
    command, target = command_of(server.target), server.target
    if command and command.is_confined:
        what = "a workspace's server, which has no network"
    elif command and command.program_name in _CONTAINERS:
        what = "a server in a container. Name the program that it runs"
    elif command:
        return
    elif isinstance(target, Endpoint) and not target.launch:
        what = (
            "a server at a URL, which it did not start. Name the command, or a spec with `command` and `url`"
        )
    else:
        what = "a server object, which shares its process. Name the command that starts it"
    raise UsageError(
        f"mcprig cannot intercept the requests of {what}. With --upstream live they go out, unseen."
    )


class RunUpstreams:
    def __init__(self, plan: Plan, servers: Mapping[str, Server], variables: Mapping[str, str]) -> None:
        self._plan, self._servers, self._variables = plan, servers, variables
        self._settings = plan.settings.upstream
        self._documents: dict[str, ApiDocument] = {}
        self._cassettes: dict[str, dict[str | None, Cassette]] = {}  # by folder, and then by test
        self._recorders: dict[str, tuple[SpecUpstream, CassetteRecorder]] = {}
        self._downloads: dict[tuple[str, ...], str | None] = {}
        self._downloading = asyncio.Lock()
        for session in filter(plan.has_upstream, plan.sessions):
            for name in session.server_names:
                require_interceptable(servers[name])
            self._read_files(plan.upstream_of(session) or _NOTHING, session.suite)
        writes_its_own_tests = plan.command in ("generate", "ui")
        if self._settings.mode is UpstreamMode.RECORD and not (self._recorders or writes_its_own_tests):
            raise UsageError(
                "--upstream record writes the cassettes of a spec that has `upstream: {cassette: true}`. "
                "It goes with `run`, `init` and `generate --depth deep`."
            )

    def _read_files(self, spec: SpecUpstream, suite: SuiteConfig | None) -> None:
        for name in filter(None, (*spec.documents, self._settings.openapi)):
            if name not in self._documents:
                from mcprig.specs.openapi import read_openapi

                self._documents[name] = read_openapi(Path(name))
        if not (folder := spec.cassettes) or folder in self._cassettes:
            return
        if self._settings.mode is not UpstreamMode.RECORD:
            found = {test: read_cassette(cassette_path(folder, test)) for test in (None, *spec.tests)}
            self._cassettes[folder] = {test: cassette for test, cassette in found.items() if cassette}
        elif self._plan.command == "run" and suite and folder not in self._recorders:
            self._recorders[folder] = spec, CassetteRecorder(read_text(Path(suite.file)))

    def stand_in_for(self, session: SessionPlan, recorder: Recorder) -> StandIn | None:
        if not self._plan.has_upstream(session):
            return None
        own = self._plan.upstream_of(session)
        spec, mode = own or _NOTHING, self._settings.mode_for(own)
        stand_in = StandIn(self._settings, spec, mode, self._plan.settings.limits, recorder, self._documents)
        has_answers = own or session.suite or mode is not UpstreamMode.FAULTS
        stand_in.needs_answers = bool(has_answers) and not session.makes_up_calls
        if spec.cassettes in self._cassettes:
            stand_in.player = CassettePlayer(self._cassettes[spec.cassettes], spec.tests)
        if spec.cassettes in self._recorders:
            stand_in.recorder = self._recorders[spec.cassettes][1]
        elif mode is UpstreamMode.RECORD:  # it writes nothing, but learns the secrets in the answers
            stand_in.recorder = CassetteRecorder()
        return stand_in

    def summary(self) -> UpstreamSummary:
        plan = self._plan
        sessions = list(filter(plan.has_upstream, plan.sessions))
        specs = [plan.upstream_of(session) or _NOTHING for session in sessions]
        is_sandboxed = all(
            session.needs_sandbox or self._servers[name].is_sandboxed
            for session in sessions
            for name in session.server_names
        )
        made_up = sorted({name for spec in specs for name in spec.made_up})
        return UpstreamSummary(self._settings.mode_for(_NOTHING), is_sandboxed, made_up_variables=made_up)

    async def download(self, command: Command) -> str | None:
        """Lets npx or uvx fetch the server, once in a run. Returns what it said, if it failed."""
        async with self._downloading:
            if command.argv not in self._downloads:
                self._downloads[command.argv] = await download(command, self._plan.settings.limits)
        return self._downloads[command.argv]

    def save_cassettes(self) -> list[str]:
        """Returns warnings. Nothing is written before the end, so an interrupted run changes nothing."""
        known = {value: name for server in self._servers.values() for value, name in server.secrets.items()}
        known = merged(known, *map(_secrets_in_dotenv, self._servers.values()))
        environment, kept = over_environment(self._variables), []
        warnings = []
        for folder, (spec, recorder) in self._recorders.items():
            variables = {name: environment[name] for name in spec.variables if name in environment}
            for test, cassette in recorder.cassettes(known, variables).items():
                path = cassette_path(folder, test)
                old = readable_cassette(path)
                if test is None:
                    is_whole = not recorder.failed and recorder.tests.keys() >= set(spec.tests)
                    if old and not (is_whole or recorder.failed) and _writes_of(cassette) - _writes_of(old):
                        warnings.append(
                            f"{path} has new answers to the file's setup, which the other tests' cassettes "
                            "may not fit. Record the whole file"
                        )
                    cassette = _start_up(
                        cassette, None if is_whole else old, prefers_old=bool(recorder.failed)
                    )
                elif old and test in recorder.failed:
                    kept.append(test)
                    continue
                if cassette.requests or cassette.variables or old:
                    write_cassette(path, cassette)
        if kept:
            warnings.append(f"the old cassette was kept, since the test did not pass: {some_of(kept)}")
        return warnings


def _secrets_in_dotenv(server: Server) -> dict[str, str]:
    """Many servers read their key from this file themselves, so that mcprig was never told of it."""
    command = command_of(server.target)
    with suppress(UsageError):
        return find_secrets(read_env_file(Path((command and command.cwd) or "", ".env")).items())
    return {}


def _writes_of(cassette: Cassette) -> set[str]:
    return {compact(each) for each in cassette.requests if each.request.partition(" ")[0] not in READS}


def _start_up(new: Cassette, old: Cassette | None, prefers_old: bool) -> Cassette:
    """Each process starts in the same way, and a run of some tests must not lose what the others need."""
    first, second = (old, new) if old and prefers_old else (new, old)
    taken = {compact([each.request, each.details]) for each in first.requests}
    others = (
        each
        for each in (second.requests if second else ())
        if compact([each.request, each.details]) not in taken
    )
    new.requests = list({compact(each): each for each in (*first.requests, *others)}.values())
    new.variables = dict(sorted(((old.variables if old else {}) | new.variables).items()))
    return new
