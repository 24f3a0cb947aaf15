"""Finds spec files, and reads one in whichever format it has."""

import os
from collections.abc import Iterator
from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.specs.native import read_native
from mcprig.specs.source import SpecSource
from mcprig.specs.spec import Spec

_EXTENSIONS = (".yaml", ".yml", ".json")
_NAMES = tuple(f"mcprig{extension}" for extension in _EXTENSIONS)
_SUFFIXES = tuple(f".rig{extension}" for extension in _EXTENSIONS)
_SKIPPED_FOLDERS = frozenset(
    {
        "node_modules",
        "__pycache__",
        "__snapshots__",
        "__cassettes__",
        "site-packages",
        "venv",
        "target",
        "vendor",
    }
)


def project_files(folder: Path) -> Iterator[Path]:
    """Yields the files under `folder` in order, skipping hidden folders and installed packages."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if is_project_folder(name))
        yield from (Path(parent, name) for name in sorted(files))


def is_project_folder(name: str) -> bool:
    return not name.startswith(".") and name not in _SKIPPED_FOLDERS


def is_spec_name(name: str) -> bool:
    return name in _NAMES or name.endswith(_SUFFIXES)


def spec_files(location: Path) -> list[Path]:
    if not location.is_dir():
        return [location]
    found = [path for path in project_files(location) if is_spec_name(path.name)]
    if not found and (location / "moka.json").is_file():
        return [location / "moka.json"]
    if not found:
        raise UsageError(
            f"there is no mcprig.yaml or *.rig.yaml in {location.absolute()}. `mcprig generate` writes one."
        )
    return found


def read_spec(path: Path, workbench_snapshots: str | None = None, workspace: str | None = None) -> Spec:
    return parse_spec(SpecSource(path), workbench_snapshots, workspace)


def parse_spec(
    source: SpecSource,
    workbench_snapshots: str | None = None,
    workspace: str | None = None,
    *,
    needs_tests: bool = True,
) -> Spec:
    if "apiVersion" in source.document:
        from mcprig.specs.workbench import read_workbench

        return read_workbench(source, workbench_snapshots)
    if is_moka(source):
        from mcprig.specs.moka import MokaFile

        return MokaFile(source, workspace, needs_tests).spec()
    return read_native(source, needs_tests)


def is_moka(source: SpecSource) -> bool:
    keys = source.document.keys()
    return "tests" not in keys and (source.path.name == "moka.json" or bool(keys & {"workspaces", "llms"}))
