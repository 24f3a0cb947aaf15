"""The `server:` of a generated spec, with a reference to a variable in place of each secret."""

import os
import shlex
from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.secrets import Redactor, variable_for
from mcprig.core.target import Command, Endpoint, Naming, Server
from mcprig.core.templates import escaped


class EntryWriter:
    def __init__(self, naming: Naming, server: Server, folder: Path) -> None:
        self._naming = naming
        self._secrets = server.secrets
        self._folder = folder
        self._variables: dict[str, str] = {}
        self.warnings: list[str] = []

    def native(self, protocol: str | None) -> str | JsonObject:
        naming = self._naming
        env = {
            name: value if is_set else None
            for name, is_set, value in (each.partition("=") for each in naming.env)
        }
        pairs = (header.split(":", 1) for header in naming.header)
        entry = {
            "command": self._command(),
            "object": naming.object,
            "sandbox": naming.sandbox,
            "url": naming.url and self._text(naming.url),
            "config": self._path(naming.config),
            "name": naming.server,
            "inputs": {
                name: self._text(value) for name, _, value in (given.partition("=") for given in naming.input)
            },
            "env": {
                name: f"${{env:{name}}}" if value is None else self._text(value)
                for name, value in env.items()
            },
            "env_file": self._path(next(reversed(naming.env_file), None)),
            "inherit_env": naming.inherit_env,
            "cwd": self._path(naming.cwd or ("." if naming.command or naming.object else None)),
            "headers": {name.strip(): self._text(value.strip()) for name, value in pairs},
            "auth": self._auth(),
            "transport": naming.transport,
            "proxy": naming.proxy and self._text(naming.proxy),
            "ca_cert": self._path(naming.ca_cert),
            "protocol": protocol,
        }
        if len(naming.env_file) > 1:
            self.warnings.append("a spec takes one env file, so it names only the last")
        kept = {key: value for key, value in entry.items() if value and (key, value) != ("cwd", ".")}
        only = next(iter(kept.values()))
        return only if kept.keys() in ({"command"}, {"url"}) and isinstance(only, str) else kept

    def workbench(self, server: Server) -> JsonObject:
        """Its format has no references: a command inherits the environment, and a header names a variable."""
        naming, target = self._naming, server.target
        if isinstance(target, Command):
            words = [self._without_secrets(word) for word in target.argv]
            env = {name: value for name, value in target.env.items() if not self._is_secret(value, name)}
            entry = {
                "transport": "stdio",
                "command": words[0],
                "args": words[1:],
                "env": env,
                "cwd": target.cwd,
            }
        elif not isinstance(target, Endpoint) or target.launch:
            raise UsageError("MCP Workbench's format has no server objects. Name the server's command.")
        else:
            headers = target.headers | ({"Authorization": f"Bearer {target.bearer}"} if target.bearer else {})
            hidden = {
                name: variable
                for name, value in headers.items()
                if self._is_secret(value, variable := variable_for(value, name, os.environ))
            }
            plain = {name: value for name, value in headers.items() if name not in hidden}
            entry = {
                "transport": "streamable-http",
                "url": self._without_secrets(naming.url or target.url),
                "headers": plain,
                "headersFromEnv": hidden,
            }
        return {key: value for key, value in entry.items() if value}

    def _auth(self) -> JsonObject:
        naming = self._naming
        entry = {
            "bearer": naming.bearer_env and f"${{env:{naming.bearer_env}}}",
            "client_id": naming.client_id,
            "client_secret": naming.client_secret_env and f"${{env:{naming.client_secret_env}}}",
            "scopes": list(naming.scope),
            "token_url": naming.token_url,
        }
        return {key: value for key, value in entry.items() if value}

    def _command(self) -> str | list[str]:
        words = [self._text(word) for word in self._naming.command]
        return " ".join(words) if all(shlex.quote(word) == word for word in words) else words

    def _path(self, path: str | None) -> str | None:
        if path is None or Path(path).is_absolute():
            return escaped(path) if path else None
        return str(escaped(Path(os.path.relpath(Path(path).absolute(), self._folder.absolute())).as_posix()))

    def _text(self, text: str) -> str:
        secret = next(
            (secret for secret in sorted(self._secrets, key=len, reverse=True) if secret in text), None
        )
        if secret is None:
            return str(escaped(text))
        variable = self._variable(secret)
        self._need(variable, secret)
        return f"${{env:{variable}}}".join(map(self._text, text.split(secret)))

    def _variable(self, secret: str) -> str:
        """One of its own, which does not already stand for something else."""
        name = self._secrets[secret]
        wholes = dict(each.partition("=")[::2] for each in self._naming.env if "=" in each)
        base = variable_for(
            secret, name if wholes.get(name, secret) == secret else f"{name}_SECRET", os.environ
        )
        names = (base, *(f"{base}_{number}" for number in range(2, len(self._secrets) + 2)))
        return next(each for each in names if self._variables.setdefault(each, secret) == secret)

    def _is_secret(self, value: str, variable: str) -> bool:
        if found := any(secret in value for secret in self._secrets):
            self._need(variable, value)
        return found

    def _without_secrets(self, text: str) -> str:
        if (plain := Redactor(self._secrets).text(text)) != text:
            self.warnings.append(f"TODO: a secret was left out of the server's command or URL: {plain}")
        return plain

    def _need(self, variable: str, value: str) -> None:
        warning = f"a secret was left out: set {variable} before the run"
        if os.environ.get(variable) != value and warning not in self.warnings:
            self.warnings.append(warning)
