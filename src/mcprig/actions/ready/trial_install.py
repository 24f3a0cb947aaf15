"""Builds a package, installs it and checks its server, and gathers what the requirements read."""

import asyncio
from codecs import BOM_UTF8
from itertools import zip_longest
from pathlib import Path

from mcprig.actions.check import CheckOptions
from mcprig.actions.inspect import inspect
from mcprig.actions.ready.invocation import EntryReader, Invocation
from mcprig.actions.ready.packaged_server import (
    as_a_host_starts_it,
    choose_program,
    given_variables,
    server_for,
)
from mcprig.actions.ready.request import ReadyRequest
from mcprig.actions.ready.run import ReadyRun
from mcprig.changes.catalogs import list_changes
from mcprig.core.catalog import ListKind
from mcprig.core.changes import Change
from mcprig.core.checklist import Destination
from mcprig.core.documents import Inspection
from mcprig.core.jsonvalue import JsonObject, as_text
from mcprig.core.packages import Ecosystem, PackagingFailure
from mcprig.core.secrets import redactor_for
from mcprig.core.server_json import ListedPackage
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server
from mcprig.engine.scheduling import run_until_stopped
from mcprig.packaging.npm import NpmBuilder
from mcprig.packaging.pypi import PypiBuilder
from mcprig.packaging.source import PackageSource
from mcprig.planning.upstreams import deepened
from mcprig.requirements.checked import CheckedServer
from mcprig.requirements.package.archive import needs_node_named
from mcprig.requirements.package.evidence import PackageEvidence

_Start = tuple[PackageEvidence, Invocation]


class TrialInstall:
    def __init__(self, ready: ReadyRun, request: ReadyRequest, source: PackageSource, reproduce: str) -> None:
        self._ready, self._request, self._reproduce = ready, request, reproduce
        kind = NpmBuilder if source.ecosystem is Ecosystem.NPM else PypiBuilder
        self._builder = kind(source, request.build_timeout, ready.begin)
        self._builder.is_for_sandbox = request.launch.sandbox or request.check.deep
        self._checkout: Inspection | None = None

    async def run(self, entries: list[ListedPackage], options: CheckOptions | None) -> list[PackageEvidence]:
        """Starts it once for each entry, or just once. With `options`, the first start is a whole check."""
        builder = self._builder
        evidence = [PackageEvidence(builder.package) for _ in range(len(entries) or 1)]
        try:
            await builder.build()
            if builder.package.archive:
                starts = [self._prepare(*pair) for pair in zip_longest(evidence, entries)]
                is_graded = options and Destination.PACKAGE in self._request.targets
                beside = [builder.ask_index(), self._list_checkout(*starts[0])] if is_graded else []
                await run_until_stopped([builder.install(), *beside])
                if builder.package.is_installed:
                    await self._start_all(starts, options)
        finally:
            builder.remove()
        return evidence

    def _prepare(self, evidence: PackageEvidence, entry: ListedPackage | None) -> _Start:
        request, invocation = self._request, Invocation(arguments=list(self._request.arguments))
        if entry:
            reader = EntryReader(entry, given_variables(request.launch), self._builder.empty_folder())
            invocation = reader.invocation(evidence.archive.programs, request.arguments)
        evidence.program = choose_program(evidence.package, request.program or invocation.program)
        evidence.made_up = invocation.made_up
        evidence.variables = [*invocation.env, *given_variables(request.launch)]
        evidence.not_started = invocation.obstacle or evidence.not_started
        return evidence, invocation

    async def _start_all(self, starts: list[_Start], options: CheckOptions | None) -> None:
        discarded = self._builder.discard_checkout()
        try:
            self._own_folders = self._builder.protect_install()
            for number, start in enumerate(starts):
                await self._start(*start, None if number else options)
        finally:
            await asyncio.shield(discarded)

    async def _start(
        self, evidence: PackageEvidence, invocation: Invocation, options: CheckOptions | None
    ) -> None:
        builder, request = self._builder, self._request
        if invocation.obstacle or not evidence.program:
            return
        if not (path := builder.installed_program(evidence.program)).is_file():
            return
        if evidence.archive.files.get(evidence.archive.programs[evidence.program], b"").startswith(
            BOM_UTF8 + b"#!"
        ):
            evidence.not_started = "not even Node.js reads a #! line after a byte order mark"
            return
        # The rest can then still be checked, and no shell is made to run JavaScript.
        script = Path(evidence.package.install_folder, evidence.archive.programs[evidence.program])
        argv = ("node", str(script)) if needs_node_named(evidence) else (str(path),)
        server, evidence.unprotected = as_a_host_starts_it(
            request, argv, invocation, builder.hosts_folder, self._own_folders
        )
        if options:
            evidence.record(await self._ready.check("package", server, options, self._reproduce))
        else:
            evidence.record(await self._ready.open(self._confined(server), self._settings))
        if not evidence.has_opened and evidence.failures[0].has_exited:
            elsewhere = server_for(request, argv, invocation, builder.empty_folder())
            evidence.opens_if_writable = (await self._inspect(elsewhere)).server is not None
        elif options and self._checkout:
            evidence.differences = _differences(self._checkout, evidence.started())

    async def _list_checkout(self, evidence: PackageEvidence, invocation: Invocation) -> None:
        server = self._request.server
        if server is None and evidence.program and not invocation.obstacle:
            try:
                argv = await self._builder.checkout_command(evidence.program)
            except PackagingFailure as failure:
                evidence.differences = f"the checkout could not be started: {failure.message}"
                return
            argv = ("node", argv[-1]) if needs_node_named(evidence) else argv
            server = server_for(self._request, argv, invocation, self._builder.checkout)
        if server:
            inspection = await self._inspect(server)
            evidence.checkout_opened = inspection.server is not None
            evidence.differences = "the checkout's server did not give its lists"
            self._checkout = inspection if inspection.server and not inspection.incomplete else None

    @property
    def _settings(self) -> RunSettings:
        own = self._request.check.settings
        return RunSettings(limits=own.limits, protocol=own.protocol)

    def _confined(self, server: Server) -> Server:
        """It is in a sandbox wherever the check is."""
        return deepened(server, RunSettings())[0] if self._request.check.deep else server

    async def _inspect(self, server: Server) -> Inspection:
        return await inspect(self._confined(server), self._settings, lambda _: None)


def _differences(checkout: Inspection, packaged: CheckedServer) -> list[Change]:
    redactor, changes = redactor_for([packaged.server]), list[Change]()
    lists = (checkout.tools, checkout.resources, checkout.resource_templates, checkout.prompts)
    for kind, items in zip(ListKind, lists, strict=True):
        before = {kind.name_of(item): _without_layout(item) for item in items}
        after = {
            kind.name_of(item): _without_layout(item) for item in redactor.data(packaged.catalog.items(kind))
        }
        changes += list_changes(kind, before, after)
    return changes


def _without_layout(item: JsonObject) -> JsonObject:
    """Versions of Python and of its SDK indent a docstring in different ways."""
    return item | {"description": " ".join(as_text(item.get("description")).split())}
