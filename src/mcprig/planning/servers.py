"""From the ways in which a user names a server to one `Server`."""

import os
import re
import shlex
from collections.abc import Iterator
from urllib.parse import urlsplit

from msgspec import structs

from mcprig.core.credentials import merged
from mcprig.core.errors import UsageError
from mcprig.core.secrets import MASK, Redactor
from mcprig.core.target import (
    PORT,
    ClientCredentials,
    Command,
    Endpoint,
    Launch,
    Server,
    ServerFlags,
    ServerObject,
    Target,
    TransportKind,
)
from mcprig.core.templates import escaped, fill
from mcprig.drafting.references import TEMPLATED_FIELDS, VariableReferences, as_shell_word, reference_to
from mcprig.planning.server_secrets import secrets_given, secrets_of
from mcprig.sandbox.environment import locate
from mcprig.specs.files import read_env_file, user_path
from mcprig.wire.headers import TOKEN

SERVED_AT = "http://127.0.0.1:0/mcp"
_NO_SANDBOX = (
    "--sandbox confines a command that serves over stdio. It cannot confine a URL or a server object."
)
_FOR_OAUTH = ("client_id", "client_secret_env", "scope", "token_url")
_FOR_COMMANDS = ("env", "env_file", "inherit_env", "cwd")
_FOR_URLS = ("header", "bearer_env", *_FOR_OAUTH, "transport", "proxy", "ca_cert")


def name_server(naming: ServerFlags, *, must_exist: bool = True) -> Server:
    """Raises `UsageError` for anything that can be seen to be wrong before the server runs."""
    target, name, variables = _base_target(naming)
    if isinstance(target, Command):
        target = _with_process_flags(target, naming)
    else:
        _refuse(naming, _FOR_COMMANDS[:-1] if naming.object else _FOR_COMMANDS, "a command")
    if not isinstance(target, Endpoint) and _is_served(target, naming):
        target = Endpoint(url=naming.url or SERVED_AT, launch=Launch(target, naming.ready))
    if isinstance(target, Endpoint):
        target = _with_http_flags(target, naming)
    else:
        _refuse(naming, _FOR_URLS, "a URL")
    secrets = merged(secrets_of(target, naming), secrets_given(variables, ()))
    redactor = Redactor(secrets)
    try:
        _check(target, naming.sandbox, must_exist)
    except UsageError as error:
        raise UsageError(redactor.text(error.message), naming.config) from None
    referring = VariableReferences(secrets, naming.cwd).in_flags(naming)
    command, url = fill([list(referring.command), referring.url], lambda _: MASK)
    label = name or redactor.text(shlex.join(command) or url or "")
    return Server(target=target, label=label, words=" ".join(_words(referring)), secrets=secrets)


def _base_target(naming: ServerFlags) -> tuple[Target, str | None, list[tuple[str, str]]]:
    is_object = naming.object or naming.instance is not None
    ways = sum(map(bool, (naming.command, is_object, naming.url and not naming.ready, naming.config)))
    if ways != 1:
        start = "name only one server" if ways else "name a server"
        raise UsageError(f"{start}: a command after --, a URL, --object MODULE:NAME or --config FILE")
    if naming.config:
        from mcprig.specs.host_config import read_host_config

        inputs = dict(_pair(given, "--input", "ID=VALUE") for given in naming.input)
        found = read_host_config(user_path(naming.config), naming.server, inputs)
        return found.target, found.name, found.variables
    _refuse(naming, ("server", "input"), "--config")
    if is_object:
        from mcprig.wire.objects.loading import load_object, server_object

        if naming.sandbox:  # before its module has run
            raise UsageError(_NO_SANDBOX)
        loaded = load_object(naming.object, naming.cwd) if naming.object else server_object(naming.instance)
        return loaded, loaded.label, []
    return Command(argv=naming.command) if naming.command else Endpoint(url=naming.url or ""), None, []


def _is_served(target: Command | ServerObject, naming: ServerFlags) -> bool:
    if isinstance(target, Command):
        return naming.ready is not None
    from mcprig.wire.objects.loading import is_asgi_app

    return naming.ready is not None or naming.transport == "http" or is_asgi_app(target)


def _check(target: Target, sandbox: bool, must_exist: bool) -> None:
    if sandbox:
        require_sandbox(target)
    if isinstance(target, Endpoint):
        _check_endpoint(target)
    runs = target.launch.runs if isinstance(target, Endpoint) and target.launch else target
    if isinstance(runs, Command) and must_exist:
        locate(runs)


def require_sandbox(target: Target) -> None:
    from mcprig.sandbox.bubblewrap import supervised_bubblewrap

    if not isinstance(target, Command):
        raise UsageError(_NO_SANDBOX)
    if not target.is_confined:
        supervised_bubblewrap()


def _refuse(naming: ServerFlags, fields: tuple[str, ...], needed: str) -> None:
    for field in fields:
        if getattr(naming, field):
            raise UsageError(f"{_flag(field)} applies only to a server named by {needed}")


def _flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def _pair(text: str, flag: str, form: str) -> tuple[str, str]:
    name, separator, value = text.partition(":" if ":" in form else "=")
    if not (name and separator):
        raise UsageError(f"{flag} takes {form}")  # without the text, which may be a secret
    return name, value


def from_environment(name: str, flag: str) -> str:
    if name not in os.environ:
        shown = (
            name if re.fullmatch(r"[A-Z_][A-Z0-9_]*|\w{1,15}", name) else "that name"
        )  # it may be the secret
        raise UsageError(f"{flag} takes a variable from the environment, and {shown} is not set")
    return os.environ[name]


def _with_process_flags(command: Command, naming: ServerFlags) -> Command:
    env = dict(command.env)
    for file in naming.env_file:
        env |= read_env_file(user_path(file))
    for given in naming.env:
        name, value = _pair(given, "--env", "NAME=VALUE or NAME") if "=" in given else (given, None)
        env[name] = from_environment(name, "--env") if value is None else value
    return structs.replace(
        command,
        env=env,
        cwd=naming.cwd or command.cwd,
        inherit_env=naming.inherit_env,
        sandbox=naming.sandbox,
    )


def _with_http_flags(endpoint: Endpoint, naming: ServerFlags) -> Endpoint:
    given = dict(_pair(header, "--header", '"Name: value"') for header in naming.header)
    return structs.replace(
        endpoint,
        headers={name.strip(): value.strip() for name, value in (endpoint.headers | given).items()},
        bearer=from_environment(naming.bearer_env, "--bearer-env").strip()
        if naming.bearer_env
        else endpoint.bearer,
        transport=TransportKind(naming.transport) if naming.transport else endpoint.transport,
        proxy=naming.proxy,
        ca_file=naming.ca_cert,
        credentials=_credentials(naming),
    )


def _credentials(naming: ServerFlags) -> ClientCredentials | None:
    if not (naming.client_secret or any(getattr(naming, field) for field in _FOR_OAUTH)):
        return None
    variable = naming.client_secret_env
    secret = from_environment(variable, "--client-secret-env") if variable else naming.client_secret
    if not (naming.client_id and secret):
        raise UsageError("client credentials are an id and a secret: --client-id ID --client-secret-env NAME")
    if naming.bearer_env:
        raise UsageError("give either a bearer token or client credentials")
    scopes = tuple(scope for given in naming.scope for scope in given.replace(",", " ").split())
    return ClientCredentials(
        client_id=naming.client_id, client_secret=secret.strip(), scopes=scopes, token_url=naming.token_url
    )


def _check_endpoint(endpoint: Endpoint) -> None:
    for url in filter(
        None, (endpoint.url, endpoint.proxy, endpoint.credentials.token_url if endpoint.credentials else None)
    ):
        try:
            parts = urlsplit(url)
            is_sound = (
                parts.scheme in ("http", "https") and parts.hostname and (parts.port != 0 or endpoint.launch)
            )
            (parts.hostname or "").encode("idna")
        except ValueError:
            is_sound = False
        if not is_sound or re.search(r"[\s\\]", parts.netloc):
            raise UsageError(f"not a valid http or https URL: {url}")
    if endpoint.launch and not (endpoint.is_loopback and urlsplit(endpoint.url).port is not None):
        raise UsageError(f"a server that mcprig starts has a URL such as http://127.0.0.1:{PORT}/mcp")
    for name, value in (*endpoint.headers.items(), ("Authorization", endpoint.bearer or "")):
        if not TOKEN.fullmatch(name):
            raise UsageError("a header's name has a character that HTTP forbids")
        if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
            raise UsageError(f"the header {name} has a line break or another control character")


def _words(referring: ServerFlags) -> Iterator[str]:
    """The same flags for a shell, from a naming that has references in place of its values."""
    for field in ("object", "config", "server", "input", "sandbox", *_FOR_COMMANDS, *_FOR_URLS):
        value = getattr(referring, field)
        if value is True:
            yield _flag(field)
        elif value:
            for each in value if isinstance(value, tuple) else (value,):
                name, _, given = each.partition("=")
                word = name if field == "env" and given == reference_to(name) else each
                yield f"{_flag(field)} {as_shell_word(word if field in TEMPLATED_FIELDS else escaped(word))}"
    command = ("--", *referring.command) if referring.command else ()
    yield from map(as_shell_word, (referring.url,) if referring.url else command)
