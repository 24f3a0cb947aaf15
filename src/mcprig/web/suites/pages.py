"""The project's suites, one suite with its tests, and its settings."""

from pathlib import Path

from msgspec import Struct
from starlette.responses import Response

from mcprig.actions.suites import EditableSpec, new_suite_name, suite_names
from mcprig.core.counts import Counts
from mcprig.core.credentials import literal_secrets
from mcprig.core.errors import UsageError
from mcprig.core.evals import ModelEntry
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, digest
from mcprig.core.plan import case_id
from mcprig.drafting.server_entry import ServerEntryWriter
from mcprig.models.providers import entry_named
from mcprig.store.records import RunHeader
from mcprig.web.routing import NotFound, PageRequest, action, page, url
from mcprig.web.runs.form import models_in, run_choices
from mcprig.web.state import UiState, reading_index

_PAGE_SIZE = 100
_TREND_RUNS = 12


class SuiteListEntry(Struct):
    name: str
    suite: EditableSpec | None
    problem: str | None
    runs: list[tuple[RunHeader, Counts]]


def suite_named(state: UiState, name: str) -> EditableSpec:
    if name not in state.unsaved.drafts and not Path(name.replace("\0", "")).is_file():
        raise NotFound(f"There is no suite {name}.")
    suite = EditableSpec(name, state.unsaved.drafts.get(name))
    state.redactor.add(literal_secrets(suite.settings))
    if not suite.draft:
        state.unsaved.drafts.pop(name, None)
    return suite


@page("/suites")
def suites(request: PageRequest) -> Response:
    entries = []
    with reading_index() as index:
        for name in dict.fromkeys((*suite_names(), *request.state.unsaved.drafts)):
            entries.append(entry := SuiteListEntry(name, None, None, index.recent(name, 0, _TREND_RUNS)))
            try:
                entry.suite = suite_named(request.state, name)
            except UsageError as error:
                entry.problem = str(error)
    return request.render("suites/suites.html", entries=entries)


@page("/suite")
def suite_page(request: PageRequest) -> Response:
    suite, skip = suite_named(request.state, request["file"]), request.skip
    cases = suite.cases[skip : skip + _PAGE_SIZE]
    with reading_index() as index:
        latest = {case.id: index.latest(case_id(suite.spec.suite.file, case.id)) for case in cases}
    return request.render(
        "suites/suite.html",
        suite=suite,
        cases=cases,
        latest=latest,
        choices=run_choices(suite.spec),
        suggested=request.state.unsaved.suggested.get(suite.name),
        paging=(skip, _PAGE_SIZE, len(suite.cases) > skip + _PAGE_SIZE),
    )


@page("/suite/settings")
def settings(request: PageRequest) -> Response:
    suite = suite_named(request.state, request["file"]) if request["file"] else None
    current = suite.settings if suite else {}
    return request.render(
        "suites/settings.html",
        suite=suite,
        server=as_text(current.get("server")),
        matrix=as_object(current.get("matrix")),
        judge=as_object(current.get("judge")),
        seen_digest=digest(current),
        file_digest=suite and digest(suite.source.text),
    )


@action("/suite/settings")
async def save_settings(request: PageRequest) -> str:
    state = request.state
    suite = suite_named(state, request["file"]) if request["file"] else None
    name, old = (suite.name, suite.settings) if suite else (new_suite_name(request["name"]), {})
    if suite and suite.format != "native":
        raise UsageError("only a native spec's settings are changed here", name)
    new = _settings_in(request, old)
    if not new.keys() & {"server", "servers"}:
        if (playground := state.server.playground) is None:
            raise UsageError("give the server's command or URL")
        entry = ServerEntryWriter(playground.flags, playground.server, Path(name).parent)
        new = entry.header(playground.settings) | new
        state.variables |= entry.references.values
    if suite and not suite.draft:
        suite.change_settings(new, request["seen"])
    else:
        state.unsaved.drafts[EditableSpec(name, new).name] = new
    return url("/suite", file=name)


@action("/suite/delete")
async def delete_suite(request: PageRequest) -> str:
    suite = suite_named(request.state, request["file"])
    request.state.unsaved.suggested.pop(suite.name, None)
    if request.state.unsaved.drafts.pop(suite.name, None):
        return "/suites"
    return url("/suites", kept=suite.discard(request["seen"]).as_posix())


def _settings_in(request: PageRequest, old: JsonObject) -> JsonObject:
    models, judges = models_in(request), models_in(request, "judge")
    for name in (*models, *judges):
        entry_named(name, dict.fromkeys(as_object(old.get("models")), ModelEntry()))
    changes: dict[str, JsonObject] = {
        "matrix": {"models": list(models), "runs": request.number("runs", int, 1, 1000)},
        "judge": {"model": next(iter(judges), None), "threshold": request.number("threshold", float, 0, 1)},
    }
    keeps_server = request["server"] in ("", request.state.redactor.text(as_text(old.get("server"))))
    new = old | ({} if keeps_server else {"server": request["server"]})
    for key, fields in changes.items():
        merged = as_object(old.get(key)) | fields
        new[key] = {name: value for name, value in merged.items() if value or value == 0}
    return {key: value for key, value in new.items() if value or key not in changes}
