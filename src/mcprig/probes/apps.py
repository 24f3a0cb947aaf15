"""Probes of the tools that come with a user interface."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from mcprig.apps.browser import BrowserUnavailable
from mcprig.apps.host import AppHost
from mcprig.apps.serving import AppBackend, app_timeout, refuse_if_forbidden
from mcprig.core.app_evidence import AppActivity, AppGone, AppIncident, Attachment, IncidentKind
from mcprig.core.apps import PROFILES, Profile, UnusableView, profile_for, view_uri
from mcprig.core.catalog import ListKind
from mcprig.core.jsonvalue import JsonObject
from mcprig.probes.context import NotApplicable, ProbeContext
from mcprig.probes.ordinary import MAX_RESOURCES, arguments_for, send_ordinary, skip
from mcprig.probes.probe import Incomplete, ProbeTrial, probe_each


@probe_each("app-resources")
def app_resources(context: ProbeContext) -> Iterator[ProbeTrial]:
    """Reads the views that the resources probe has not read, since a view need not be listed."""
    tools = [tool for tool in context.catalog.items(ListKind.TOOLS) if "_meta" in tool]
    read = set(islice(context.catalog.named(ListKind.RESOURCES), MAX_RESOURCES))
    for uri in dict.fromkeys(view_uri(tool, profile) for tool in tools for profile in PROFILES):
        if uri and uri.startswith("ui://") and uri not in read:
            yield ProbeTrial(f"read {uri}", partial(send_ordinary, context, "resources/read", {"uri": uri}))


@probe_each("apps")
def apps(context: ProbeContext) -> Iterator[ProbeTrial]:
    for name, tool in context.catalog.named(ListKind.TOOLS).items():
        profiles = context.plan.app_hosts or (profile_for(tool),)
        if view_uri(tool) and not any(view_uri(tool, profile) for profile in profiles):
            yield ProbeTrial(f"app of {name}", _only_for_chatgpt)
        for profile in profiles:
            if view_uri(tool, profile) is None:
                continue
            arguments, where = arguments_for(context, tool), f"{name} in emulated {profile}"
            show = partial(_show, context, tool, profile)
            if isinstance(arguments, str):
                yield ProbeTrial(f"handshake {where}", partial(show, None), is_repeatable=False)
                yield ProbeTrial(f"view {where}", partial(skip, arguments))
            else:
                yield ProbeTrial(f"view {where}", partial(show, arguments), is_repeatable=False)


async def _only_for_chatgpt() -> None:
    raise Incomplete(
        "only ChatGPT can show its app. Name the view in _meta.ui.resourceUri too, or add --app-host chatgpt"
    )


async def _show(
    context: ProbeContext, tool: JsonObject, profile: Profile, arguments: JsonObject | None
) -> str | None:
    name, recorder = tool["name"], context.session.recorder
    server = AppBackend(context.session, partial(refuse_if_forbidden, context.settings.tools))
    try:
        await context.browser.chromium()
        host = await server.host_for(tool, profile, {})
    except BrowserUnavailable as error:
        incident = AppIncident(IncidentKind.NO_BROWSER, str(error))
        recorder.add(AppActivity(tool=name, profile=profile, incidents=[incident]))
        return None
    except UnusableView as fault:
        raise NotApplicable(f"its view cannot be shown: {fault}") from None
    from mcprig.apps.survey import survey

    outcome = None if arguments is None else await _call(context, host, name, arguments)
    host.unusual_event = host.unusual_event or ("being shown with no data" if arguments is None else None)
    page = await context.browser.borrow_page(app_timeout(context.settings.limits))
    try:
        app = await page.show(name, host, server.serve, recorder.now, context.session.redactor)
        with suppress(AppGone):
            if arguments is not None and outcome is None:
                async for view_name, screenshot in survey(app):
                    recorder.add(Attachment(f"{view_name}.png", screenshot))
            await app.tear_down()
        recorder.add(app.take_activity())
    finally:
        await context.browser.return_page(page)
    server.raise_if_server_failed()
    if outcome:
        raise NotApplicable(f"its tool got {outcome}, so only the handshake was checked")
    return None


async def _call(context: ProbeContext, host: AppHost, name: str, arguments: JsonObject) -> str | None:
    """Calls the tool. Returns the outcome in words, or None if the call succeeded."""
    await context.session.before_call()
    exchange = await (await context.client()).exchange("tools/call", {"name": name, "arguments": arguments})
    host.send_outcome(arguments, exchange.result, exchange.outcome)
    return None if exchange.succeeded else exchange.outcome
