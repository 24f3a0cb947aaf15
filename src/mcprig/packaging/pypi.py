"""Builds a project's sdist and, from that, its wheel, and installs the wheel as `uvx` would."""

import re
from pathlib import Path

from mcprig.core.jsonvalue import as_list, as_text
from mcprig.core.packages import Archive, Ecosystem, PackagingFailure
from mcprig.packaging.archives import read_wheel, split_requirement
from mcprig.packaging.builder import PackageBuilder
from mcprig.packaging.locks import distributions_in
from mcprig.packaging.source import read_manifest, table
from mcprig.system.packages import python_program

_NOT_IN_INDEX = re.compile(
    r"([\w.-]+) was not found in the|there (?:is no version|are no versions) of ([\w.-]+)"
    r"|only (?:the following versions of )?([\w.-]+)\S* (?:is|are) available"
)


class PypiBuilder(PackageBuilder):
    def _require_tools(self) -> None:
        self._steps.require("uv", "it builds and installs the package")

    async def _build(self) -> Archive:
        self._steps.begin("building the package")
        self.package.dev_dependencies = self._dev_dependencies()
        await self._steps.run(["uv", "build", "--out-dir", self._archives], self.checkout)
        (wheel,), (sdist,) = self._archives.glob("*.whl"), self._archives.glob("*.tar.gz")
        return read_wheel(wheel, sdist)

    def _dev_dependencies(self) -> frozenset[str]:
        names: set[str] = set()
        for manifest in (self.source.manifest, read_manifest(Ecosystem.PYPI, self.source.workspace)):
            poetry = table(manifest, "tool", "poetry")
            groups = [
                *map(as_list, table(manifest, "dependency-groups").values()),
                as_list(table(manifest, "tool", "uv").get("dev-dependencies")),
                list(table(poetry, "dev-dependencies")),
                *(list(table(group, "dependencies")) for group in table(poetry, "group").values()),
            ]
            names.update(split_requirement(as_text(each))[0] for group in groups for each in group)
        return frozenset(names - {""})

    async def _pack_sibling(self, folder: Path) -> None:
        await self._steps.run(["uv", "build", "--wheel", "--out-dir", self._archives], folder)

    async def _make_environment(self, folder: Path) -> None:
        assert self.package.archive is not None
        wanted = self.package.archive.requires_python
        argv = [
            "uv",
            "venv",
            "--quiet",
            "--no-project",
            "--allow-existing",
            *["--python", wanted] * bool(wanted),
        ]
        await self._steps.run([*argv, folder], self._root)

    async def _install(self) -> None:
        package = self.package
        await self._make_environment(self.home)
        # A server that cannot keep bytecode would compile all that it imports at each start.
        argv = [
            "uv",
            "pip",
            "install",
            *["--compile-bytecode"] * self.is_for_sandbox,
            "--python",
            str(self.home),
        ]
        await self._steps.run([*argv, *sorted(self._archives.glob("*.whl"))], self._root)
        for name, version, info in distributions_in(self.home):
            package.installed[name], package.install_folder = version, str(info.parent)
            record = (info / "RECORD").read_text(encoding="utf-8", errors="replace")
            package.providers |= dict.fromkeys(re.findall(r"(?m)^(\w+)[/.]", record), name)

    def _lacking_in_index(self, output: str) -> list[str]:
        return ["".join(found) for found in _NOT_IN_INDEX.findall(" ".join(output.split()))]

    async def _is_published(self, archive: Archive) -> bool | None:
        (wanted := self._root / "published.txt").write_text(
            f"{archive.name}=={archive.version}", encoding="utf-8"
        )
        argv = ["uv", "pip", "compile", "--no-deps", "--no-build", "--universal", str(wanted)]
        try:
            await self._steps.run(argv, self._root)
        except PackagingFailure as failure:
            return False if not failure.environment_fix and self._lacking_in_index(failure.output) else None
        return True

    def _own_folders(self) -> list[Path]:
        assert self.package.archive is not None
        tops = {
            Path(self.package.install_folder, name.partition("/")[0]) for name in self.package.archive.files
        }
        return sorted(filter(Path.is_dir, tops))

    def installed_program(self, name: str) -> Path:
        return python_program(self.home, name)

    async def checkout_command(self, name: str) -> tuple[str, ...]:
        root = self._copy.of(self.source.workspace)
        if (root / "uv.lock").is_file():
            await self._steps.run(["uv", "sync", "--frozen"], self.checkout)
        else:
            await self._make_environment(root / ".venv")
            await self._steps.run(
                ["uv", "pip", "install", "--python", root / ".venv", "-e", "."], self.checkout
            )
        if not (program := python_program(root / ".venv", name)).is_file():
            raise PackagingFailure(f"the checkout's environment has no {name}")
        return (str(program),)
