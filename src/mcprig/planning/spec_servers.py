"""Resolves a spec's `server:` to a `Server`, through the same code as the command line's."""

import os
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import structs

from mcprig.core.credentials import ReadableValueName, merged
from mcprig.core.errors import UnsetVariable, UsageError
from mcprig.core.gate import listed
from mcprig.core.jsonvalue import as_words, digest
from mcprig.core.plan import TestCase
from mcprig.core.steps import words_of
from mcprig.core.target import (
    PORT,
    Command,
    Endpoint,
    Launch,
    Readiness,
    Server,
    ServerFlags,
    Target,
    command_of,
    is_url,
)
from mcprig.core.templates import ENV, fill, references
from mcprig.planning.server_secrets import credentials_among, secrets_given
from mcprig.planning.servers import name_server, require_sandbox
from mcprig.specs.files import user_path
from mcprig.specs.lines import Place
from mcprig.specs.spec import Spec, SpecServer
from mcprig.specs.syntax import AuthEntry
from mcprig.system.paths import local_command, portable_command, portable_path
from mcprig.system.variables import over_environment


def require_variables(spec: Spec, needed: Mapping[str, Place], known: Mapping[str, str]) -> dict[str, str]:
    """Raises if a needed variable is not set. Returns the secrets among their values."""
    if missing := [name for name in needed if name not in known]:
        problem = f"the environment variable {missing[0]} is not set. Set it"
        if len(missing) > 1:
            problem = f"the environment variables {', '.join(missing)} are not set. Set them"
        error = spec.source.error(f"{problem} before the run.", needed[missing[0]])
        raise UnsetVariable(missing[0], error.message, error.file, error.line)
    return credentials_among((name, known[name]) for name in needed)


def helper_secrets(spec: Spec, cases: list[TestCase], known: Mapping[str, str]) -> dict[str, str]:
    """Services and `exec` steps get our whole environment, and their output is shown."""
    suite = spec.suite
    services = [*suite.services, *(service for case in cases for service in case.services)]
    steps = [*suite.setup, *suite.teardown, *suite.before_each, *suite.after_each]
    if "exec" in spec.source.text:
        steps += (step for case in cases for step in (*case.setup, *case.steps, *case.teardown))
    commands = [*(service.command for service in services), *(step.exec for step in steps if step.exec)]
    if not commands:
        return {}
    given = [
        (name, fill(as_words(value), lambda name: known.get(name.removeprefix(ENV), f"${{{name}}}")))
        for service in services
        for name, value in service.env.items()
    ]
    words = [word for line in commands for word in words_of(line)]
    found = merged(credentials_among(os.environ.items()), secrets_given(given, words))
    return _unpublished(spec, {secret: name for secret, name in found.items() if "${" not in secret})


def _unpublished(spec: Spec, secrets: dict[str, str]) -> dict[str, str]:
    """Drops readable values that the spec spells out: they are public, and tests may be named after them."""
    return {
        value: name
        for value, name in secrets.items()
        if not (isinstance(name, ReadableValueName) and value in spec.source.text)
    }


def is_server_of(spec: Spec, server: Server, variables: Mapping[str, str] = {}) -> bool:
    """Whether the spec's own server is started or reached in the same way, and so has the same data."""
    try:
        own = [server_of(spec, named, variables=variables) for named in spec.servers.values()]
    except UsageError:
        return False
    return [_identity_of(each.target) for each in own] == [_identity_of(server.target)]


def _identity_of(target: Target) -> object:
    if isinstance(target, Command):
        argv = portable_command(target.argv, target.cwd or "")
        return Path(argv[0]).name, argv[1:], target.env, Path(target.cwd or "").resolve()
    if not isinstance(target, Endpoint):
        return target.label
    return target.url, target.headers_with_bearer


def in_place_of(spec: Spec, server: Server) -> Server:
    """A server that replaces the spec's own keeps its sandbox, since the tests may count on that."""
    named = next((named for named in spec.servers.values() if named.entry.sandbox), None)
    if named is None:
        return server
    if command_of(server.target) is None:
        raise spec.source.error(
            "its tests run in a sandbox, which cannot confine a URL or a server object. Name a command, "
            "or take `sandbox` out if the tests may change real data.",
            (*named.place, "sandbox"),
        )
    require_sandbox(server.target)
    return server.in_sandbox()


def placeholder_for(spec: Spec, named: SpecServer) -> Server:
    """Stands for a server that cannot be resolved here, so that the plan is the same on every machine."""
    entry = named.entry
    command = Command(argv=("elsewhere",), sandbox=entry.sandbox)
    launch = Launch(command, None) if entry.command else None
    target = Endpoint(url="http://elsewhere", launch=launch) if entry.url else command
    return Server(target=target, label=digest([spec.source.path.parent.as_posix(), entry]), words="")


def server_of(
    spec: Spec, named: SpecServer, sandbox: bool = False, variables: Mapping[str, str] = {}
) -> Server:
    """`variables` are laid over the environment's."""
    flags, secrets = flags_of(spec, named, sandbox, variables)
    may_be_built = any(step.exec for step in spec.suite.setup)
    try:
        server = name_server(flags, must_exist=not may_be_built)
    except UsageError as error:
        raise error if error.file else spec.source.error(error.message, named.place) from None
    return structs.replace(server, secrets=merged(_unpublished(spec, server.secrets), secrets))


def flags_of(
    spec: Spec, named: SpecServer, sandbox: bool, variables: Mapping[str, str]
) -> tuple[ServerFlags, dict[str, str]]:
    """The flags that would name the same server, and the secrets among the variables that it refers to."""
    entry, known = named.entry, over_environment(variables)
    is_launched = bool(entry.url and (entry.command or entry.object))
    needed = {}
    for place, name in references(msgspec.to_builtins(entry)):
        if name == "port" and is_launched:
            continue
        if not name.startswith(ENV):
            raise spec.source.error(
                f"a server can use only variables. Write ${{env:{name}}}.", (*named.place, *place)
            )
        needed[name.removeprefix(ENV)] = (*named.place, *place)
    secrets = require_variables(spec, needed, known)
    if entry.command:  # split first, so that a variable stays one word
        entry = structs.replace(entry, command=list(words_of(entry.command)))
    entry = fill(entry, lambda name: PORT if name == "port" else known[name.removeprefix(ENV)])
    command = (*words_of(entry.command), *map(as_words, entry.args)) if entry.command else ()
    if command and is_url(command[0]):
        problem = 'this is a URL, where a command is expected. Write it as {url: "${env:NAME}"}.'
        raise spec.source.error(problem, named.place)
    auth = entry.auth or AuthEntry()
    folder = Path() if spec.is_workbench else spec.source.path.parent

    def relative_to_spec(path: str | None) -> str | None:
        return path and str(folder / user_path(portable_path(path, folder)))

    cwd = relative_to_spec(entry.cwd or ("." if entry.command or entry.object else None))
    flags = ServerFlags(
        command=local_command(command, cwd or folder),
        url=entry.url and entry.url.replace(PORT, "0"),
        object=entry.object,
        ready=(entry.ready or Readiness()) if is_launched else None,
        sandbox=sandbox or entry.sandbox,
        client_id=auth.client_id,
        client_secret=auth.client_secret,
        scope=listed(auth.scopes),
        token_url=auth.token_url,
        config=relative_to_spec(entry.config),
        server=entry.name,
        input=tuple(f"{name}={as_words(value)}" for name, value in entry.inputs.items()),
        env=tuple(f"{name}={as_words(value)}" for name, value in entry.env.items()),
        env_file=tuple(filter(None, [relative_to_spec(entry.env_file)])),
        cwd=cwd,
        inherit_env=entry.inherit_env,
        header=(
            *(f"{name}: {as_words(value)}" for name, value in entry.headers.items()),
            *([f"Authorization: Bearer {auth.bearer}"] if auth.bearer else ()),
        ),
        transport=entry.transport,
        proxy=entry.proxy,
        ca_cert=relative_to_spec(entry.ca_cert),
    )
    return flags, secrets
