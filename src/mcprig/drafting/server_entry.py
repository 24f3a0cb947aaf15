"""The `server:` of a generated spec, with references to variables in place of what the server is given."""

import os
import shlex
from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.secrets import MASK
from mcprig.core.target import Command, Endpoint, Server, ServerFlags
from mcprig.core.templates import escaped, fill
from mcprig.drafting.references import VariableReferences, reference_to, request_to_set


class ServerEntryWriter:
    def __init__(self, naming: ServerFlags, server: Server, folder: Path) -> None:
        self._naming, self._server, self._folder = naming, server, folder
        self.references = VariableReferences(server.secrets, naming.cwd)
        self._referring = self.references.in_naming(naming)
        self.warnings: list[str] = []

    def native(self, protocol: str | None) -> str | JsonObject:
        naming = self._referring
        words = list(naming.command)
        entry = {
            "command": " ".join(words) if all(shlex.quote(word) == word for word in words) else words,
            "object": naming.object,
            "sandbox": self._server.is_sandboxed,
            "url": naming.url,
            "config": self._path(naming.config),
            "name": naming.server,
            "inputs": dict(each.split("=", 1) for each in naming.input),
            "env": dict(each.split("=", 1) for each in naming.env),
            "env_file": self._path(next(reversed(naming.env_file), None)),
            "inherit_env": naming.inherit_env,
            "cwd": self._path(naming.cwd or ("." if naming.command or naming.object else None)),
            "headers": dict(each.split(": ", 1) for each in naming.header),
            "auth": self._auth(),
            "transport": naming.transport,
            "proxy": naming.proxy,
            "ca_cert": self._path(naming.ca_cert),
            "protocol": protocol,
        }
        if len(naming.env_file) > 1:
            self._warn("a spec takes one env file, so it names only the last")
        kept = {key: value for key, value in entry.items() if value and (key, value) != ("cwd", ".")}
        self.ask_for_variables(kept)
        only = next(iter(kept.values()))
        return only if kept.keys() in ({"command"}, {"url"}) and isinstance(only, str) else kept

    def workbench(self) -> JsonObject:
        """Its format has no references: a command inherits the environment, and a header names a variable."""
        target, references = self._server.target, VariableReferences(self._server.secrets, self._naming.cwd)
        if isinstance(target, Command):
            if target.is_confined:  # which only we could start
                target = Command(argv=self._naming.command)
            words = self._masked(references, list(target.argv))
            hidden = {
                name: value for name, value in target.env.items() if references.is_withheld(name, value)
            }
            entry = {
                "transport": "stdio",
                "command": words[0],
                "args": words[1:],
                "env": {name: value for name, value in target.env.items() if name not in hidden},
                "cwd": target.cwd,
            }
            self._ask_for([name for name, value in hidden.items() if os.environ.get(name) != value])
        elif not isinstance(target, Endpoint) or target.launch:
            raise UsageError("MCP Workbench's format has no server objects. Name the server's command.")
        else:
            headers = target.headers_with_bearer
            hidden = {
                name: references.variable_for(name, value)
                for name, value in headers.items()
                if references.is_withheld(name, value)
            }
            entry = {
                "transport": "streamable-http",
                "url": self._masked(references, [self._naming.url or target.url])[0],
                "headers": {name: value for name, value in headers.items() if name not in hidden},
                "headersFromEnv": hidden,
            }
            self._ask_for(references.unset(list(map(reference_to, hidden.values()))))
        return {key: value for key, value in entry.items() if value}

    def ask_for_variables(self, written: object) -> None:
        self._ask_for(self.references.unset(written))

    def _ask_for(self, names: list[str]) -> None:
        if request := request_to_set(names):
            self._warn(request)

    def _auth(self) -> JsonObject:
        naming = self._referring
        entry = {
            "bearer": naming.bearer_env and reference_to(naming.bearer_env),
            "client_id": naming.client_id,
            "client_secret": naming.client_secret_env and reference_to(naming.client_secret_env),
            "scopes": list(naming.scope),
            "token_url": naming.token_url,
        }
        return {key: value for key, value in entry.items() if value}

    def _path(self, path: str | None) -> str | None:
        if path is None or Path(path).is_absolute():
            return escaped(path) if path else None
        return str(escaped(Path(os.path.relpath(Path(path).absolute(), self._folder.absolute())).as_posix()))

    def _masked(self, references: VariableReferences, words: list[str]) -> list[str]:
        masked: list[str] = fill(references.in_words(escaped(words)), lambda _: MASK)
        for word in (word for word in masked if word not in words):
            self._warn(f"TODO: a secret was left out of the server's command or URL: {word}")
        return masked

    def _warn(self, warning: str) -> None:
        self.warnings += [] if warning in self.warnings else [warning]
