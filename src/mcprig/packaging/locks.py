"""The versions of its dependencies that a project's author works with."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import as_object, as_text, objects_in
from mcprig.core.packages import Ecosystem
from mcprig.packaging.source import PackageSource, read_manifest, read_yaml, table
from mcprig.specs.files import read_json, read_text, read_toml

Versions = Iterator[tuple[str, str]]


def locked_versions(source: PackageSource) -> tuple[dict[str, str], str]:
    """Also returns the lock file or the folder that they come from."""
    readers = _NPM_READERS if source.ecosystem is Ecosystem.NPM else _PYPI_READERS
    for name, read in readers.items():
        for root in (source.workspace, source.folder):
            with suppress(UsageError):  # the package manager will tell of a broken one
                if (root / name).exists() and (versions := dict(read(root / name, source))):
                    return versions, name
    return {}, ""


def node_packages_in(modules: Path) -> Versions:
    for folder in (*modules.glob("[!@.]*"), *modules.glob("@*/*")):
        with suppress(UsageError):
            version = as_text(read_manifest(Ecosystem.NPM, folder).get("version"))
            yield folder.relative_to(modules).as_posix(), version


def distributions_in(environment: Path) -> Iterator[tuple[str, str, Path]]:
    """The name, version and metadata folder of each package in a virtual environment."""
    for pattern in ("lib/*/site-packages/*.dist-info", "Lib/site-packages/*.dist-info"):
        for folder in environment.glob(pattern):
            name, _, version = folder.stem.partition("-")
            yield Ecosystem.PYPI.normalized(name), version, folder


def _package_lock(path: Path, source: PackageSource) -> Versions:
    packages = table(read_json(path), "packages")
    member = source.folder.relative_to(path.parent).as_posix()
    for prefix in ("node_modules/", f"{member}/node_modules/"):  # the member's own come last, and so count
        for place, entry in packages.items():
            if place.startswith(prefix) and "node_modules/" not in (name := place.removeprefix(prefix)):
                yield name, as_text(as_object(entry).get("version"))


def _pnpm_lock(path: Path, source: PackageSource) -> Versions:
    member = source.folder.relative_to(path.parent).as_posix()
    for name, entry in table(read_yaml(path), "importers", member, "dependencies").items():
        yield name, str(as_object(entry).get("version")).partition("(")[0]


def _yarn_lock(path: Path, source: PackageSource) -> Versions:
    wanted = table(source.manifest, "dependencies")
    for header, version in re.findall(r'(?m)^(\S.*):\n  version:? "?([^"\n]+)', read_text(path)):
        for entry in header.replace('"', "").replace("@npm:", "@").split(", "):
            name, _, versions = entry.rpartition("@")
            if wanted.get(name) == versions:
                yield name, version


def _bun_lock(path: Path, _: PackageSource) -> Versions:
    for name, entry in table(read_json(path), "packages").items():
        if isinstance(entry, list) and entry:
            yield name, as_text(entry[0]).rpartition("@")[2]


def _toml_lock(path: Path, _: PackageSource) -> Versions:
    for entry in objects_in(read_toml(path).get("package")):
        yield Ecosystem.PYPI.normalized(as_text(entry.get("name"))), as_text(entry.get("version"))


def _environment(path: Path, _: PackageSource) -> Versions:
    return ((name, version) for name, version, _ in distributions_in(path))


_Readers = dict[str, Callable[[Path, PackageSource], Versions]]
_NPM_READERS: _Readers = {
    "pnpm-lock.yaml": _pnpm_lock,
    "yarn.lock": _yarn_lock,
    "bun.lock": _bun_lock,
    "package-lock.json": _package_lock,
    "node_modules": lambda path, _: node_packages_in(path),
}
_PYPI_READERS: _Readers = {
    **dict.fromkeys(("uv.lock", "poetry.lock", "pdm.lock"), _toml_lock),
    **dict.fromkeys((".venv", "venv"), _environment),
}
