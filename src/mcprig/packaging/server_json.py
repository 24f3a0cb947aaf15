"""Reads a server.json, and finds the projects of the packages that it lists."""

import json
import re
from contextlib import suppress
from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import as_text, load_json
from mcprig.core.packages import Ecosystem
from mcprig.core.server_json import JsonPlace, ServerJson
from mcprig.packaging.source import (
    PackageSource,
    has_program,
    named_folders,
    repository_of,
    sources_in,
    table,
    workflows_in,
)
from mcprig.specs.files import parse_json, read_text
from mcprig.specs.lines import places_in

_SETS_VERSION = re.compile(
    r"""\.version\s*=(?!=)|["']version["']\]\s*=(?!=)|\bsed\b.*(?i:version)|\benvsubst\b"""
)


def read_server_json(path: Path) -> ServerJson:
    text = read_text(path)
    parse_json(text, path)
    try:
        document = load_json(text)
    except json.JSONDecodeError as error:
        problem = "it is not strict JSON: the registry takes no comment and no trailing comma"
        raise UsageError(problem, str(path), error.lineno) from error
    if not isinstance(document, dict):
        raise UsageError("it is not a JSON object", str(path), 1)
    repository = repository_of(path.resolve().parent) or path.parent
    setters = (
        name
        for name, text in workflows_in(repository)
        if "server.json" in text and _SETS_VERSION.search(text)
    )
    return ServerJson(
        file=path.as_posix(),
        document=document,
        lines=dict(places_in(text)),
        versions_set_by=next(setters, None),
    )


def listed_sources(listing: ServerJson, folder: Path) -> dict[JsonPlace, PackageSource]:
    """A package is found by its name. If none has it, the folder's own program is taken to be meant."""
    own, found = sources_in(folder), {}
    for ecosystem in Ecosystem:
        listed = [each for each in listing.packages if each.ecosystem is ecosystem]
        here = next((each for each in own if each.ecosystem is ecosystem), None)
        for each in listed:
            name = ecosystem.normalized(each.identifier)
            if (
                source := here
                if here and here.name == name
                else _nearby(name, ecosystem, listing, folder, here)
            ):
                found[each.place] = source
        if here and has_program(here) and not any(each.place in found for each in listed):
            found |= {each.place: here for each in listed}
    return found


def _nearby(
    name: str, ecosystem: Ecosystem, listing: ServerJson, folder: Path, here: PackageSource | None
) -> PackageSource | None:
    folder = folder.resolve()
    root = repository_of(folder) or folder
    candidates = [
        *(here.siblings.values() if here else ()),
        *(each.parent for depth in ("*", "*/*") for each in folder.glob(f"{depth}/{ecosystem.manifest}")),
        *(each for each in folder.parents if each.is_relative_to(root)),
    ]
    with suppress(OSError, ValueError):
        subfolder = (root / as_text(table(listing.document, "repository").get("subfolder"))).resolve()
        candidates += [subfolder] * (subfolder.is_relative_to(root) and subfolder.is_dir())
    own = (each for each in candidates if "node_modules" not in each.parts)
    match = next((place for each, place in named_folders(ecosystem, own) if each == name), None)
    return next((each for each in sources_in(match) if each.ecosystem is ecosystem), None) if match else None
