"""What came of building a project's package and of installing it."""

import re
from enum import StrEnum, auto

from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject


class Ecosystem(StrEnum):
    """The values are those of `registryType` in a server.json."""

    NPM = auto()
    PYPI = auto()

    @property
    def manifest(self) -> str:
        return "package.json" if self is Ecosystem.NPM else "pyproject.toml"

    @property
    def launcher(self) -> str:
        return "npx" if self is Ecosystem.NPM else "uvx"

    def normalized(self, name: str) -> str:
        return name if self is Ecosystem.NPM else re.sub(r"[-_.]+", "-", name).lower()


class PackagingFailure(Exception):
    """A step of the build or of the install did not succeed."""

    def __init__(self, message: str, output: str = "", environment_fix: str | None = None) -> None:
        """`environment_fix` is given if the project is not at fault."""
        super().__init__(message)
        self.message, self.output, self.environment_fix = message, output, environment_fix


class Archive(Struct, kw_only=True):
    """A tarball or a wheel, as it would be uploaded."""

    name: str
    version: str
    files: dict[str, bytes]  # a very large file is cut short
    sdist_files: dict[str, bytes] = {}
    programs: dict[str, str] = {}  # the file of each bin, or the MODULE:FUNCTION of each script
    dependencies: dict[str, str] = {}  # each one's range, by normalized name
    optional: dict[str, str] = {}  # the extra that has each. For npm, the field
    manifest: JsonObject = {}  # its package.json
    readme: str = ""  # the long description of a wheel
    classifiers: list[str] = []
    requires_python: str = ""


class UnhookedBuild(Struct):
    """A `build` script that no script of `npm publish` runs, and what the user's folder has of its output."""

    missing: list[str]
    stale: list[str]
    is_automated: bool  # a workflow or a release script builds before it publishes


class BuiltPackage(Struct, kw_only=True):
    ecosystem: Ecosystem
    archive: Archive | None = None
    build_failure: PackagingFailure | None = None
    declared: Archive | None = None  # what the manifest says that the archive would, if it was not built
    index_failure: PackagingFailure | None = None  # so what was installed came from the cache
    # Of the checkout.
    source_files: frozenset[str] = frozenset()  # once it was built
    dev_dependencies: frozenset[str] = frozenset()
    locked: dict[str, str] = {}  # the version of each package that the author works with
    locked_in: str = ""  # the lock file or folder that says so
    siblings: dict[str, bool] = {}  # whether each other package of its workspace is private
    unhooked_build: UnhookedBuild | None = None
    # Of the install.
    install_failure: PackagingFailure | None = None
    install_folder: str = ""  # where the archive's files are
    installed: dict[str, str] = {}  # each package's version
    providers: dict[str, str] = {}  # the installed package behind each name that can be imported
    unpublished: list[str] = []  # siblings that the index lacks, which were installed from the checkout
    needs_other_node: bool = False  # npm warned that this Node.js fits not all of the packages' `engines`
    is_published: bool | None = None  # None if the index was not asked, or did not say

    @property
    def is_installed(self) -> bool:
        return bool(self.install_folder)

    def default_program(self) -> str | None:
        """The one that `npx NAME` or `uvx NAME` starts."""
        if self.archive is None:
            return None
        name, programs = self.archive.name, self.archive.programs
        if self.ecosystem is Ecosystem.NPM and len(set(programs.values())) == 1:
            return next(iter(programs))
        wanted = self.ecosystem.normalized(name.rpartition("/")[2])
        return next((each for each in programs if self.ecosystem.normalized(each) == wanted), None)
