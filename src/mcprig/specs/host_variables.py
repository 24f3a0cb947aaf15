"""Expands the variables in a host's config file. Each host has its own syntax."""

import os
import re
import sys
from collections.abc import Collection, Mapping
from enum import Enum
from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.specs.files import read_text, user_path

_BRACED = r"\$\{(?P<braced>[^{}]+)\}"
_WINDOWS = r"|%(?P<percent>\w+)%" if sys.platform == "win32" else ""


class VariableSyntax(Enum):
    NONE = r"(?!)"  # Claude Desktop, Codex, Zed
    BRACED = _BRACED  # Claude Code, Cursor, VS Code, Windsurf: their forms do not collide
    SHELL = rf"{_BRACED}|\$(?P<bare>[A-Za-z_]\w*){_WINDOWS}"  # Gemini CLI
    OPENCODE = r"\{(?P<prefixed>(?:env|file):[^{}]+)\}"


class VariableExpander:
    """Expands one server's entry. An unset variable is an error, although hosts would ignore it."""

    def __init__(
        self,
        syntax: VariableSyntax,
        file: Path,
        workspace: Path,
        inputs: Mapping[str, str],
        passwords: Collection[str],
    ) -> None:
        """`passwords` names the inputs that the config marks as passwords."""
        self._pattern = re.compile(syntax.value)
        self._file = file
        self._inputs, self._passwords = inputs, passwords
        self.used: list[tuple[str, str]] = []  # names and values, for finding the secrets among them
        self._builtin = {
            "userHome": str(Path.home()),
            "workspaceFolder": str(workspace),
            "workspaceRoot": str(workspace),
            "workspaceFolderBasename": workspace.name,
            "cwd": str(Path.cwd()),
            "pathSeparator": os.sep,
            "/": os.sep,
        }
        self._fallback = {"CLAUDE_PROJECT_DIR": str(workspace), "CLAUDE_PLUGIN_ROOT": str(workspace)}

    def expand(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._value(found[found.lastgroup or 0]), text)

    def environment(self, name: str, default: str | None = None) -> str:
        value = os.environ.get(name, self._fallback.get(name))
        if default is not None:
            value = value or default
        if value is None:
            raise UsageError(
                f"the server needs the environment variable {name}, which is not set", str(self._file)
            )
        self.used.append((name, value))
        return value

    def _value(self, reference: str) -> str:
        if reference in self._builtin:
            return self._builtin[reference]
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
                f"the editor keeps the input {argument!r}. Give it with --input {argument}=VALUE.",
                str(self._file),
            )
        else:
            value = self._inputs[argument]
        self.used.append((f"{argument} password" if argument in self._passwords else argument, value))
        return value
