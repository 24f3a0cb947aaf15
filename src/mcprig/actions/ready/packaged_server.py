"""Names an installed package's program as a host would start it."""

import os
from pathlib import Path

from msgspec import structs

from mcprig.actions.ready.invocation import Invocation
from mcprig.actions.ready.request import ReadyRequest
from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.packages import BuiltPackage
from mcprig.core.target import Readiness, Server, ServerFlags, command_of, with_command
from mcprig.core.text import some_of
from mcprig.planning.servers import name_server
from mcprig.sandbox.bubblewrap import bubblewrap
from mcprig.system import shell


def choose_program(package: BuiltPackage, named: str | None) -> str | None:
    assert package.archive is not None
    programs = list(package.archive.programs)
    if named and named not in programs:
        hint = did_you_mean(named, programs) or f" It has: {some_of(programs) or 'none'}."
        raise UsageError(f"--bin: the package has no program {named!r}.{hint}")
    return (
        named or package.default_program() or min(programs, key=lambda name: "mcp" not in name, default=None)
    )


def server_for(
    request: ReadyRequest, argv: tuple[str, ...], invocation: Invocation, cwd: str | Path
) -> Server:
    flags = structs.replace(
        request.launch,
        command=(*argv, *invocation.arguments),
        env=(*map("=".join, invocation.env.items()), *request.launch.env),
        header=tuple(invocation.headers),
        cwd=str(cwd),
        url=invocation.url,
        transport=invocation.transport,
        ready=Readiness() if invocation.url else None,
    )
    return name_server(flags)


def as_a_host_starts_it(
    request: ReadyRequest, argv: tuple[str, ...], invocation: Invocation, cwd: str, own_folders: list[Path]
) -> tuple[Server, str | None]:
    """Also returns why it can still write to `cwd` or to its own folder, if it can."""
    server = server_for(request, argv, invocation, cwd)
    writable = tuple(folder for folder in (cwd, *map(str, own_folders)) if os.access(folder, os.W_OK))
    if not writable or server.is_sandboxed:
        return server, None
    try:
        bubblewrap()
    except UsageError as error:
        return server, f"only the sandbox can make its folders read-only here, and {error.message}"
    return structs.replace(server, target=with_command(server.target, read_only=writable)), None


def given_variables(launch: ServerFlags) -> dict[str, str]:
    """Raises `UsageError` if the user's flags are wrong."""
    command = command_of(_with_only(launch).target)
    return command.env if command else {}


def _with_only(launch: ServerFlags) -> Server:
    return name_server(structs.replace(launch, command=("program",)), must_exist=False)


def command_to_repeat(request: ReadyRequest) -> str:
    """The folder of the install is gone by the time that anyone reads a finding."""
    settings = request.check.settings
    words = [word for target in request.targets for word in ("--for", target)]
    words += ["--deep"] * request.check.deep + ["--apps"] * request.check.shows_apps
    words += [*settings.tools.flags(), *settings.upstream.flags(), *settings.limits.flags()]
    words += ["--bin", request.program] if request.program else []
    words += (f"--arg={each}" for each in request.arguments)
    is_own = request.server_json in (None, request.folder / "server.json")
    path = str(request.folder if is_own else request.server_json)
    given = (
        request.server.words
        if request.server
        else _with_only(request.launch).words.removesuffix(shell.join(["--", "program"]))
    )
    return f"mcprig ready {shell.join([*words, path])} {given}".rstrip()
