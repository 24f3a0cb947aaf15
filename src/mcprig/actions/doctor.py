"""What is installed and usable on this machine, and how to get the rest."""

import os
from collections.abc import Iterator

from mcprig.agents.clis import ADAPTERS
from mcprig.agents.naming import cli_named
from mcprig.core.documents import DoctorCheck, DoctorReport
from mcprig.core.errors import EXTRAS, UsageError, has_extra
from mcprig.core.evals import APP_HOST_AGENTS, BUILTIN
from mcprig.models.providers import KEY_VARIABLES, access_for, detected_model, entry_named
from mcprig.sandbox.browser import find_browser, how_to_get_a_browser, why_browser_fails
from mcprig.sandbox.bubblewrap import bubblewrap
from mcprig.sandbox.extras import installs_extras
from mcprig.sandbox.installs import find_node
from mcprig.system.advice import how_to_install, way_to_linux
from mcprig.workspaces.toolchains import JEST, PYTEST, folder_of


def doctor() -> DoctorReport:
    return DoctorReport(parts=[_sandbox(), *_programs(), *_extras(), _model()])


def usable_agents() -> dict[str, str | None]:
    """Maps each automated agent to None if it is usable here, or else to how to get what it lacks."""
    sandbox, has_apps = _sandbox(), (has_extra("apps") or installs_extras()) and find_browser()
    clis = filter(None, map(cli_named, ADAPTERS))
    unconfined = None if sandbox.usable else sandbox.fix or sandbox.detail
    return {
        BUILTIN: None,
        **dict.fromkeys(APP_HOST_AGENTS, None if has_apps else "needs a browser and the extra apps"),
        **{cli.adapter.name: unconfined if cli.folder.is_dir() else cli.setup for cli in clis},
    }


def _check(name: str, found: object, fix: str) -> DoctorCheck:
    return DoctorCheck(
        name=name, usable=bool(found), detail=str(found or "missing"), fix=None if found else fix
    )


def _sandbox() -> DoctorCheck:
    try:
        return _check("sandbox", bubblewrap(), "")
    except UsageError as error:
        if instead := way_to_linux():  # there is nothing to mend
            detail = f"only Linux has it, for --sandbox, all of --deep and confined agents. {instead}"
            return DoctorCheck(name="sandbox", usable=False, detail=detail, fix=None)
        problem, _, fix = error.message.partition(". ")
        return DoctorCheck(name="sandbox", usable=False, detail=problem, fix=fix)


def _browser() -> DoctorCheck:
    browser, named = find_browser(), os.environ.get("MCPRIG_BROWSER")
    if named and not browser:
        problem: str | None = f"MCPRIG_BROWSER names {named}, which is not a program"
    else:
        problem = browser and why_browser_fails(browser)
    if problem:
        return DoctorCheck(name="browser", usable=False, detail=problem, fix=how_to_get_a_browser())
    return _check("browser", browser, how_to_get_a_browser())


def _programs() -> Iterator[DoctorCheck]:
    node = find_node()
    version = node and f"{'.'.join(map(str, node.version))} at {node.program}"
    yield _check("node", version, f"{how_to_install('Node.js')}, or run `mcprig setup jest`.")
    yield _browser()
    for name in (JEST, PYTEST):
        yield _check(name, folder_of(name).is_dir() and folder_of(name), f"mcprig setup {name}")
    for cli in filter(None, map(cli_named, ADAPTERS)):
        is_installed = cli.folder.is_dir() and find_node(cli.adapter.oldest_node)
        only = ". Here it runs only with --no-sandbox" if way_to_linux() else ""
        yield _check(cli.adapter.name, is_installed and cli.version + only, cli.setup + only)


def _extras() -> Iterator[DoctorCheck]:
    for name in EXTRAS:
        fix = f'in a clone of mcprig: pip install ".[{name}]"'
        later = installs_extras() and "installed when it is first needed"
        yield _check(f"extra {name}", "installed" if has_extra(name) else later, fix)


def _model() -> DoctorCheck:
    """Reports only which API keys are set. No key is tried."""
    keys, model = [name for name in KEY_VARIABLES if os.environ.get(name)], detected_model()
    found = " · ".join(filter(None, [model, f"{', '.join(keys)} set, and not tried" if keys else None]))
    fix = f"set one of {', '.join(KEY_VARIABLES[:4])}, or MCPRIG_MODEL for a local one"
    if model and (problem := _why_unusable(model)):
        return DoctorCheck(name="model", usable=False, detail=model, fix=problem)
    return _check("model", found, fix)


def _why_unusable(model: str) -> str | None:
    try:
        return access_for(model, entry_named(model, {})).setup_problem
    except UsageError as error:
        return error.message
