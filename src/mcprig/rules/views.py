"""How an app behaves in a browser."""

import re
from collections.abc import Iterator

from mcprig.core.app_evidence import (
    COLOURS_FIX,
    MADE_UP_ERROR,
    MIN_CONTRAST,
    AppActivity,
    AppIncident,
    IncidentKind,
)
from mcprig.core.apps import CLAUDE_INLINE_HEIGHT
from mcprig.core.catalog import ListKind
from mcprig.core.finding import Blame, Level
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, compact
from mcprig.core.text import one_line, quote
from mcprig.rules.apps import SPECIFICATION
from mcprig.rules.context import RuleContext
from mcprig.rules.error_texts import is_servers_failure
from mcprig.rules.rule import ERROR, INFO, WARNING, ProtocolRule, Violation, Violations
from mcprig.rules.tool_results import texts_of

_PHONE_WIDTH = 500
# A script that did not load can cause these incidents.
_LOAD_SYMPTOMS = (IncidentKind.NO_HANDSHAKE, IncidentKind.EXCEPTION)
_CSP_KEYS = {"connect-src": "connectDomains", "frame-src": "frameDomains", "base-uri": "baseUriDomains"}


def _rule(id: str, summary: str, level: Level, fix: str, exceptions: str = "") -> ProtocolRule:
    return ProtocolRule(id, f"In a browser: {summary}", level, fix, spec=SPECIFICATION, exceptions=exceptions)


BROWSER = ProtocolRule(
    "app-browser",
    "There is a browser to show apps in.",
    ERROR,
    "`mcprig doctor` checks the set-up.",
    blame=Blame.ENVIRONMENT,
)
REACHABLE = ProtocolRule(
    "app-origin-reachable",
    "In a browser: the origins that an app declares can be reached.",
    ERROR,
    "Run it where that origin can be reached, or bundle what the app loads from there.",
    blame=Blame.ENVIRONMENT,
    exceptions="If the app works without it, this is info.",
)
LOADS = _rule(
    "app-files-load",
    "each script, style and picture that an app asks for is there.",
    ERROR,
    "Bundle it into the page, as vite-plugin-singlefile does, or load it from an origin that the "
    "resource's _meta.ui.csp declares.",
    "If it is neither a script nor a style, and the app works without it, it is a warning.",
)
HANDSHAKE = _rule(
    "app-handshake",
    "an app finishes its handshake in time.",
    ERROR,
    "Send ui/initialize and then ui/notifications/initialized as the page loads. The SDK's "
    "app.connect() does both.",
)
MESSAGES = _rule(
    "app-messages-valid",
    "an app's messages are JSON-RPC 2.0, with the params that each method needs.",
    ERROR,
    "Send the message as the specification has it, or use the SDK.",
    "One that does not try to be JSON-RPC is a warning.",
)
EXCEPTIONS = _rule(
    "app-no-exceptions",
    "an app throws nothing that it does not catch.",
    ERROR,
    "Mend the script, or catch the error and show it.",
    "After a change of theme, an error result, a cancellation, a refused call or an injected error or delay, "
    "it is a warning.",
)
CSP = _rule(
    "app-csp",
    "an app loads nothing from an origin that it has not declared.",
    ERROR,
    "Add the origin to the resource's _meta.ui.csp, or bundle what the app loads from there.",
    "A blocked data: or blob: URL is a warning.",
)
CALLS = _rule(
    "app-calls-allowed",
    "an app calls only tools that are listed and visible to apps, with arguments that fit.",
    ERROR,
    'Correct the name, or put "app" into the tool\'s _meta.ui.visibility.',
    "A call that --tools keeps from running is info. A misfit other than a misnamed argument is a warning.",
)
CALLS_WORK = _rule(
    "app-calls-work",
    "an app's calls meet no bug and no missing service in the server.",
    WARNING,
    "Repeat it with `mcprig call`, which names the exception. Mend the tool, or start its service.",
    "It rests on the error's wording. An ordinary refusal is no finding.",
)
RESPONSIVE = _rule(
    "app-responsive",
    "an app does not freeze, crash or flood its host.",
    ERROR,
    "Look for a loop that never ends.",
)
STAYS = _rule(
    "app-stays",
    "an app does not navigate away.",
    ERROR,
    "Open links with ui/open-link, and keep forms from submitting.",
)
SHOWS = _rule(
    "app-shows-data",
    "an app's view is not blank once it has the tool's result.",
    ERROR,
    "Draw the view in the handler of the tool's result, and set that handler before connecting.",
    "A view that the result leaves unchanged, or that shows undefined or NaN, is a warning.",
)
FITS = _rule(
    "app-fits",
    "an app's content fits its frame.",
    ERROR,
    "Let the layout shrink and wrap, and report the page's whole height with ui/notifications/size-changed.",
    "At a phone's width, at the bottom, or inside the page, it is a warning.",
)
READABLE = _rule(
    "app-readable",
    "an app's text stands out from its background, in light and in dark.",
    WARNING,
    COLOURS_FIX,
)
SIZE = _rule(
    "app-size",
    "an app reports a height that comes to rest.",
    WARNING,
    "Send ui/notifications/size-changed, as the SDK does, and do not derive the page's height from the "
    "frame's.",
)
CONSOLE = _rule("app-console", "an app logs no errors.", WARNING, "Mend what it complains of.")
OFFERED = _rule(
    "app-uses-offered",
    "an app uses only what its host has offered.",
    WARNING,
    "Wait for the handshake, and look at hostCapabilities and hostContext first.",
)
TEARDOWN = _rule(
    "app-teardown",
    "an app answers ui/resource-teardown.",
    WARNING,
    "Answer it, if only with an error. Hosts wait for that.",
)

_INCIDENT_RULES: dict[IncidentKind, tuple[ProtocolRule, str, Level | None]] = {
    IncidentKind.NO_HANDSHAKE: (HANDSHAKE, "{}", None),
    IncidentKind.MALFORMED: (MESSAGES, "{}", None),
    IncidentKind.FOREIGN: (MESSAGES, "it posted {}, which hosts ignore", WARNING),
    IncidentKind.EXCEPTION: (EXCEPTIONS, "it threw {}", None),
    IncidentKind.CONSOLE: (CONSOLE, "it logged: {}", None),
    IncidentKind.FORBIDDEN_CALL: (CALLS, "{}", None),
    IncidentKind.WITHHELD: (CALLS, "{}, so the call was refused", INFO),
    IncidentKind.NOT_OFFERED: (OFFERED, "{}", None),
    IncidentKind.FLOOD: (RESPONSIVE, "it sent {}", None),
    IncidentKind.FROZEN: (RESPONSIVE, "{}", None),
    IncidentKind.LEFT: (STAYS, "it navigated away {}", None),
    IncidentKind.NO_SIZE: (SIZE, "it never reported its height", None),
    IncidentKind.RESTLESS: (SIZE, "its height keeps growing", None),
    IncidentKind.UNCHANGED: (
        SHOWS,
        "nothing in its view changed when it got the tool's input and result",
        WARNING,
    ),
    IncidentKind.SILENT_TEARDOWN: (TEARDOWN, "it did not answer ui/resource-teardown", None),
}


def _violation(
    activity: AppActivity, message: str, cause: str = "", level: Level | None = None, fix: str | None = None
) -> Violation:
    return Violation(f"in emulated {activity.profile}, {message}", None, activity.tool, cause, level, fix)


def _incidents(activity: AppActivity, *kinds: IncidentKind) -> list[AppIncident]:
    return [incident for incident in activity.incidents if incident.kind in kinds]


def _lacks_a_file(activity: AppActivity) -> bool:
    """Whether another rule reports what did not load, which is then the cause of much else."""
    refused = _incidents(activity, IncidentKind.MISSING, IncidentKind.BLOCKED)
    has_no_script = any(re.match(r"script |script-src\S* \w+://", each.detail) for each in refused)
    return has_no_script or bool(_incidents(activity, IncidentKind.UNREACHABLE))


def _threw(activity: AppActivity) -> bool:
    return any(not each.unusual_event for each in _incidents(activity, IncidentKind.EXCEPTION))


def _is_broken(activity: AppActivity) -> bool:
    return bool(_incidents(activity, *_LOAD_SYMPTOMS)) or any(view.is_blank for view in activity.measurements)


def _add_check(kind: IncidentKind, rule: ProtocolRule, template: str, level: Level | None) -> None:
    @rule.on(AppActivity)
    def check(activity: AppActivity, context: RuleContext) -> Violations:
        is_symptom = kind in (*_LOAD_SYMPTOMS, IncidentKind.UNCHANGED, IncidentKind.CONSOLE)
        if (is_symptom and _lacks_a_file(activity)) or (
            kind is IncidentKind.NO_HANDSHAKE and _threw(activity)
        ):
            return
        for incident in _incidents(activity, kind):
            if kind is IncidentKind.CONSOLE and incident.unusual_event == MADE_UP_ERROR:
                continue  # logging it is right
            message = template.format(one_line(incident.detail, 300)).rstrip()
            if kind is IncidentKind.EXCEPTION and incident.unusual_event:
                yield _violation(activity, f"after {incident.unusual_event}, {message}", "excused", WARNING)
            else:
                yield _violation(activity, message, kind, level)


for _kind, _entry in _INCIDENT_RULES.items():
    _add_check(_kind, *_entry)


@BROWSER.on(AppActivity)
def _browser(activity: AppActivity, context: RuleContext) -> Violations:
    return (Violation(incident.detail) for incident in _incidents(activity, IncidentKind.NO_BROWSER))


@REACHABLE.on(AppActivity)
def _reachable(activity: AppActivity, context: RuleContext) -> Violations:
    is_broken = _is_broken(activity)
    for incident in _incidents(activity, IncidentKind.UNREACHABLE):
        yield _violation(activity, f"it could not load {incident.detail}", level=None if is_broken else INFO)


@LOADS.on(AppActivity)
def _loads(activity: AppActivity, context: RuleContext) -> Violations:
    for incident in _incidents(activity, IncidentKind.MISSING):
        kind, _, what = incident.detail.partition(" ")
        level = None if kind in ("script", "stylesheet") or _is_broken(activity) else WARNING
        name = "" if kind in ("fetch", "xhr", "other") else f"the {kind} "
        yield _violation(activity, f"it could not load {name}{one_line(what, 300)}", kind, level)


@CSP.on(AppActivity)
def _csp(activity: AppActivity, context: RuleContext) -> Violations:
    for incident in _incidents(activity, IncidentKind.BLOCKED):
        directive, _, url = incident.detail.partition(" ")
        message = f"{directive} blocked {one_line(url) or 'a load'}"
        if directive == "frame-src" and activity.profile == "claude":
            fix = "Claude allows no frameDomains. Draw that content in the view itself."
            yield _violation(activity, message, directive, fix=fix)
        elif "://" in url:
            key = _CSP_KEYS.get(directive, "resourceDomains")
            fix = f"Add its origin to the resource's _meta.ui.csp.{key}, or bundle it."
            yield _violation(activity, message, directive, fix=fix)
        else:
            fix = "Hosts allow data: only for images and media, and no blob:. Bundle it in another way."
            yield _violation(activity, message, "inline", WARNING, fix)


@SHOWS.on(AppActivity)
def _shows(activity: AppActivity, context: RuleContext) -> Violations:
    blank = [view.name for view in activity.measurements if view.is_blank]
    if blank and not _lacks_a_file(activity):
        level = WARNING if _incidents(activity, IncidentKind.WITHHELD) else None
        yield _violation(activity, f"its view is blank ({', '.join(blank)})", level=level)


@SHOWS.on(AppActivity)
def _shows_real_values(activity: AppActivity, context: RuleContext) -> Violations:
    fix = "Compare the names and types of the fields that the view reads with those in the tool's result."
    for incident in _incidents(activity, IncidentKind.UNFILLED):
        message = f"its view shows {quote(incident.detail)}, which the server did not send"
        yield _violation(activity, message, incident.kind, WARNING, fix)


@OFFERED.on(AppActivity)
def _opens_no_dialog(activity: AppActivity, context: RuleContext) -> Violations:
    fix = "Ask or tell the user inside the page. The specification's frame has no allow-modals."
    for incident in _incidents(activity, IncidentKind.DIALOG):
        message = f"it called {one_line(incident.detail)}(), which shows nothing in an app's frame"
        yield _violation(activity, message, incident.kind, fix=fix)


@CALLS.on(AppActivity)
def _calls_fit(activity: AppActivity, context: RuleContext) -> Violations:
    """An app may leave it to the server to refuse what a user typed, so only a wrong name is an error."""
    fix = "Send the arguments that the tool's inputSchema asks for."
    for name, arguments, _ in _refused_calls(activity):
        source = as_object(context.catalog.named(ListKind.TOOLS).get(name, {}).get("inputSchema"))
        schema = context.server.schemas.get(source, context.revision).checkable
        if not schema.problem and (misfit := schema.violation(arguments)):
            is_missing = any(as_text(key) not in arguments for key in as_list(source.get("required")))
            has_other_names = arguments.keys() - as_object(source.get("properties")).keys()
            level = ERROR if is_missing and has_other_names else WARNING
            message = f"its call of {name} was refused, and does not fit the inputSchema: {misfit}"
            yield _violation(activity, message, "arguments", level, fix)


@CALLS_WORK.on(AppActivity)
def _calls_work(activity: AppActivity, context: RuleContext) -> Violations:
    """A refusal is an answer, which a test may want the app to show."""
    for name, arguments, text in _refused_calls(activity):
        if is_servers_failure(text, arguments):
            yield _violation(activity, f"its call of {name} failed in the server: {one_line(text)}", name)


def _refused_calls(activity: AppActivity) -> Iterator[tuple[str, JsonObject, str]]:
    """The tool, the arguments and the error's text, of each call that the server refused."""
    calls: dict[str, JsonObject] = {}
    for entry in activity.messages:
        message = as_object(entry.message)
        key = compact(message.get("id"))
        if entry.is_from_the_app:
            if message.get("method") == "tools/call":
                calls[key] = as_object(message.get("params"))
        elif "method" not in message and (call := calls.pop(key, None)):
            result, error = as_object(message.get("result")), as_object(message.get("error"))
            is_made_up = (entry.injected or "").startswith(MADE_UP_ERROR)
            if ("error" in message or result.get("isError")) and not is_made_up:
                text = as_text(error.get("message")) or "".join(texts_of(result)[:1])
                yield as_text(call.get("name")), as_object(call.get("arguments")), text


@READABLE.on(AppActivity)
def _readable(activity: AppActivity, context: RuleContext) -> Violations:
    for view in activity.measurements:
        if view.contrast and view.contrast < MIN_CONTRAST:
            text = quote(view.faintest_text)
            message = f"{text} cannot be read ({view.name}): its contrast is {view.contrast:.1f} to 1"
            yield _violation(activity, message)


@FITS.on(AppActivity)
def _fits(activity: AppActivity, context: RuleContext) -> Violations:
    for view in activity.measurements:
        at = f"at a width of {view.width} px"
        if view.wider_by:
            level = WARNING if view.width < _PHONE_WIDTH else None
            yield _violation(activity, f"{at}, its content is {view.wider_by} px too wide", "wide", level)
        if view.taller_by and activity.profile == "claude" and view.height > CLAUDE_INLINE_HEIGHT:
            message = f"{at} it is {view.height} px tall, and the host clips it at {CLAUDE_INLINE_HEIGHT}"
            yield _violation(activity, message, "clipped", WARNING, "Show the rest in fullscreen.")
        elif view.taller_by and not _incidents(activity, IncidentKind.NO_SIZE, IncidentKind.RESTLESS):
            message = f"{at}, its last {view.taller_by} px are below the height that it reported"
            yield _violation(activity, message, "tall", WARNING)
        if view.cut_text:
            yield _violation(activity, f"{at}, the text {quote(view.cut_text)} is cut off", "text", WARNING)
