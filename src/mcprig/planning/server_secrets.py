"""Finds the secrets in everything that a server is given."""

import os
from collections.abc import Sequence

from mcprig.core.credentials import (
    Pairs,
    ReadableValueName,
    find_secrets,
    is_secret_name,
    merged,
    private_values,
    variables_passed_by,
)
from mcprig.core.spellings import reads_as_words
from mcprig.core.target import Command, ServerFlags, ServerObject, Target
from mcprig.sandbox.environment import environment_for
from mcprig.specs.files import is_path


def secrets_of(target: Target, flags: ServerFlags) -> dict[str, str]:
    if isinstance(target, Command):
        inherited = [pair for pair in environment_for(target).items() if pair[0] not in target.env]
        return merged(
            secrets_given(target.env.items(), target.argv, target.cwd),
            credentials_among(inherited, folder=target.cwd),
            _random_values(inherited) if target.inherit_env else {},
        )
    if isinstance(target, ServerObject):
        return credentials_among(os.environ.items())
    marked = []
    if target.bearer:
        marked += [(flags.bearer_env or "", target.bearer), ("the bearer token", target.bearer)]
    if target.credentials:
        secret = target.credentials.client_secret
        marked += [(flags.client_secret_env or "", secret), ("the client secret", secret)]
    return merged(
        secrets_given(target.headers.items(), [target.url, target.proxy or ""]),
        find_secrets(marked),
        secrets_of(target.launch.runs, flags) if target.launch else {},
    )


def secrets_given(named: Pairs, words: Sequence[str], folder: str | None = None) -> dict[str, str]:
    """Finds the secrets in the variables or headers that the user gave a server, and in its command."""
    named = [*named, *variables_passed_by(words)]
    return merged(credentials_among(named, words, folder), _without_paths(private_values(named), folder))


def credentials_among(named: Pairs, words: Sequence[str] = (), folder: str | None = None) -> dict[str, str]:
    return _without_paths(find_secrets(named, words), folder)


def _random_values(inherited: Pairs) -> dict[str, str]:
    """An inherited environment may hold keys under any name, but its ordinary words must not be masked."""
    random = ((name, value) for name, value in inherited if " " not in value and not reads_as_words(value))
    secrets: dict[str, str] = {
        value: ReadableValueName(name) for value, name in private_values(random).items()
    }
    return _without_paths(secrets, None)


def _without_paths(secrets: dict[str, str], folder: str | None) -> dict[str, str]:
    return {
        value: name for value, name in secrets.items() if not is_path(value, folder, is_secret_name(name))
    }
