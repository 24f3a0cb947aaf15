"""The project's suites, one suite with its tests, and its settings."""

from pathlib import Path

from msgspec import Struct
from starlette.responses import Response

from mcprig.actions.suites import SuiteFile, name_for_a_new_suite, suite_names
from mcprig.core.credentials import literal_secrets
from mcprig.core.errors import UsageError
from mcprig.core.evals import ModelEntry
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, digest
from mcprig.drafting.server_entry import ServerEntryWriter
from mcprig.models.providers import entry_named
from mcprig.store.index import TrialCounts
from mcprig.store.records import RunHeader
from mcprig.web.routing import NotFound, PageRequest, action, page, url
from mcprig.web.run_form import models_in, offer_for
from mcprig.web.state import UiState, reading_index

_A_PAGE = 100
_TREND = 12


class SuiteListEntry(Struct):
    name: str
    suite: SuiteFile | None
    problem: str | None
    runs: list[tuple[RunHeader, TrialCounts]]


def suite_named(state: UiState, name: str) -> SuiteFile:
    if name not in state.drafts and not Path(name.replace("\0", "")).is_file():
        raise NotFound(f"There is no suite {name}.")
    suite = SuiteFile(name, state.drafts.get(name))
    state.redactor.add(literal_secrets(suite.settings))
    if not suite.draft:
        state.drafts.pop(name, None)
    return suite


@page("/suites")
def suites(asked: PageRequest) -> Response:
    listed = []
    with reading_index() as index:
        for name in dict.fromkeys((*suite_names(), *asked.state.drafts)):
            listed.append(entry := SuiteListEntry(name, None, None, index.recent(name, 0, _TREND)))
            try:
                entry.suite = suite_named(asked.state, name)
            except UsageError as error:
                entry.problem = str(error)
    return asked.page("suites.html", listed=listed)


@page("/suite")
def one_suite(asked: PageRequest) -> Response:
    suite, skip = suite_named(asked.state, asked["file"]), asked.number("skip", int) or 0
    cases = suite.cases[skip : skip + _A_PAGE]
    with reading_index() as index:
        latest = {case.id: index.latest(f"{suite.spec.suite.file}::{case.id}") for case in cases}
    return asked.page(
        "suite.html",
        suite=suite,
        cases=cases,
        latest=latest,
        offer=offer_for(suite.spec),
        suggested=asked.state.suggested.get(suite.name),
        paging=(skip, _A_PAGE, len(suite.cases) > skip + _A_PAGE),
    )


@page("/suite/settings")
def settings(asked: PageRequest) -> Response:
    suite = suite_named(asked.state, asked["file"]) if asked["file"] else None
    given = suite.settings if suite else {}
    return asked.page(
        "settings.html",
        suite=suite,
        server=as_text(given.get("server")),
        matrix=as_object(given.get("matrix")),
        judge=as_object(given.get("judge")),
        seen=digest(given),
        whole=suite and digest(suite.source.text),
    )


@action("/suite/settings")
async def save_settings(asked: PageRequest) -> str:
    state = asked.state
    suite = suite_named(state, asked["file"]) if asked["file"] else None
    name, old = (suite.name, suite.settings) if suite else (name_for_a_new_suite(asked["name"]), {})
    if suite and suite.format != "native":
        raise UsageError("only a native spec's settings are changed here", name)
    new = _settings_in(asked, old)
    if not new.keys() & {"server", "servers"}:
        if state.connected is None:
            raise UsageError("give the server's command or URL")
        entry = ServerEntryWriter(state.connected.naming, state.connected.server, Path(name).parent)
        new = {"server": entry.native(state.connected.settings.protocol)} | new
        state.variables |= entry.references.values
    if suite and not suite.draft:
        suite.change_settings(new, asked["seen"])
    else:
        state.drafts[SuiteFile(name, new).name] = new
    return url("/suite", file=name)


@action("/suite/delete")
async def delete_suite(asked: PageRequest) -> str:
    suite = suite_named(asked.state, asked["file"])
    asked.state.suggested.pop(suite.name, None)
    if asked.state.drafts.pop(suite.name, None):
        return "/suites"
    return url("/suites", kept=suite.discard(asked["seen"]).as_posix())


def _settings_in(asked: PageRequest, old: JsonObject) -> JsonObject:
    for name in (*models_in(asked), *models_in(asked, "judge")):
        entry_named(name, dict.fromkeys(as_object(old.get("models")), ModelEntry()))
    changes: dict[str, JsonObject] = {
        "matrix": {"models": list(models_in(asked)), "runs": asked.number("runs", int, 1, 1000)},
        "judge": {
            "model": next(iter(models_in(asked, "judge")), None),
            "threshold": asked.number("threshold", float, 0, 1),
        },
    }
    is_the_same = asked["server"] in ("", asked.state.redactor.text(as_text(old.get("server"))))
    new = old | ({} if is_the_same else {"server": asked["server"]})
    for key, fields in changes.items():
        merged = as_object(old.get(key)) | fields
        new[key] = {name: value for name, value in merged.items() if value or value == 0}
    return {key: value for key, value in new.items() if value or key not in changes}
