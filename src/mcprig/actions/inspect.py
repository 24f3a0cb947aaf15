"""What does the server say about itself, and what does it list?"""

import asyncio

from mcprig.actions.single_session import run_single_session
from mcprig.core.catalog import Catalog, ListKind
from mcprig.core.documents import Inspection, TokenEstimate
from mcprig.core.events import Listener
from mcprig.core.evidence import ListEnd, Listing
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.plan import DEFAULT_SERVER, ClientScript, Plan, ProbeCase, SessionPlan
from mcprig.core.protocol import REVISIONS, ErrorCode
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server
from mcprig.engine import RunContext, execute
from mcprig.schemas.tokens import estimate_tokens, tool_tokens

_EXIT_PATIENCE = 0.0  # nothing was asked of it that it could still be saving


async def inspect(
    server: Server,
    settings: RunSettings,
    listener: Listener,
    stop: asyncio.Event | None = None,
    *,
    try_revisions: bool = False,
    declared: JsonObject | None = None,
) -> Inspection:
    cases = (ProbeCase("open"), ProbeCase("lists"))
    session = SessionPlan(
        id="inspect",
        cases=cases,
        revision=settings.protocol,
        script=ClientScript(capabilities=declared or {}),
        exit_grace=_EXIT_PATIENCE,
    )
    seen = await run_single_session(server, session, settings, listener, stop)
    catalog = Catalog()
    for record in seen.records:
        if isinstance(record, Listing):
            catalog.update(record.kind, seen.redactor.data(record.items))
    costs = {name: tool_tokens(tool) for name, tool in catalog.named(ListKind.TOOLS).items()}
    inspection = Inspection(
        **seen.outcome(),
        tools=catalog.items(ListKind.TOOLS),
        resources=catalog.items(ListKind.RESOURCES),
        resource_templates=catalog.items(ListKind.TEMPLATES),
        prompts=catalog.items(ListKind.PROMPTS),
        tokens=TokenEstimate(total=sum(costs.values()), tools=costs),
    )
    if identity := inspection.server:
        listings = [record for record in seen.records if isinstance(record, Listing)]
        # Many servers have no templates, and say so with -32601.
        whole = {
            each.kind
            for each in listings
            if each.end is ListEnd.COMPLETE or each.pages[-1].code == ErrorCode.METHOD_NOT_FOUND
        }
        inspection.incomplete = [
            kind.method for kind in ListKind if identity.declares(kind.capability) and kind not in whole
        ]
        inspection.tokens.instructions = estimate_tokens(identity.instructions or "")
        if try_revisions and not inspection.interrupted:
            await _try_revisions(inspection, server, settings, listener, stop)
    return inspection


async def _try_revisions(
    inspection: Inspection,
    server: Server,
    settings: RunSettings,
    listener: Listener,
    stop: asyncio.Event | None,
) -> None:
    """`supportedVersions` leaves the legacy revisions out, so each gets a connection of its own."""
    known = {inspection.server.protocol} if inspection.server else set()
    sessions = tuple(
        SessionPlan(id=revision, cases=(ProbeCase("open"),), revision=revision, exit_grace=_EXIT_PATIENCE)
        for revision in REVISIONS
        if revision not in known
    )
    plan = Plan(sessions=sessions, settings=RunSettings(limits=settings.limits))
    report = await execute(RunContext(plan, {DEFAULT_SERVER: server}, stop), listener)
    inspection.interrupted = report.interrupted
    if not report.interrupted:
        inspection.revisions = sorted(known | {identity.protocol for identity in report.servers})
