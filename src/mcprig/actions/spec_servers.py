"""From a spec's `server:` to a `Server`, through the same code as the command line's."""

import os
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import structs

from mcprig.actions.naming import name_server
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import as_words
from mcprig.core.plan import TestCase
from mcprig.core.secrets import find_secrets
from mcprig.core.steps import Readiness, words_of
from mcprig.core.target import PORT, Command, Endpoint, Naming, Server
from mcprig.core.templates import ENV, fill, references
from mcprig.specs.files import user_path
from mcprig.specs.lines import Place
from mcprig.specs.spec import NamedServer, Spec
from mcprig.specs.syntax import AuthEntry


def require_variables(spec: Spec, needed: Mapping[str, Place]) -> dict[str, str]:
    """The secrets among them."""
    for name, place in needed.items():
        if name not in os.environ:
            raise spec.source.error(
                f"the environment variable {name} is not set. Export it before the run.", place
            )
    return find_secrets((name, os.environ[name]) for name in needed)


def helper_secrets(spec: Spec, cases: list[TestCase]) -> dict[str, str]:
    """Services and `exec` steps get our whole environment, and their output is shown."""
    suite = spec.suite
    services = [*suite.services, *(service for case in cases for service in case.services)]
    steps = [*suite.setup, *suite.teardown, *suite.before_each, *suite.after_each]
    if "exec" in spec.source.text:
        steps += (step for case in cases for step in (*case.setup, *case.steps, *case.teardown))
    commands = [*(service.command for service in services), *(step.exec for step in steps if step.exec)]
    if not commands:
        return {}
    given = ((name, as_words(value)) for service in services for name, value in service.env.items())
    found = find_secrets(
        [*os.environ.items(), *given], [word for line in commands for word in words_of(line)]
    )
    return {secret: name for secret, name in found.items() if "${" not in secret}


def server_elsewhere(spec: Spec, named: NamedServer, sandbox: bool) -> Server:
    """Other machines will start it. What this one lacks for that does not matter: only its kind does."""
    try:
        return server_of(spec, named, sandbox)
    except UsageError:
        target = Endpoint(url="http://elsewhere") if named.entry.url else Command(argv=("elsewhere",))
        return Server(target=target, label="", words="")


def server_of(spec: Spec, named: NamedServer, sandbox: bool = False) -> Server:
    entry = named.entry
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
    secrets = require_variables(spec, needed)
    if entry.command:  # split first, so that a variable stays one word
        entry = structs.replace(entry, command=list(words_of(entry.command)))
    entry = fill(entry, lambda name: PORT if name == "port" else os.environ[name.removeprefix(ENV)])
    auth = entry.auth or AuthEntry()
    folder = Path() if spec.is_workbench else spec.source.path.parent

    def beside(path: str | None) -> str | None:
        return path and str(folder / user_path(path))

    naming = Naming(
        command=(*words_of(entry.command), *map(as_words, entry.args)) if entry.command else (),
        url=entry.url and entry.url.replace(PORT, "0"),
        object=entry.object,
        ready=(entry.ready or Readiness()) if is_launched else None,
        sandbox=sandbox or entry.sandbox,
        client_id=auth.client_id,
        client_secret=auth.client_secret,
        scope=(auth.scopes,) if isinstance(auth.scopes, str) else tuple(auth.scopes),
        token_url=auth.token_url,
        config=beside(entry.config),
        server=entry.name,
        input=tuple(f"{name}={as_words(value)}" for name, value in entry.inputs.items()),
        env=tuple(f"{name}={as_words(value)}" for name, value in entry.env.items()),
        env_file=tuple(filter(None, [beside(entry.env_file)])),
        cwd=beside(entry.cwd or ("." if entry.command or entry.object else None)),
        inherit_env=entry.inherit_env,
        header=(
            *(f"{name}: {as_words(value)}" for name, value in entry.headers.items()),
            *([f"Authorization: Bearer {auth.bearer}"] if auth.bearer else ()),
        ),
        transport=entry.transport,
        proxy=entry.proxy,
        ca_cert=beside(entry.ca_cert),
    )
    try:
        server = name_server(
            naming, must_exist=not any(step.exec for step in spec.suite.setup)
        )  # it may build it
    except UsageError as error:
        raise error if error.file else spec.source.error(error.message, named.place) from None
    return structs.replace(server, secrets=server.secrets | secrets)
