"""The TDD_MCP_* variables."""

import math
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from mcprig.core.errors import UsageError, did_you_mean
from mcprig.sandbox.folders import data_folder
from mcprig.specs.files import user_path

_PREFIX = "TDD_MCP_"
_NAMES = (
    "BASE_DIR",
    "WORKSPACE_RETENTION_HOURS",
    "TEST_TIMEOUT_MS",
    "MAX_HISTORY_ENTRIES",
    "AUTO_CLEANUP_ON_START",
)
_TRUE, _FALSE = ("true", "1", "yes", "on"), ("false", "0", "no", "off")


class WorkspaceSettings(Struct, frozen=True, kw_only=True):
    folder: Path
    retention_hours: float
    timeout_ms: float
    max_results: int
    cleans_on_start: bool
    warnings: list[str]


def read_settings(environment: Mapping[str, str]) -> WorkspaceSettings:
    given = {
        name.removeprefix(_PREFIX): value.strip()
        for name, value in environment.items()
        if name.startswith(_PREFIX)
    }

    def number(name: str, default: float) -> float:
        try:
            if 0 < (value := float(given.get(name) or default)) < math.inf:
                return value
        except ValueError:
            pass
        raise UsageError(f"{_PREFIX}{name} is a number above 0, not {given[name]!r}")

    if (switch := (given.get("AUTO_CLEANUP_ON_START") or "true").lower()) not in _TRUE + _FALSE:
        raise UsageError(f"{_PREFIX}AUTO_CLEANUP_ON_START is true or false, not {switch!r}")
    known = [_PREFIX + name for name in _NAMES]
    return WorkspaceSettings(
        folder=user_path(given["BASE_DIR"]).absolute() if given.get("BASE_DIR") else data_folder(),
        retention_hours=number("WORKSPACE_RETENTION_HOURS", 168),
        timeout_ms=number("TEST_TIMEOUT_MS", 60_000),
        max_results=min(math.ceil(number("MAX_HISTORY_ENTRIES", 1000)), 10**9),
        cleans_on_start=switch in _TRUE,
        warnings=[
            f"{_PREFIX}{name} is not a setting.{did_you_mean(_PREFIX + name, known, 0.75)}"
            for name in given
            if name not in _NAMES
        ],
    )
