"""Which dependencies a fresh install takes in a later major version than their author has used."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mcprig.core.packages import BuiltPackage, Ecosystem

# A server's tools are written against these, so a new major is worth a warning even if the check passes.
_FRAMEWORKS = re.compile(r"@modelcontextprotocol/.*|mcp|fastmcp|zod|pydantic")
_FIRST_YEAR = 1_000  # a larger major is a date


class NewMajor(NamedTuple):
    name: str
    versions: str | None  # its range. None if only another dependency asks for it
    known: int
    known_from: str
    installed: str
    ecosystem: Ecosystem

    @property
    def is_framework(self) -> bool:
        return bool(_FRAMEWORKS.fullmatch(self.name))

    def describe(self) -> str:
        wanted = f'its range "{self.versions}"' if self.versions else "its open range"
        asker = "a dependency" if self.versions is None else wanted
        return f"{asker} now takes {self.name} {self.installed}, and {self.known_from}"

    @property
    def fix(self) -> str:
        is_npm = self.ecosystem is Ecosystem.NPM
        limit = f'"{self.name}": "^{self.known}"' if is_npm else f'"{self.name}<{self.known + 1}"'
        return f"Limit it in the dependencies, as {limit} does, or move to the new version."


def new_majors(package: BuiltPackage) -> Iterator[NewMajor]:
    assert package.archive is not None
    for name, installed in package.installed.items():
        versions = package.archive.dependencies.get(name)
        if versions is None and not _FRAMEWORKS.fullmatch(name):
            continue
        if locked := package.locked.get(name):
            known, known_from = _major_of(locked), f"{package.locked_in} has {locked}"
        elif floor := re.fullmatch(r">=?\s*([\d.]+)\w*", versions or ""):
            known, known_from = _major_of(floor[1]), f"it was written for {floor[1]}"
        else:
            continue
        if known is not None and known < (_major_of(installed) or 0) < _FIRST_YEAR:
            yield NewMajor(name, versions, known, known_from, installed, package.ecosystem)


def _major_of(version: str) -> int | None:
    return int(found[0]) if (found := re.match(r"\d{1,9}", version)) else None
