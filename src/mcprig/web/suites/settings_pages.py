"""A suite's settings, and a new suite."""

from pathlib import Path

from starlette.responses import Response

from mcprig.actions.suite_text import SuiteText
from mcprig.actions.suites import ChangedMeanwhile, EditableSpec, new_suite_name
from mcprig.actions.variables import taken_variables
from mcprig.core.credentials import literal_secrets
from mcprig.core.errors import UsageError
from mcprig.core.evals import ModelEntry
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, digest
from mcprig.drafting.references import VariableReferences
from mcprig.drafting.server_entry import ServerEntryWriter
from mcprig.models.providers import entry_named
from mcprig.web.routing import ErrorWithLink, PageRequest, action, page, url
from mcprig.web.runs.form import models_in
from mcprig.web.suites.pages import masks_for, suite_named


@page("/suite/settings")
def settings(request: PageRequest) -> Response:
    suite = suite_named(request.state, request["file"]) if request["file"] else None
    current = suite.settings if suite else {}
    return request.render(
        "suites/settings.html",
        suite=suite,
        server=suite and masks_for(request.state, suite.name).hide(as_text(current.get("server"))),
        has_long_server=isinstance(current.get("server") or current.get("servers"), dict),
        matrix=as_object(current.get("matrix")),
        judge=as_object(current.get("judge")),
        seen_digest=digest(current),
        file_digest=suite and SuiteText(suite.name).digest,
    )


@action("/suite/settings")
async def save_settings(request: PageRequest) -> str:
    state = request.state
    suite = suite_named(state, request["file"]) if request["file"] else None
    name, old = (suite.name, suite.settings) if suite else (new_suite_name(request["name"]), {})
    if not suite and name in state.unsaved.drafts:
        message = f"{name} has been begun already, and has no test yet. Choose another name, or open it."
        raise ErrorWithLink(message, "Open it", url("/suite", file=name))
    if suite and request["seen"] != digest(old):
        raise ErrorWithLink(
            str(ChangedMeanwhile("this suite", name)),
            "Show it as it is now",
            url("/suite/settings", file=name),
        )
    if suite and suite.format != "native":
        raise UsageError("only a native spec's settings are changed here", name)
    new = _settings_in(request, old)
    if not new.keys() & {"server", "servers"}:
        if (playground := state.server.playground) is None:
            raise UsageError("give the server's command or URL")
        entry = ServerEntryWriter(
            playground.flags, playground.server, Path(name).parent, taken_variables(state.variables)
        )
        new = entry.header(playground.settings) | new
        state.variables |= entry.references.values
    elif new.get("server") != old.get("server"):
        references = VariableReferences({}, taken=taken_variables(state.variables))
        # A secret that the file has already stays there, since that may be its only copy.
        before, now = (literal_secrets({"server": each.get("server")}) for each in (old, new))
        typed = {secret: name for secret, name in now.items() if secret not in before}
        new["server"] = references.in_text(new["server"], typed)
        state.variables |= references.values
    if suite and not suite.draft:
        suite.change_settings(new, request["seen"])
    else:
        state.unsaved.drafts[EditableSpec(name, new).name] = new
    return url("/suite", file=name)


def _settings_in(request: PageRequest, old: JsonObject) -> JsonObject:
    models, judges = models_in(request), models_in(request, "judge")
    for name in (*models, *judges):
        entry_named(name, dict.fromkeys(as_object(old.get("models")), ModelEntry()))
    changes: dict[str, JsonObject] = {
        "matrix": {"models": list(models), "runs": request.number("runs", int, 1, 1000)},
        "judge": {"model": next(iter(judges), None), "threshold": request.number("threshold", float, 0, 1)},
    }
    old_server = as_text(old.get("server"))
    server = masks_for(request.state, request["file"]).restore(request["server"], old_server)
    new = old | ({} if server in ("", old_server.strip()) else {"server": server})
    for key, fields in changes.items():
        merged = as_object(old.get(key)) | fields
        new[key] = {name: value for name, value in merged.items() if value or value == 0}
    return {key: value for key, value in new.items() if value or key not in changes}
