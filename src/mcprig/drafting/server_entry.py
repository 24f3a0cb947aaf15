"""Writes the `server:` entry of a generated spec, with references to variables in place of secrets."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.secrets import MASK
from mcprig.core.settings import RunSettings
from mcprig.core.target import Command, Endpoint, Server, ServerFlags
from mcprig.core.templates import escaped, fill
from mcprig.core.upstream import UpstreamMode
from mcprig.drafting.references import VariableReferences, reference_to, unset_variables_warning
from mcprig.system.paths import portable_command, relative_path


class ServerEntryWriter:
    def __init__(
        self, flags: ServerFlags, server: Server, folder: Path, taken: Mapping[str, str] = {}
    ) -> None:
        self._flags, self._server, self._folder = flags, server, folder
        self.references = VariableReferences(server.secrets, flags.cwd, taken)
        self._templated_flags = self.references.in_flags(flags)
        self.warnings: list[str] = []

    def header(self, settings: RunSettings) -> JsonObject:
        """The server, and what stood in for its API: tests that were tried so must not reach the real one."""
        header, upstream = {"server": self._native(settings.protocol)}, settings.upstream
        if upstream.mode_for(None) is UpstreamMode.LIVE:
            return header
        if upstream.spec:
            self._warn("copy `upstream` from the spec that --spec names, since the tests were tried with it")
        entry = {"cassette": upstream.mode is UpstreamMode.RECORD, "openapi": self._path(upstream.openapi)}
        return header | {"upstream": {key: value for key, value in entry.items() if value} or []}

    def _native(self, protocol: str | None) -> str | JsonObject:
        flags = self._templated_flags
        argv = list(portable_command(flags.command, flags.cwd or ""))
        entry = {
            "command": " ".join(argv)
            if all(shlex.quote(argument) == argument for argument in argv)
            else argv,
            "object": flags.object,
            "sandbox": self._server.is_sandboxed,
            "url": flags.url,
            "config": self._path(flags.config),
            "name": flags.server,
            "inputs": dict(each.split("=", 1) for each in flags.input),
            "env": dict(each.split("=", 1) for each in flags.env),
            "env_file": self._path(next(reversed(flags.env_file), None)),
            "inherit_env": flags.inherit_env,
            "cwd": self._path(flags.cwd or ("." if flags.command or flags.object else None)),
            "headers": dict(each.split(": ", 1) for each in flags.header),
            "auth": self._auth(),
            "transport": flags.transport,
            "proxy": flags.proxy,
            "ca_cert": self._path(flags.ca_cert),
            "protocol": protocol,
        }
        if len(flags.env_file) > 1:
            self._warn("a spec takes one env file, so it names only the last")
        kept = {key: value for key, value in entry.items() if value and (key, value) != ("cwd", ".")}
        self.warn_of_unset_variables(kept)
        only = next(iter(kept.values()))
        return only if kept.keys() in ({"command"}, {"url"}) and isinstance(only, str) else kept

    def workbench(self) -> JsonObject:
        """Workbench has no references: a command inherits the environment, and a header names a variable."""
        target, references = self._server.target, VariableReferences(self._server.secrets, self._flags.cwd)
        if isinstance(target, Command):
            if target.is_confined:  # only mcprig could start the sandboxed command
                target = Command(argv=self._flags.command)
            argv = self._masked(references, list(portable_command(target.argv, target.cwd or "")))
            withheld = {
                name: value for name, value in target.env.items() if references.is_withheld(name, value)
            }
            entry = {
                "transport": "stdio",
                "command": argv[0],
                "args": argv[1:],
                "env": {name: value for name, value in target.env.items() if name not in withheld},
                "cwd": target.cwd and Path(target.cwd).as_posix(),
            }
            self._warn_of_unset([name for name, value in withheld.items() if os.environ.get(name) != value])
        elif not isinstance(target, Endpoint) or target.launch:
            raise UsageError("MCP Workbench's format has no server objects. Name the server's command.")
        else:
            headers = target.headers_with_bearer
            withheld = {
                name: references.variable_for(name, value)
                for name, value in headers.items()
                if references.is_withheld(name, value)
            }
            entry = {
                "transport": "streamable-http",
                "url": self._masked(references, [self._flags.url or target.url])[0],
                "headers": {name: value for name, value in headers.items() if name not in withheld},
                "headersFromEnv": withheld,
            }
            self._warn_of_unset(references.unset(list(map(reference_to, withheld.values()))))
        return {key: value for key, value in entry.items() if value}

    def warn_of_unset_variables(self, document: object) -> None:
        self._warn_of_unset(self.references.unset(document))

    def _warn_of_unset(self, names: list[str]) -> None:
        if warning := unset_variables_warning(names):
            self._warn(warning)

    def _auth(self) -> JsonObject:
        flags = self._templated_flags
        entry = {
            "bearer": flags.bearer_env and reference_to(flags.bearer_env),
            "client_id": flags.client_id,
            "client_secret": flags.client_secret_env and reference_to(flags.client_secret_env),
            "scopes": list(flags.scope),
            "token_url": flags.token_url,
        }
        return {key: value for key, value in entry.items() if value}

    def _path(self, path: str | None) -> str | None:
        if path is None or Path(path).is_absolute():
            return escaped(Path(path).as_posix()) if path else None
        return str(escaped(relative_path(path, self._folder)))

    def _masked(self, references: VariableReferences, argv: list[str]) -> list[str]:
        masked: list[str] = fill(references.in_argv(escaped(argv)), lambda _: MASK)
        for argument in masked:
            if argument not in argv:
                self._warn(f"TODO: a secret was left out of the server's command or URL: {argument}")
        return masked

    def _warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
