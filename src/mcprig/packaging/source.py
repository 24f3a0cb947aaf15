"""Finds a project's kind of package, and the workspace that it is a member of."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text
from mcprig.core.packages import Ecosystem
from mcprig.core.text import some_of
from mcprig.specs.files import read_json, read_text, read_toml


class PackageSource(Struct, kw_only=True):
    ecosystem: Ecosystem
    folder: Path
    manifest: JsonObject
    workspace: Path  # its own folder, if it is in none
    repository: Path | None
    siblings: dict[str, Path] = {}  # by normalized name

    @property
    def name(self) -> str:
        return name_in(self.ecosystem, self.manifest)


def table(document: Any, *keys: str) -> JsonObject:
    for key in keys:
        document = as_object(document).get(key)
    return as_object(document)


def read_manifest(ecosystem: Ecosystem, folder: Path) -> JsonObject:
    if not (path := folder / ecosystem.manifest).is_file():
        return {}
    return as_object(read_json(path)) if ecosystem is Ecosystem.NPM else read_toml(path)


def name_in(ecosystem: Ecosystem, manifest: JsonObject) -> str:
    if ecosystem is Ecosystem.PYPI:
        manifest = table(manifest, "project") or table(manifest, "tool", "poetry")
    return ecosystem.normalized(as_text(manifest.get("name")))


def is_private(ecosystem: Ecosystem, manifest: JsonObject) -> bool:
    if ecosystem is Ecosystem.NPM:
        return bool(manifest.get("private"))
    classifiers = as_list(table(manifest, "project").get("classifiers"))
    return any(as_text(each).startswith("Private ::") for each in classifiers)


def sources_in(folder: Path) -> list[PackageSource]:
    """The packages whose manifests are in the folder. One that is public and has a program comes first."""
    folder, found = folder.resolve(), []
    repository = repository_of(folder)
    for ecosystem in Ecosystem:
        manifest = read_manifest(ecosystem, folder)
        if _is_a_project(ecosystem, folder, manifest):
            workspace, members = _workspace_of(ecosystem, folder, repository)
            source = PackageSource(
                ecosystem=ecosystem,
                folder=folder,
                manifest=manifest,
                workspace=workspace,
                repository=repository,
            )
            source.siblings = dict(named_folders(ecosystem, (each for each in members if each != folder)))
            found.append(source)
    return sorted(found, key=lambda each: (is_private(each.ecosystem, each.manifest), not has_program(each)))


def package_in(folder: Path) -> PackageSource:
    """Raises `UsageError` if there is none."""
    folder = folder.resolve()
    if not (sources := sources_in(folder)):
        problem = "it has no package: no package.json, no pyproject.toml with a project, and no setup.py"
        raise UsageError(f"{problem}. Name a project's folder, or a server.", str(folder))
    source, ecosystem = sources[0], sources[0].ecosystem
    is_root = source.workspace == folder and source.siblings and not has_program(source)
    if is_root and (is_private(ecosystem, source.manifest) or not source.name):
        public = (
            each
            for each in source.siblings.values()
            if not is_private(ecosystem, read_manifest(ecosystem, each))
        )
        members = some_of([str(each.relative_to(folder)) for each in public], 8) or "none is public"
        raise UsageError(f"it is the root of a workspace. Name one of its packages: {members}", str(folder))
    return source


def repository_of(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def workflows_in(repository: Path) -> Iterator[tuple[str, str]]:
    """The name and the text of each."""
    for path in sorted((repository / ".github/workflows").glob("*.y*ml")):
        with suppress(UsageError):
            yield path.name, read_text(path)


def has_program(source: PackageSource) -> bool:
    manifest = source.manifest
    if source.ecosystem is Ecosystem.NPM:
        return bool(manifest.get("bin"))
    declared = table(manifest, "project", "scripts") or table(manifest, "tool", "poetry", "scripts")
    return bool(declared) or (source.folder / "setup.py").is_file()


def _is_a_project(ecosystem: Ecosystem, folder: Path, manifest: JsonObject) -> bool:
    """A pyproject.toml may hold nothing but the settings of tools."""
    if ecosystem is Ecosystem.NPM:
        return (folder / ecosystem.manifest).is_file()
    is_declared = "project" in manifest or "build-system" in manifest or table(manifest, "tool", "poetry")
    return bool(is_declared or table(manifest, "tool", "uv", "workspace")) or (folder / "setup.py").is_file()


def _workspace_of(ecosystem: Ecosystem, folder: Path, repository: Path | None) -> tuple[Path, list[Path]]:
    for root in (folder, *folder.parents):
        if repository and not root.is_relative_to(repository):
            break
        members = _members(root, _member_patterns(ecosystem, root))
        if members and (root == folder or folder in members):
            return root, [root, *members]
    return folder, []


def _member_patterns(ecosystem: Ecosystem, root: Path) -> list[Any]:
    """One that starts with ! takes members out."""
    manifest = read_manifest(ecosystem, root)
    if ecosystem is Ecosystem.PYPI:
        workspace = table(manifest, "tool", "uv", "workspace")
        return [
            *as_list(workspace.get("members")),
            *(f"!{each}" for each in as_list(workspace.get("exclude"))),
        ]
    if (path := root / "pnpm-workspace.yaml").is_file():
        return as_list(as_object(read_yaml(path)).get("packages"))
    return as_list(manifest.get("workspaces")) or as_list(table(manifest, "workspaces").get("packages"))


def read_yaml(path: Path) -> Any:
    import yaml_rs

    try:
        return yaml_rs.loads(read_text(path))
    except ValueError as error:
        raise UsageError(f"it is not valid YAML: {error}", str(path)) from error


def _members(root: Path, patterns: list[Any]) -> list[Path]:
    members: set[Path] = set()
    for pattern in filter(None, map(as_text, patterns)):
        with suppress(ValueError, NotImplementedError, IndexError):  # "." and absolute paths are no globs
            found = {each for each in root.glob(pattern.lstrip("!")) if "node_modules" not in each.parts}
            members = members - found if pattern.startswith("!") else members | found
    return sorted(filter(Path.is_dir, members))


def named_folders(ecosystem: Ecosystem, folders: Iterable[Path]) -> Iterator[tuple[str, Path]]:
    for folder in folders:
        with suppress(UsageError):  # the package manager will tell of it, if it matters
            if name := name_in(ecosystem, read_manifest(ecosystem, folder)):
                yield name, folder
