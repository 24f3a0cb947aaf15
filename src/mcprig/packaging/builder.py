"""What building and installing a package are in every ecosystem."""

import asyncio
import os
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mcprig.core.packages import Archive, BuiltPackage, PackagingFailure
from mcprig.packaging.archives import declared_metadata
from mcprig.packaging.commands import BuildSteps
from mcprig.packaging.copies import ProjectCopy, own_files
from mcprig.packaging.locks import locked_versions
from mcprig.packaging.source import PackageSource, is_private, read_manifest
from mcprig.sandbox.base import Sandbox
from mcprig.system.files import patiently
from mcprig.system.packages import HOSTS_FOLDER, how_to_allow_links
from mcprig.system.programs import find_program


class PackageBuilder(Sandbox, ABC):
    """Works in a temporary folder, and records in `package` what came of each step."""

    _root_prefix = "mcprig-ready-"

    def __init__(self, source: PackageSource, timeout: float, begin: Callable[[str], None]) -> None:
        self.source, self.package = source, BuiltPackage(ecosystem=source.ecosystem)
        self._steps = BuildSteps(self._root / "wrappers", timeout, begin)
        self._copy = ProjectCopy(source.repository or source.workspace, self._make_folder("checkout"))
        self._archives, self.home = self._make_folder("archives"), self._make_folder("installed")
        self.hosts_folder = HOSTS_FOLDER or str(self._make_folder("working"))
        self.checkout = self._copy.of(source.folder)
        self.is_for_sandbox = False  # its server can then write nowhere in the install
        self._steps.shown_paths = {f"{self.checkout}{os.sep}": "", str(self.checkout): "."}

    @abstractmethod
    def _require_tools(self) -> None: ...

    @abstractmethod
    async def _build(self) -> Archive: ...

    @abstractmethod
    async def _install(self) -> None:
        """Installs all that is in the folder of archives."""

    @abstractmethod
    async def _pack_sibling(self, folder: Path) -> None: ...

    @abstractmethod
    def _lacking_in_index(self, output: str) -> list[str]:
        """The packages that a failed install names as not found."""

    @abstractmethod
    async def _is_published(self, archive: Archive) -> bool | None: ...

    @abstractmethod
    def _own_folders(self) -> list[Path]: ...

    @abstractmethod
    def installed_program(self, name: str) -> Path: ...

    @abstractmethod
    async def checkout_command(self, name: str) -> tuple[str, ...]:
        """Starts the program in the built copy, as its author does. May raise `PackagingFailure`."""

    async def build(self) -> None:
        package, source = self.package, self.source
        try:
            self._require_tools()
            self._steps.begin("copying the project")
            await self._copy_project()
            package.archive = await self._build()
        except PackagingFailure as failure:
            package.build_failure, package.declared = failure, declared_metadata(source)
            return
        package.source_files = frozenset(
            path.relative_to(self.checkout).as_posix() for path in own_files(self.checkout)
        )
        package.locked, package.locked_in = locked_versions(source)
        package.siblings = {
            name: is_private(source.ecosystem, read_manifest(source.ecosystem, folder))
            for name, folder in source.siblings.items()
        }

    async def install(self) -> None:
        """A sibling that the index lacks comes from the checkout, as the two may be released together."""
        package = self.package
        self._steps.begin("installing the package")
        while True:
            try:
                return await self._install()
            except PackagingFailure as failure:
                lacking = [
                    name
                    for name in dict.fromkeys(self._lacking_in_index(failure.output))
                    if name in package.siblings and name not in package.unpublished
                ]
                package.unpublished += lacking
                if not (lacking and await self._pack_siblings(lacking)):
                    package.install_failure = failure
                    return None

    async def _pack_siblings(self, names: list[str]) -> bool:
        try:
            for name in names:
                await self._pack_sibling(self._copy.of(self.source.siblings[name]))
        except PackagingFailure:
            return False
        return True

    async def ask_index(self) -> None:
        assert self.package.archive is not None
        self.package.is_published = await self._is_published(self.package.archive)

    def discard_checkout(self) -> asyncio.Future[None]:
        """A path of the build that got into the package then leads nowhere, as it will for a user."""
        gone = self._root / "checkout"
        with suppress(PermissionError):  # on Windows, if any program has a file of it open
            gone = patiently(lambda: gone.rename(self._root / "discarded"))
        return asyncio.get_running_loop().run_in_executor(None, shutil.rmtree, gone, True)

    def empty_folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="empty-", dir=self._root))

    def protect_install(self) -> list[Path]:
        """Returns the package's own folders. No file changes its mode: it may be a link into a cache."""
        folders = self._own_folders()
        for folder, _, _ in (each for top in folders for each in os.walk(top)):
            Path(folder).chmod(0o555)
        return folders

    async def _copy_project(self) -> None:
        source = self.source
        try:
            self._copy.add_folder(source.workspace)
            if source.repository and find_program("git"):
                with suppress(PackagingFailure):  # a build that needs the history will say so
                    await self._copy_repository(source.repository)
        except OSError as error:
            message = f"the project could not be copied: {error}"
            fix = how_to_allow_links(error) or "Check the temp folder."
            raise PackagingFailure(message, environment_fix=fix) from error

    async def _copy_repository(self, repository: Path) -> None:
        """A build may read files further up, and its version from a tag. The clone has nowhere to push to."""
        run, copy, clone = self._steps.run, self._copy.of(repository), self._root / "clone"
        if repository != self.source.workspace:
            for name in filter(None, (await run(["git", "ls-files", "-z"], repository)).split("\0")):
                self._copy.add(repository / name)
        await run(["git", "clone", "--quiet", "--shared", "--no-checkout", repository, clone], self._root)
        patiently(lambda: (clone / ".git").rename(copy / ".git"))
        await run(["git", "remote", "remove", "origin"], copy)
        await run(["git", "reset", "--quiet"], copy)
