"""Packs a project as `npm publish` would, and installs the tarball as `npx` would."""

import re
from pathlib import Path

from mcprig.core.jsonvalue import as_text
from mcprig.core.packages import Archive, Ecosystem, PackagingFailure, UnhookedBuild
from mcprig.packaging.archives import read_tarball
from mcprig.packaging.builder import PackageBuilder
from mcprig.packaging.locks import node_packages_in
from mcprig.packaging.npm_scripts import PUBLISH_HOOKS, is_release_automated, needs_separate_build, scripts_of
from mcprig.packaging.source import read_manifest, table
from mcprig.system.packages import by_its_first_line, npm_program
from mcprig.system.programs import find_program

_MANAGERS = {
    "package-lock.json": "npm",
    "pnpm-lock.yaml": "pnpm",
    "pnpm-workspace.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
_INSTALL_FLAGS = {"npm": ["--include=dev"], "pnpm": ["--no-frozen-lockfile"]}
_NO_CONNECTION = re.compile(r"\bE(?:CONNREFUSED|NOTFOUND|AI_AGAIN|NETUNREACH|HOSTUNREACH)\b")
_NOT_IN_INDEX = re.compile(r"No matching version found for (@?[^@\s]+)@|404 .*?'(@?[^@\s']+)@")


class NpmBuilder(PackageBuilder):
    def _require_tools(self) -> None:
        root = self.source.workspace
        named = as_text(read_manifest(Ecosystem.NPM, root).get("packageManager")).partition("@")[0]
        locked = (manager for file, manager in _MANAGERS.items() if (root / file).is_file())
        self._manager = named if named in _MANAGERS.values() else next(locked, "npm")
        self._steps.require("npm", "it packs and installs the package")
        self._steps.require(self._manager, "the project is built with it")

    async def _build(self) -> Archive:
        source, manager, run = self.source, self._manager, self._steps.run
        root, scripts = read_manifest(Ecosystem.NPM, source.workspace), scripts_of(source.manifest)
        self.package.dev_dependencies = frozenset(
            table(source.manifest, "devDependencies") | table(root, "devDependencies")
        )
        self._has_dependencies = False
        if any(field.lower().endswith("dependencies") for field in (*source.manifest, *root)):
            await self._try_index()
        is_bundled = any(field.startswith("bundle") for field in source.manifest)
        if manager != "npm" or is_bundled or scripts.keys() & {"build", *PUBLISH_HOOKS}:
            await self._install_for_development()
        self._steps.begin("building the package")
        await self._build_siblings(self.checkout, {source.name})
        if is_separate := needs_separate_build(scripts):
            await run([manager, "run", "build"], self.checkout)
        if "prepublishOnly" in scripts:
            await run([manager, "run", "prepublishOnly"], self.checkout)
        archive = read_tarball(await self._pack(self.checkout))
        if is_separate:
            self.package.unhooked_build = self._compare_with_folder(archive)
        return archive

    async def _try_index(self) -> None:
        """With none, npm would retry each package for minutes, and then silently use its cache."""
        try:
            await self._steps.run(["npm", "ping", "--fetch-retries=0"], self.checkout)
        except PackagingFailure as failure:
            if _NO_CONNECTION.search(failure.output):  # an index need not know `ping`
                self.package.index_failure = failure
                self._steps.settings["NPM_CONFIG_OFFLINE"] = "true"

    async def _install_for_development(self) -> None:
        self._steps.begin("installing what the build needs")
        argv = [self._manager, "install", *_INSTALL_FLAGS.get(self._manager, ())]
        await self._steps.run(
            argv, self._copy.of(self.source.workspace), {"YARN_ENABLE_IMMUTABLE_INSTALLS": "false"}
        )
        self._has_dependencies = True

    async def _build_siblings(self, folder: Path, seen: set[str]) -> None:
        """Those that the package in `folder` depends on, each after its own."""
        manifest = read_manifest(Ecosystem.NPM, folder)
        for name in table(manifest, "dependencies") | table(manifest, "devDependencies"):
            if name in self.source.siblings and name not in seen:
                seen.add(name)
                sibling = self._copy.of(self.source.siblings[name])
                await self._build_siblings(sibling, seen)
                if "build" in scripts_of(read_manifest(Ecosystem.NPM, sibling)):
                    if not self._has_dependencies:
                        await self._install_for_development()
                    await self._steps.run([self._manager, "run", "build"], sibling)

    async def _pack(self, folder: Path) -> Path:
        """The project's own manager packs it, and puts versions in place of `workspace:` and `catalog:`."""
        before, out = set(self._archives.iterdir()), self._archives
        is_new_yarn = self._manager == "yarn" and (self.source.workspace / ".yarnrc.yml").is_file()
        argv: list[str | Path] = ["npm", "pack", "--pack-destination", out]
        if self._manager == "pnpm":
            argv[0] = "pnpm"
        elif self._manager == "bun":
            argv = ["bun", "pm", "pack", "--destination", out]
        elif is_new_yarn:
            argv = ["yarn", "pack", "--out", out / "%s-%v.tgz"]
        await self._steps.run(argv, folder)
        if not (made := set(out.glob("*.tgz")) - before):
            raise PackagingFailure(f"`{argv[0]} pack` made no tarball")
        return made.pop()

    async def _pack_sibling(self, folder: Path) -> None:
        await self._pack(folder)

    def _compare_with_folder(self, archive: Archive) -> UnhookedBuild:
        source = self.source
        code = {name: source.folder / name for name in archive.files if re.search(r"\.[cm]?js$", name)}
        missing = [name for name, path in code.items() if not path.is_file()]
        stale = [
            name
            for name, path in code.items()
            if path.is_file() and path.read_bytes() != (self.checkout / name).read_bytes()
        ]
        is_automated = is_release_automated(
            scripts_of(source.manifest), source.repository or source.workspace
        )
        return UnhookedBuild(missing, stale, is_automated)

    async def _install(self) -> None:
        package = self.package
        assert package.archive is not None
        (self.home / "package.json").write_text("{}")
        argv = ["npm", "install", "--omit=dev", *map(str, sorted(self._archives.iterdir()))]
        package.needs_other_node = "EBADENGINE" in await self._steps.run(argv, self.home, with_stderr=True)
        folder = self.home / "node_modules" / package.archive.name
        package.installed = dict(node_packages_in(self.home / "node_modules"))
        package.installed |= node_packages_in(folder / "node_modules")
        package.providers = {name: name for name in package.installed}
        package.install_folder = str(folder)

    def _lacking_in_index(self, output: str) -> list[str]:
        return ["".join(found) for found in _NOT_IN_INDEX.findall(output)]

    async def _is_published(self, archive: Archive) -> bool | None:
        if self.package.index_failure:
            return None
        index = as_text(table(archive.manifest, "publishConfig").get("registry"))
        argv = ["npm", "view", *[f"--registry={index}"] * bool(index), "--fetch-retries=0", "--"]
        try:
            found = await self._steps.run([*argv, f"{archive.name}@{archive.version}", "version"], self._root)
        except PackagingFailure as failure:
            return False if "E404" in failure.output else None
        return bool(found.strip())

    def _own_folders(self) -> list[Path]:
        return [Path(self.package.install_folder)]

    def installed_program(self, name: str) -> Path:
        return npm_program(self.home, name)

    async def checkout_command(self, name: str) -> tuple[str, ...]:
        archive = self.package.archive
        assert archive is not None
        if not self._has_dependencies and (archive.dependencies or self.package.dev_dependencies):
            await self._install_for_development()
        program = self.checkout / archive.programs[name]
        if not program.is_file():
            raise PackagingFailure(f"the checkout has no {archive.programs[name]}")
        if not find_program((argv := by_its_first_line(program))[0]):
            raise PackagingFailure(f"{argv[0]} is not a program here")
        return argv
