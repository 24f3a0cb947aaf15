"""Builds a package, installs it and checks its server, and gathers what the requirements read."""

import asyncio

from mcprig.actions.check import CheckOptions
from mcprig.actions.inspect import inspect
from mcprig.actions.ready.packaged_server import (
    Invocation,
    as_a_host_starts_it,
    choose_program,
    command_to_repeat,
    server_for,
)
from mcprig.actions.ready.request import ReadyRequest
from mcprig.actions.ready.run import ReadyRun
from mcprig.changes.catalogs import list_changes
from mcprig.core.catalog import ListKind
from mcprig.core.changes import Change
from mcprig.core.checklist import Destination
from mcprig.core.documents import Inspection
from mcprig.core.packages import Ecosystem, PackagingFailure
from mcprig.core.secrets import redactor_for
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server
from mcprig.engine.scheduling import run_until_stopped
from mcprig.packaging.builder import PackageBuilder
from mcprig.packaging.npm import NpmBuilder
from mcprig.packaging.pypi import PypiBuilder
from mcprig.packaging.source import PackageSource
from mcprig.planning.upstreams import deepened
from mcprig.requirements.checked import CheckedServer
from mcprig.requirements.package.archive import needs_node_named
from mcprig.requirements.package.evidence import PackageEvidence


class TrialInstall:
    def __init__(
        self, ready: ReadyRun, request: ReadyRequest, source: PackageSource, invocation: Invocation
    ) -> None:
        self._ready, self._request, self._source, self._invocation = ready, request, source, invocation
        self._checkout: Inspection | None = None
        self._is_graded = Destination.PACKAGE in request.targets

    async def run(self, options: CheckOptions) -> PackageEvidence:
        kind = NpmBuilder if self._source.ecosystem is Ecosystem.NPM else PypiBuilder
        self._builder: PackageBuilder = kind(self._source, self._request.build_timeout, self._ready.begin)
        self._evidence = PackageEvidence(self._builder.package)
        try:
            await self._builder.build()
            if self._builder.package.archive:
                await self._install_and_check(options)
        finally:
            self._builder.remove()
        return self._evidence

    async def _install_and_check(self, options: CheckOptions) -> None:
        builder, evidence = self._builder, self._evidence
        evidence.program = choose_program(builder.package, self._request.program or self._invocation.program)
        evidence.made_up = self._invocation.made_up
        beside = [builder.ask_index(), self._list_checkout()] if self._is_graded else []
        await run_until_stopped([builder.install(), *beside])
        if not (builder.package.is_installed and (argv := self._installed_command())):
            return
        discarded = builder.discard_checkout()
        try:
            builder.protect_install()
            server, evidence.unprotected = as_a_host_starts_it(
                self._request, argv, self._invocation, builder.home
            )
            name = "package" if self._is_graded or self._request.directories else "registry"
            evidence.checked = await self._ready.check(
                name, server, options, command_to_repeat(self._request)
            )
        finally:
            await asyncio.shield(discarded)
        if evidence.checked.identity is None and evidence.failures[0].has_exited:
            elsewhere = server_for(self._request, argv, self._invocation, builder.empty_folder())
            evidence.opens_if_writable = (await self._inspect(elsewhere)).server is not None
        elif self._checkout:
            evidence.differences = _differences(self._checkout, evidence.checked)

    def _installed_command(self) -> tuple[str, ...]:
        evidence = self._evidence
        if not (evidence.program and (path := self._builder.installed_program(evidence.program)).is_file()):
            return ()
        # The rest can still be checked, and no shell is made to run JavaScript.
        return ("node", str(path)) if needs_node_named(evidence) else (str(path),)

    async def _list_checkout(self) -> None:
        evidence, server = self._evidence, self._request.server
        if server is None and evidence.program:
            try:
                argv = ("node",) * needs_node_named(evidence) + await self._builder.checkout_command(
                    evidence.program
                )
            except PackagingFailure as failure:
                evidence.differences = f"the checkout could not be started: {failure.message}"
                return
            server = server_for(self._request, argv, self._invocation, self._builder.checkout)
        if server:
            inspection = await self._inspect(server)
            evidence.checkout_opened = inspection.server is not None
            evidence.differences = "the checkout's server did not give its lists"
            self._checkout = inspection if inspection.server and not inspection.incomplete else None

    async def _inspect(self, server: Server) -> Inspection:
        """It is confined wherever the check is."""
        own = self._request.check
        settings = RunSettings(limits=own.settings.limits, protocol=own.settings.protocol)
        if own.deep:
            server = deepened(server, RunSettings())[0]
        return await inspect(server, settings, lambda _: None)


def _differences(checkout: Inspection, packaged: CheckedServer) -> list[Change]:
    redactor, changes = redactor_for([packaged.server]), list[Change]()
    lists = (checkout.tools, checkout.resources, checkout.resource_templates, checkout.prompts)
    for kind, items in zip(ListKind, lists, strict=True):
        before = {kind.name_of(item): item for item in items}
        after = {kind.name_of(item): item for item in redactor.data(packaged.catalog.items(kind))}
        changes += list_changes(kind, before, after)
    return changes
