"""Reads a tarball of npm's, a wheel and an sdist, or what a manifest says that they would hold."""

import configparser
import posixpath
import re
import tarfile
import zipfile
from email import message_from_string
from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import as_list, as_object, as_text, load_json
from mcprig.core.limits import MEGABYTE
from mcprig.core.packages import Archive, Ecosystem
from mcprig.packaging.source import PackageSource, table
from mcprig.specs.files import read_text

_MAX_FILE_BYTES = 8 * MEGABYTE
_REQUIREMENT = re.compile(r"\s*([\w.-]+)\s*(?:\[[^\]]*\])?\s*\(?([^;)]*)")


def read_tarball(path: Path) -> Archive:
    files = _files_of_tar(path)
    manifest = as_object(load_json(files["package.json"].decode("utf-8-sig")))
    name, bins = as_text(manifest.get("name")), manifest.get("bin")
    programs = {name: bins} if isinstance(bins, str) else as_object(bins)
    if not programs and (folder := as_text(as_object(manifest.get("directories")).get("bin"))):
        programs = {each: each for each in files if posixpath.dirname(each) == posixpath.normpath(folder)}
    return Archive(
        name=name,
        version=as_text(manifest.get("version")),
        files=files,
        programs={
            posixpath.basename(program): posixpath.normpath(as_text(file))
            for program, file in programs.items()
        },
        dependencies={name: as_text(each) for name, each in as_object(manifest.get("dependencies")).items()},
        optional={
            name: field
            for field in ("optionalDependencies", "peerDependencies")
            for name in as_object(manifest.get(field))
        },
        manifest=manifest,
    )


def read_wheel(path: Path, sdist: Path) -> Archive:
    with zipfile.ZipFile(path) as wheel:
        files = {name: wheel.open(name).read(_MAX_FILE_BYTES) for name in wheel.namelist() if name[-1] != "/"}
    info = next(name for name in files if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
    metadata = message_from_string(files[info].decode(errors="replace"))
    points = configparser.ConfigParser(delimiters=["="], interpolation=None, strict=False)
    points.optionxform = str  # type: ignore[assignment, method-assign]
    points.read_string(files.get(info.replace("METADATA", "entry_points.txt"), b"").decode())
    archive = Archive(
        name=metadata["Name"],
        version=metadata["Version"],
        files=files,
        sdist_files=_files_of_tar(sdist),
        programs={posixpath.basename(name): name for name in files if re.match(r"[^/]+\.data/scripts/", name)}
        | dict(points.items("console_scripts") if points.has_section("console_scripts") else ()),
        readme=str(metadata.get_payload()) or metadata.get("Description", ""),
        classifiers=metadata.get_all("Classifier", []),
        requires_python=metadata.get("Requires-Python", ""),
    )
    for requirement in metadata.get_all("Requires-Dist", []):
        name, versions = split_requirement(requirement)
        if extra := re.search(r"""extra\s*==\s*["']([^"']+)""", requirement):
            archive.optional.setdefault(name, extra[1])
        else:
            archive.dependencies[name] = versions
    return archive


def split_requirement(text: str) -> tuple[str, str]:
    """The normalized name of a Python requirement, and its range."""
    found = _REQUIREMENT.match(text)
    return (Ecosystem.PYPI.normalized(found[1]), found[2].strip()) if found else ("", "")


def _files_of_tar(path: Path) -> dict[str, bytes]:
    """By their paths under its one top folder."""
    with tarfile.open(path) as archive:
        opened = ((each, archive.extractfile(each)) for each in archive if each.isfile())
        return {each.name.partition("/")[2]: file.read(_MAX_FILE_BYTES) for each, file in opened if file}


def declared_metadata(source: PackageSource) -> Archive | None:
    """What an archive would say of itself, with no files. None if only a build can tell."""
    manifest = source.manifest
    if source.ecosystem is Ecosystem.NPM:
        return Archive(
            name=source.name, version=as_text(manifest.get("version")), files={}, manifest=manifest
        )
    project = table(manifest, "project")
    if "version" not in project or "readme" in as_list(project.get("dynamic")):
        return None
    readme = project.get("readme")
    file = as_text(readme) or as_text(as_object(readme).get("file"))
    try:
        text = read_text(source.folder / file) if file else as_text(as_object(readme).get("text"))
    except UsageError:
        return None
    return Archive(name=source.name, version=as_text(project["version"]), files={}, readme=text)
