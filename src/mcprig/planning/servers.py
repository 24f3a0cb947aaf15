"""Resolves the ways in which a user can name a server to one `Server`."""

import os
import re
import shlex
from collections.abc import Iterator
from urllib.parse import urlsplit

from msgspec import structs

from mcprig.core.credentials import find_secrets, merged
from mcprig.core.errors import UnsetVariable, UsageError
from mcprig.core.secrets import MASK, Redactor
from mcprig.core.target import (
    PORT,
    ClientCredentials,
    Command,
    Endpoint,
    Launch,
    OtherUser,
    Server,
    ServerFlags,
    ServerObject,
    Target,
    TransportKind,
    command_of,
)
from mcprig.core.templates import escaped, fill
from mcprig.drafting.references import TEMPLATED_FIELDS, VariableReferences, as_shell_word, reference_to
from mcprig.planning.server_secrets import secrets_given, secrets_of
from mcprig.sandbox.environment import locate
from mcprig.specs.files import read_env_file, user_path
from mcprig.wire.credentials import keys_of
from mcprig.wire.headers import TOKEN

_DEFAULT_LAUNCH_URL = "http://127.0.0.1:0/mcp"
_NO_SANDBOX = "--sandbox confines a command that mcprig starts. It cannot confine a URL or a server object."
_FOR_OAUTH = ("client_id", "client_secret_env", "scope", "token_url")
_FOR_COMMANDS = ("env", "env_file", "inherit_env", "cwd")
_FOR_URLS = ("header", "bearer_env", *_FOR_OAUTH, "transport", "proxy", "ca_cert")


def name_server(flags: ServerFlags, *, must_exist: bool = True) -> Server:
    """Raises `UsageError` for anything that can be seen to be wrong before the server runs."""
    target, name, variables = _base_target(flags)
    if isinstance(target, Command):
        target = _with_process_flags(target, flags)
    elif variables:  # --env and --env-file may have filled in a config's URL or headers
        _reject_flags(flags, ("inherit_env", "cwd"), "a command")
    else:
        _reject_flags(flags, _FOR_COMMANDS[:-1] if flags.object else _FOR_COMMANDS, "a command")
    if not isinstance(target, Endpoint) and _is_served(target, flags):
        target = Endpoint(url=flags.url or _DEFAULT_LAUNCH_URL, launch=Launch(target, flags.ready))
    if isinstance(target, Endpoint):
        target = _with_http_flags(target, flags)
    else:
        _reject_flags(flags, _FOR_URLS, "a URL")
    secrets = merged(secrets_of(target, flags), secrets_given(variables, ()))
    redactor = Redactor(secrets)
    try:
        _check(target, flags.sandbox, must_exist)
    except UsageError as error:
        raise UsageError(redactor.text(error.message), flags.config) from None
    with_references = VariableReferences(secrets, flags.cwd).in_flags(flags)
    command, url = fill([list(with_references.command), with_references.url], lambda _: MASK)
    label = name or redactor.text(shlex.join(command) or url or "")
    given = (
        VariableReferences(secrets, flags.cwd).in_flags(flags.beside_spec)
        if flags.beside_spec
        else with_references
    )
    words = " ".join(filter(None, [flags.spec, *_shell_words(given)]))
    return Server(target=target, label=label, words=words, secrets=secrets)


def with_other_user(server: Server, variable: str) -> Server:
    """Only `check` has this flag, so it is not among the server's words."""
    flag, target = "--other-bearer-env", server.target
    if not isinstance(target, Endpoint):
        raise UsageError(f"{flag} applies only to a server named by a URL")
    token = from_environment(variable, flag).strip()
    if not token or not token.isprintable():
        raise UsageError(f"{flag}: the variable is empty, or has a line break or another control character")
    if token in keys_of(target):
        raise UsageError(f"{flag} takes the token of a second user, and {variable} holds the first one's")
    secrets = merged(server.secrets, find_secrets([(variable, token), ("the other bearer token", token)]))
    target = structs.replace(target, other_user=OtherUser(variable, token))
    return structs.replace(server, target=target, secrets=secrets)


def _base_target(flags: ServerFlags) -> tuple[Target, str | None, list[tuple[str, str]]]:
    is_object = flags.object or flags.instance is not None
    named_count = sum(map(bool, (flags.command, is_object, flags.url and not flags.ready, flags.config)))
    if named_count != 1:
        start = "name only one server" if named_count else "name a server"
        raise UsageError(f"{start}: a command after --, a URL, --object MODULE:NAME or --config FILE")
    if flags.config:
        from mcprig.specs.host_config import read_host_config

        inputs = dict(_pair(given, "--input", "ID=VALUE") for given in flags.input)
        found = read_host_config(user_path(flags.config), flags.server, inputs, _given_variables(flags))
        return found.target, found.name, found.variables
    _reject_flags(flags, ("server", "input"), "--config")
    if is_object:
        from mcprig.wire.objects.loading import load_object, server_object

        if flags.sandbox:  # before its module has run
            raise UsageError(_NO_SANDBOX)
        loaded = load_object(flags.object, flags.cwd) if flags.object else server_object(flags.instance)
        return loaded, loaded.label, []
    return Command(argv=flags.command) if flags.command else Endpoint(url=flags.url or ""), None, []


def _is_served(target: Command | ServerObject, flags: ServerFlags) -> bool:
    if isinstance(target, Command):
        return flags.ready is not None
    from mcprig.wire.objects.loading import is_asgi_app

    return flags.ready is not None or flags.transport == "http" or is_asgi_app(target)


def _check(target: Target, sandbox: bool, must_exist: bool) -> None:
    if sandbox:
        try:
            require_sandbox(target)
        except UsageError as error:
            if command_of(target) is None:
                raise
            raise UsageError(f"{error.message}. Or leave the sandbox out, to run it unconfined.") from None
    if isinstance(target, Endpoint):
        _check_endpoint(target)
    if (command := command_of(target)) and must_exist:
        locate(command)


def require_sandbox(target: Target) -> None:
    from mcprig.sandbox.bubblewrap import require_own_network, supervised_bubblewrap

    if (command := command_of(target)) is None:
        raise UsageError(_NO_SANDBOX)
    if isinstance(target, Endpoint):
        require_own_network()
    elif not command.is_confined:
        supervised_bubblewrap()


def _reject_flags(flags: ServerFlags, fields: tuple[str, ...], needed: str) -> None:
    for field in fields:
        if getattr(flags, field):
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
        is_plain_name = re.fullmatch(r"[A-Z_][A-Z0-9_]*|\w{1,15}", name)  # otherwise it may be the secret
        shown = name if is_plain_name else "that name"
        problem = f"{flag} takes a variable from the environment, and {shown} is not set"
        raise UnsetVariable(name if is_plain_name else "", problem)
    return os.environ[name]


def _given_variables(flags: ServerFlags) -> dict[str, str]:
    env: dict[str, str] = {}
    for file in flags.env_file:
        env |= read_env_file(user_path(file))
    for given in flags.env:
        name, value = _pair(given, "--env", "NAME=VALUE or NAME") if "=" in given else (given, None)
        env[name] = from_environment(name, "--env") if value is None else value
    return env


def _with_process_flags(command: Command, flags: ServerFlags) -> Command:
    env, cwd = command.env | _given_variables(flags), flags.cwd or command.cwd
    return structs.replace(command, env=env, cwd=cwd, inherit_env=flags.inherit_env, sandbox=flags.sandbox)


def _with_http_flags(endpoint: Endpoint, flags: ServerFlags) -> Endpoint:
    given = dict(_pair(header, "--header", '"Name: value"') for header in flags.header)
    variable = flags.bearer_env
    return structs.replace(
        endpoint,
        headers={name.strip(): value.strip() for name, value in (endpoint.headers | given).items()},
        bearer=from_environment(variable, "--bearer-env").strip() if variable else endpoint.bearer,
        transport=TransportKind(flags.transport) if flags.transport else endpoint.transport,
        proxy=flags.proxy,
        ca_file=flags.ca_cert,
        credentials=_credentials(flags),
    )


def _credentials(flags: ServerFlags) -> ClientCredentials | None:
    if not (flags.client_secret or any(getattr(flags, field) for field in _FOR_OAUTH)):
        return None
    variable = flags.client_secret_env
    secret = from_environment(variable, "--client-secret-env") if variable else flags.client_secret
    if not (flags.client_id and secret):
        raise UsageError("client credentials are an id and a secret: --client-id ID --client-secret-env NAME")
    if flags.bearer_env:
        raise UsageError("give either a bearer token or client credentials")
    scopes = tuple(scope for given in flags.scope for scope in given.replace(",", " ").split())
    return ClientCredentials(
        client_id=flags.client_id, client_secret=secret.strip(), scopes=scopes, token_url=flags.token_url
    )


def _check_endpoint(endpoint: Endpoint) -> None:
    token_url = endpoint.credentials.token_url if endpoint.credentials else None
    for url in filter(None, (endpoint.url, endpoint.proxy, token_url)):
        try:
            parts = urlsplit(url)
            is_valid = (
                parts.scheme in ("http", "https") and parts.hostname and (parts.port != 0 or endpoint.launch)
            )
            (parts.hostname or "").encode("idna")
        except ValueError:
            is_valid = False
        if not is_valid or re.search(r"[\s\\]", parts.netloc):
            raise UsageError(f"not a valid http or https URL: {url}")
    if endpoint.launch and not (endpoint.is_loopback and urlsplit(endpoint.url).port is not None):
        raise UsageError(f"a server that mcprig starts has a URL such as http://127.0.0.1:{PORT}/mcp")
    for name, value in (*endpoint.headers.items(), ("Authorization", endpoint.bearer or "")):
        if not TOKEN.fullmatch(name):
            raise UsageError("a header's name has a character that HTTP forbids")
        if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
            raise UsageError(f"the header {name} has a line break or another control character")


def _shell_words(with_references: ServerFlags) -> Iterator[str]:
    """Writes flags for a shell. Their secret values have already been replaced by references."""
    for field in ("object", "config", "server", "input", "sandbox", *_FOR_COMMANDS, *_FOR_URLS):
        value = getattr(with_references, field)
        if value is True:
            yield _flag(field)
        elif value:
            for item in value if isinstance(value, tuple) else (value,):
                name, _, given = item.partition("=")
                word = name if field == "env" and given == reference_to(name) else item
                yield f"{_flag(field)} {as_shell_word(word if field in TEMPLATED_FIELDS else escaped(word))}"
    command = ("--", *with_references.command) if with_references.command else ()
    yield from map(as_shell_word, (with_references.url,) if with_references.url else command)
