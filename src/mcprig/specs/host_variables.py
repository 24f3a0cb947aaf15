"""Expands the variables in a host's config file. Each host has its own syntax."""

import os
import re
from collections import ChainMap
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path

from mcprig.core.errors import UnsetVariable, UsageError
from mcprig.specs.files import read_env_file, read_text, user_path
from mcprig.specs.hosts import ConfigFile, HostKind
from mcprig.system.shell import HAS_PERCENT_VARIABLES

_BRACED = r"\$\{(?P<braced>[^{}]+)\}"
_WINDOWS = r"|%(?P<percent>\w+)%" if HAS_PERCENT_VARIABLES else ""
_SHELL = rf"{_BRACED}|\$(?P<bare>[A-Za-z_]\w*){_WINDOWS}"
_PATTERNS = {  # the braced forms of the other hosts do not collide
    HostKind.LITERAL: r"(?!)",
    HostKind.GEMINI: _SHELL,
    HostKind.GEMINI_EXTENSION: _SHELL,
    HostKind.OPENCODE: r"\{(?P<prefixed>(?:env|file):[^{}]+)\}",
}
_PLUGIN_OPTION = "user_config."


class VariableExpander:
    """Expands one server's entry. An unset variable is an error, although hosts would ignore it."""

    def __init__(
        self,
        config: ConfigFile,
        inputs: Mapping[str, str],
        passwords: Collection[str],
        given: Mapping[str, str],
    ) -> None:
        """`passwords` names the inputs that the config marks as such. `given` beats the environment."""
        self._pattern = re.compile(_PATTERNS.get(config.host, _BRACED))
        self._config, self._file, workspace = config, config.path, config.workspace
        self.set_by_host = config.host_variables()
        folders = dict.fromkeys(("CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT"), str(workspace))
        self._environment = ChainMap({**self.set_by_host, **given}, os.environ, folders)
        self._inputs, self._passwords = inputs, passwords
        self.used: list[tuple[str, str]] = []  # names and values, for finding the secrets among them
        self._builtin = {
            "userHome": str(Path.home()),
            "workspaceFolder": str(workspace),
            "workspaceRoot": str(workspace),
            "workspacePath": str(workspace),
            "extensionPath": str(config.root),
            "workspaceFolderBasename": workspace.name,
            "cwd": str(Path.cwd()),
            "pathSeparator": os.sep,
            "/": os.sep,
        }

    def expand(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._value(found[found.lastgroup or 0]), text)

    def lookup(self, name: str) -> str | None:
        return self._environment[name] if name in self._environment else self._dotenv.get(name)

    @cached_property
    def _dotenv(self) -> dict[str, str]:
        return read_env_file(path) if (path := self._config.dotenv()) else {}

    def environment(self, name: str, default: str | None = None) -> str:
        value = self.lookup(name)
        if default is not None:
            value = value or default
        if value is None:
            raise UnsetVariable(
                name, f"the server needs the environment variable {name}, which is not set", str(self._file)
            )
        self.used.append((name, value))
        return value

    def _value(self, reference: str) -> str:
        is_editors = reference in self._builtin or reference.startswith(("env:", "input:", "file:"))
        if is_editors and self._config.host is HostKind.CLAUDE_CODE:
            raise UsageError(
                f"Claude Code does not expand ${{{reference}}}. "
                "Write its value, or ${NAME} for an environment variable.",
                str(self._file),
            )
        if reference in self._builtin:
            return self._builtin[reference]
        if reference.startswith(_PLUGIN_OPTION):
            reference = "input:" + reference.removeprefix(_PLUGIN_OPTION)
        name, has_default, default = reference.removeprefix("env:").partition(":-")
        kind, _, argument = reference.partition(":")
        if ":" not in name:
            return self.environment(name, default if has_default else None)
        if kind == "file":
            value = read_text(self._file.parent / user_path(argument)).strip()
        elif kind != "input":
            raise UsageError(
                f"only the editor can expand ${{{reference}}}. Write its value.", str(self._file)
            )
        elif argument not in self._inputs:
            raise UsageError(
                f"the host keeps the input {argument!r}. Give it with --input {argument}=VALUE.",
                str(self._file),
            )
        else:
            value = self._inputs[argument]
        self.used.append((f"{argument} password" if argument in self._passwords else argument, value))
        return value
