"""Gives one server its spec, with the keys that make `mcprig run` its whole gate."""

import asyncio
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from mcprig.actions.diff import catalog_in
from mcprig.actions.generate import GenerateOptions, SpecGenerator
from mcprig.core.documents import InitializedServer
from mcprig.core.errors import UsageError
from mcprig.core.events import Listener
from mcprig.core.gate import CATALOG, CHECK
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.policy import ToolPolicy
from mcprig.core.target import ServerFlags
from mcprig.drafting.project import Project
from mcprig.planning.run_options import RunOptions
from mcprig.planning.servers import name_server
from mcprig.specs.files import read_json
from mcprig.system.shell import in_turn

SPEC = Path("mcprig.yaml")


async def write_spec(
    project: Project,
    server_flags: ServerFlags,
    options: GenerateOptions,
    listener: Listener,
    stop: asyncio.Event | None,
) -> tuple[InitializedServer, RunOptions | None]:
    """In the working folder. Also returns what a run of the spec needs, if one was written."""
    is_named, said_by = server_flags.names_a_server, None
    if not is_named and SPEC.exists() and not project.command:
        said_by = SPEC.name
    elif not is_named:
        server_flags, said_by = (
            structs.replace(server_flags, command=_command_of(project)),
            project.source_file,
        )
    keys = _gate_keys(options.settings.tools.narrowing(), server_flags.sandbox and SPEC.exists())
    options = structs.replace(options, output=SPEC, merge=True, deep=True, new_keys=keys)
    server = name_server(server_flags) if server_flags.names_a_server else None
    generator = SpecGenerator(server_flags, server, options)
    written = await generator.generate(listener, stop)
    initialized = InitializedServer(server=generator.server.label, said_by=said_by, spec=written)
    if not written.file:
        return initialized, None
    run_options = generator.run_options()
    return initialized, run_options if is_named else structs.replace(run_options, server=None)


def _gate_keys(tools: ToolPolicy, needs_sandbox: bool) -> JsonObject:
    """The check is kept from what `init` was kept from."""
    flags = {
        "tools": tools.mode and tools.mode.value,
        "deny_tool": list(tools.deny),
        "sandbox": needs_sandbox,
    }
    catalog = "catalog.json" if _may_be_the_catalog(Path("catalog.json")) else "mcprig.catalog.json"
    return {CHECK: {name: value for name, value in flags.items() if value} or True, CATALOG: catalog}


def _may_be_the_catalog(path: Path) -> bool:
    with suppress(UsageError):
        return not path.exists() or bool(catalog_in(as_object(read_json(path)), path))
    return False


def _command_of(project: Project) -> tuple[str, ...]:
    if not project.command:
        raise UsageError(
            "no package.json or pyproject.toml here says how the server starts. Name it: mcprig init "
            "-- COMMAND"
        )
    if project.missing_file and project.runtime == "python":
        raise UsageError(
            f"pyproject.toml starts the server with `{project.missing_file}`, which is not on PATH. "
            f"Activate the project's environment, or first run: {in_turn(project.setup_commands)}"
        )
    if project.missing_file:
        raise UsageError(
            f"{project.missing_file} is not there yet. First run: {in_turn(project.setup_commands)}"
        )
    return project.command
