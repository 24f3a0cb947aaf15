"""The environment variables that a project's suites refer to."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from mcprig.actions.suites import suite_names
from mcprig.core.errors import UsageError
from mcprig.core.templates import ENV, references
from mcprig.specs.source import SpecSource

_UNKNOWN = "\0"  # no variable can hold it


def referenced_variables() -> dict[str, list[str]]:
    """Each with the suites that use it."""
    found: dict[str, dict[str, None]] = {}
    for file in suite_names():
        with suppress(UsageError):
            for _, name in references(SpecSource(Path(file)).document):
                if name.startswith(ENV):
                    found.setdefault(name.removeprefix(ENV), {})[file] = None
    return {name: list(files) for name, files in found.items()}


def taken_variables(known: Mapping[str, str]) -> dict[str, str]:
    """A new value must not get one of these names, or another suite's server would be sent it."""
    return {name: os.environ.get(name, _UNKNOWN) for name in referenced_variables()} | dict(known)
