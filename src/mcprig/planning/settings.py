"""Builds `RunSettings` from the values that a front end was given."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import structs

from mcprig.core.flags import SHARED_FLAGS
from mcprig.core.settings import RunSettings
from mcprig.planning.registry import rule_named


def settings_from(given: Mapping[str, Any], base: RunSettings) -> RunSettings:
    """Lays the shared flags in `given`, and its `baseline` file, over `base`."""
    values: dict[str, Any] = {}
    for flag in SHARED_FLAGS:
        if value := given.get(flag.name):
            repeated = (value,) if isinstance(value, str) else value
            values[flag.name] = True if flag.metavar is None else tuple(repeated)
    for entry in values.get("ignore", ()):
        rule_named(entry.partition(":")[0], "--ignore: ")
    if file := given.get("baseline"):
        from mcprig.specs.baseline import read_baseline

        values["baseline"] = read_baseline(Path(file))
    return structs.replace(base, **values)
