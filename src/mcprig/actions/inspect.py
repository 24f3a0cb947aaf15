"""What does the server say about itself, and what does it list?"""

import asyncio

from mcprig.actions.single_session import run_single_session
from mcprig.core.catalog import Catalog, ListKind
from mcprig.core.client_script import ClientScript
from mcprig.core.documents import Inspection, TokenEstimate
from mcprig.core.events import Listener
from mcprig.core.evidence import ListEnd, Listing
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.plan import DEFAULT_SERVER, Plan, ProbeCase, SessionPlan
from mcprig.core.protocol import REVISIONS, ErrorCode
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server
from mcprig.engine import RunContext, execute
from mcprig.schemas.tokens import estimate_tokens, tool_tokens

_EXIT_GRACE = 0.0  # listing gives the server nothing to save before it exits


async def inspect(
    server: Server,
    settings: RunSettings,
    listener: Listener,
    stop: asyncio.Event | None = None,
    *,
    try_revisions: bool = False,
    declared: JsonObject | None = None,
) -> Inspection:
    session = SessionPlan(
        id="inspect",
        cases=(ProbeCase("open"), ProbeCase("lists")),
        revision=settings.protocol,
        script=ClientScript(capabilities=declared or {}),
        exit_grace=_EXIT_GRACE,
    )
    outcome = await run_single_session(server, session, settings, listener, stop)
    catalog, listings = Catalog(), [record for record in outcome.records if isinstance(record, Listing)]
    for listing in listings:
        catalog.update(listing.kind, outcome.redactor.data(listing.items))
    costs = {name: tool_tokens(tool) for name, tool in catalog.named(ListKind.TOOLS).items()}
    inspection = Inspection(
        **outcome.common_fields(),
        tools=catalog.items(ListKind.TOOLS),
        resources=catalog.items(ListKind.RESOURCES),
        resource_templates=catalog.items(ListKind.TEMPLATES),
        prompts=catalog.items(ListKind.PROMPTS),
        tokens=TokenEstimate(total=sum(costs.values()), tools=costs),
    )
    if identity := inspection.server:
        # Many servers have no templates, and say so with -32601.
        complete = {
            listing.kind
            for listing in listings
            if listing.end is ListEnd.COMPLETE or listing.pages[-1].code == ErrorCode.METHOD_NOT_FOUND
        }
        inspection.incomplete = [
            kind.method for kind in ListKind if identity.declares(kind.capability) and kind not in complete
        ]
        inspection.tokens.instructions = estimate_tokens(identity.instructions or "")
        if try_revisions and not inspection.interrupted:
            # `supportedVersions` leaves the legacy revisions out, so each gets a connection of its own.
            plan = _plan_to_try([other for other in REVISIONS if other != identity.protocol], settings)
            report = await execute(RunContext(plan, {DEFAULT_SERVER: server}, stop), listener)
            inspection.interrupted = report.interrupted
            if not report.interrupted:
                inspection.revisions = sorted({found.protocol for found in (identity, *report.servers)})
    return inspection


def _plan_to_try(revisions: list[str], settings: RunSettings) -> Plan:
    sessions = tuple(
        SessionPlan(id=revision, cases=(ProbeCase("open"),), revision=revision, exit_grace=_EXIT_GRACE)
        for revision in revisions
    )
    return Plan(sessions=sessions, settings=RunSettings(limits=settings.limits))
