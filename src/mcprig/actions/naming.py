"""From the ways in which a user names a server to one `Server`."""

import os
import re
import shlex
from collections.abc import Iterator
from urllib.parse import urlsplit

from msgspec import structs

from mcprig.core.errors import UsageError
from mcprig.core.secrets import Redactor, find_secrets, variable_for
from mcprig.core.target import Command, Endpoint, Naming, Server, Target, TransportKind
from mcprig.sandbox.environment import environment_for, locate
from mcprig.specs.files import read_env_file, user_path
from mcprig.wire.headers import TOKEN

_FOR_COMMANDS = ("env", "env_file", "cwd", "inherit_env")
_FOR_URLS = ("header", "bearer_env", "transport", "proxy", "ca_cert")


def name_server(naming: Naming, *, must_exist: bool = True) -> Server:
    """Raises `UsageError` for anything that can be seen to be wrong before the server runs."""
    target, name, variables = _base_target(naming)
    if isinstance(target, Command):
        _refuse(naming, _FOR_URLS, "a URL")
        target = _with_process_flags(target, naming)
        secrets = find_secrets([*environment_for(target).items(), *variables], target.argv)
    else:
        _refuse(naming, _FOR_COMMANDS, "a command")
        target = _with_http_flags(target, naming)
        token = (
            [(naming.bearer_env or "", target.bearer), ("the bearer token", target.bearer)]
            if target.bearer
            else []
        )
        secrets = find_secrets(
            [*target.headers.items(), *variables, *token], [target.url, target.proxy or ""]
        )
    redactor = Redactor(secrets)
    try:
        if isinstance(target, Endpoint):
            _check_endpoint(target)
        elif must_exist:
            locate(target)
    except UsageError as error:
        raise UsageError(redactor.text(error.message), naming.config) from None
    label = name or redactor.text(naming.url or shlex.join(naming.command))
    return Server(
        target=target, label=label, words=" ".join(_words(naming, redactor, secrets)), secrets=secrets
    )


def _base_target(naming: Naming) -> tuple[Target, str | None, list[tuple[str, str]]]:
    ways = sum(map(bool, (naming.command, naming.url, naming.config)))
    if ways != 1:
        start = "name only one server" if ways else "name a server"
        raise UsageError(f"{start}: a command after --, a URL, or --config FILE")
    if naming.config:
        from mcprig.specs.host_config import read_host_config

        inputs = dict(_pair(given, "--input", "ID=VALUE") for given in naming.input)
        found = read_host_config(user_path(naming.config), naming.server, inputs)
        return found.target, found.name, found.variables
    _refuse(naming, ("server", "input"), "--config")
    return Endpoint(url=naming.url) if naming.url else Command(argv=naming.command), None, []


def _refuse(naming: Naming, fields: tuple[str, ...], needed: str) -> None:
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


def _from_environment(name: str, flag: str) -> str:
    if name not in os.environ:
        shown = (
            name if re.fullmatch(r"[A-Z_][A-Z0-9_]*|\w{1,15}", name) else "that name"
        )  # it may be the secret
        raise UsageError(f"{flag} takes a variable from the environment, and {shown} is not set")
    return os.environ[name]


def _with_process_flags(command: Command, naming: Naming) -> Command:
    env = dict(command.env)
    for file in naming.env_file:
        env |= read_env_file(user_path(file))
    for given in naming.env:
        name, value = _pair(given, "--env", "NAME=VALUE or NAME") if "=" in given else (given, None)
        env[name] = _from_environment(name, "--env") if value is None else value
    return structs.replace(command, env=env, cwd=naming.cwd or command.cwd, inherit_env=naming.inherit_env)


def _with_http_flags(endpoint: Endpoint, naming: Naming) -> Endpoint:
    given = dict(_pair(header, "--header", '"Name: value"') for header in naming.header)
    return structs.replace(
        endpoint,
        headers={name.strip(): value.strip() for name, value in (endpoint.headers | given).items()},
        bearer=_from_environment(naming.bearer_env, "--bearer-env").strip()
        if naming.bearer_env
        else endpoint.bearer,
        transport=TransportKind(naming.transport) if naming.transport else endpoint.transport,
        proxy=naming.proxy,
        ca_file=naming.ca_cert,
    )


def _check_endpoint(endpoint: Endpoint) -> None:
    for url in filter(None, (endpoint.url, endpoint.proxy)):
        try:
            parts = urlsplit(url)
            is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            (parts.hostname or "").encode("idna")
        except ValueError:
            is_sound = False
        if not is_sound or re.search(r"[\s\\]", parts.netloc):
            raise UsageError(f"not a valid http or https URL: {url}")
    for name, value in (*endpoint.headers.items(), ("Authorization", endpoint.bearer or "")):
        if not TOKEN.fullmatch(name):
            raise UsageError("a header's name has a character that HTTP forbids")
        if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
            raise UsageError(f"the header {name} has a line break or another control character")


def _words(naming: Naming, redactor: Redactor, secrets: dict[str, str]) -> Iterator[str]:
    """The same flags for a shell, with a variable wherever a secret was."""

    def quoted(word: str) -> str:
        secret = next((secret for secret in sorted(secrets, key=len, reverse=True) if secret in word), None)
        if secret is None:
            return shlex.quote(redactor.text(word))
        variable = variable_for(secret, secrets[secret], os.environ)
        return f'"${variable}"'.join(quoted(part) if part else "" for part in word.split(secret))

    for field in ("config", "server", "input", *_FOR_COMMANDS, *_FOR_URLS):
        value = getattr(naming, field)
        if value is True:
            yield _flag(field)
        elif value:
            for each in value if isinstance(value, tuple) else (value,):
                yield f"{_flag(field)} {quoted(each)}"
    yield from map(quoted, (naming.url,) if naming.url else ("--", *naming.command) if naming.command else ())
