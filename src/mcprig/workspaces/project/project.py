"""The folder that `--project` names. It is only ever read."""

import re
import shlex
import threading
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path, PurePosixPath

from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.limits import MEGABYTE
from mcprig.core.regexes import SharedTimeLimit
from mcprig.core.text import quote
from mcprig.core.workspaces import Language, Workspace
from mcprig.workspaces.files import (
    FILE_MB,
    MAX_FILES,
    WORKSPACE_MB,
    globbed,
    is_test_name,
    is_valid_name,
    suits,
)
from mcprig.workspaces.project.copies import SourceCopies
from mcprig.workspaces.project.listing import root_of, visible_files
from mcprig.workspaces.project.packages import (
    InstalledPackages,
    built_code,
    node_modules_for,
    node_packages,
)
from mcprig.workspaces.project.venv import OLDEST_MINOR_VERSION, OUR_PYTHON, python_packages, venv_of
from mcprig.workspaces.project.view import ProjectView

_LOCK_FILE = re.compile(r"(^|/)(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|[^/]*\.lock)$")
_CONFIG_FILE = re.compile(
    r"package\.json|tsconfig[\w.-]*\.json|(jest|babel)\.(config|setup)\.\w+|\.babelrc[.\w]*"
    r"|pyproject\.toml|pytest\.(ini|toml)|setup\.cfg|tox\.ini|conftest\.py"
)
_PEERS = ("react", "react-dom", "@types/react", "@types/react-dom", "@testing-library/dom")
_INSTALLERS = {"pnpm-lock.yaml": "pnpm add", "yarn.lock": "yarn add", "bun.lock": "bun add"}
# The sandbox has its own folders of these names.
_RESERVED_FOLDERS = ("/", "/tmp", "/usr", "/usr/local", "/etc", "/dev", "/proc", "/mcprig", "/toolchain")


class ServedProject:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        if not self.folder.is_dir():
            raise UsageError(f"--project: there is no folder {folder}")
        reserved = {Path(self.folder.anchor), *(Path(each).resolve() for each in _RESERVED_FOLDERS)}
        if self.folder in reserved or "node_modules" in self.folder.parts:
            raise UsageError(f"--project cannot be {self.folder}. Name the folder of one project.")
        self._copies, self._lock = SourceCopies(), threading.Lock()

    def close(self) -> None:
        with self._lock:
            self._copies.remove()

    def file_names(self) -> list[str]:
        return list(visible_files(self.folder))

    def read(self, patterns: list[str] | None, language: Language) -> dict[str, str | None]:
        """Returns the files that the paths or globs name, with their set-up, or with None all files.

        A test or a snapshot that cannot be copied has None as its text.
        """
        visible = visible_files(self.folder)
        names = [name for name in visible if suits(language, name)]
        if patterns is not None:
            with SharedTimeLimit():
                chosen = {name for pattern in patterns for name in _named_by(pattern, names, language)}
            chosen |= {each for name in chosen for each in _companions_of(name)}
            names = [name for name in names if name in chosen or _CONFIG_FILE.fullmatch(name)]
        files: dict[str, str | None] = {}
        size = 0
        for name in names:
            if _LOCK_FILE.search(name):
                continue
            if is_valid_name(name) and (text := _text_in(visible[name])) is not None:
                files[name], size = text, size + len(text.encode())
            elif is_test_name(language, name) or name.endswith(".snap"):
                files[name.encode(errors="replace").decode()] = None
            if len(files) > MAX_FILES or size > WORKSPACE_MB * MEGABYTE:
                folders = sorted({name.partition("/")[0] for name in names if "/" in name})
                raise UsageError(
                    f"a workspace may have {MAX_FILES} files and {WORKSPACE_MB} MB, and these {len(names):,} "
                    "files of the project are more. Name fewer with projectFiles, or [] for none. Its "
                    f"folders are: {', '.join(folders[:30])}"
                )
        return files

    def view(self, workspace: Workspace) -> ProjectView:
        """Looks at the project anew for each run, so that no run uses packages as they once were."""
        venv, peers = None, {}
        if workspace.language is Language.PYTHON:
            packages = python_packages(venv := venv_of(self.folder))
        else:
            manifests = (self.folder / name for name in workspace.files if name.endswith("/package.json"))
            packages = node_packages(
                self.folder, (each.parent for each in manifests if each == each.resolve())
            )
            peers = {name: path for name in _PEERS if (path := self._node_package(name))}
        try:
            with self._lock:
                copies = dict(self._copies_for(workspace, packages))
                mounts = copies | {path: path for path in packages.folders} | self._base_tsconfigs(workspace)
                # No link can be made in a copy, which is read-only.
                for link in [link for link in packages.aliases if any(map(link.is_relative_to, copies))]:
                    mounts[link] = packages.aliases.pop(link)
                _make_mount_points(copies, [self.folder, *(path for path in mounts if path.is_dir())])
            hidden = sorted(
                path for path in packages.hidden if any(map(path.is_relative_to, packages.folders))
            )
            inodes = sorted((path, source.stat().st_ino) for path, source in mounts.items())
        except OSError as error:
            raise UsageError(f"the project's packages cannot be read: {error}") from None
        roots = {each for folder in (self.folder, *packages.sources) for each in (folder, root_of(folder))}
        python = venv.other_python if venv else None
        layout = _digest(inodes, packages.aliases, hidden, peers, python)
        return ProjectView(
            folder=self.folder,
            roots=sorted(root for root in roots if str(root) not in _RESERVED_FOLDERS),
            mounts=mounts,
            aliases=packages.aliases,
            hidden=hidden,
            peers=peers,
            site_packages=str(venv.site_packages) if venv else None,
            python=python,
            layout_digest=layout,
            packages_digest=_digest(layout, packages.stamps),
        )

    def _copies_for(self, workspace: Workspace, packages: InstalledPackages) -> Iterator[tuple[Path, Path]]:
        """A folder of which the workspace has a file, or has had one, is the workspace's alone."""
        had = (name for name, digest in workspace.copied.items() if digest)
        own = {folder for name in (*workspace.files, *had) for folder in Path(name).parents}
        is_node = workspace.language is not Language.PYTHON
        for source in sorted(packages.sources - {self.folder, *map(Path, _RESERVED_FOLDERS)}):
            if not (source.is_relative_to(self.folder) and (inner := source.relative_to(self.folder)) in own):
                files = visible_files(source)
                yield (
                    source,
                    self._copies.updated(source, files | (built_code(source, files) if is_node else {})),
                )
            elif is_node:
                built = built_code(source, visible_files(source))
                for top in sorted({name.partition("/")[0] for name in built}):
                    if inner / top not in own:
                        code = {
                            name.removeprefix(f"{top}/"): path
                            for name, path in built.items()
                            if name.startswith(f"{top}/")
                        }
                        yield source / top, self._copies.updated(source / top, code)

    def _base_tsconfigs(self, workspace: Workspace) -> dict[Path, Path]:
        """In a monorepo, a tsconfig.json extends one in a folder above."""
        if not re.search(r'"extends"[^}]*?"\.\./', workspace.files.get("tsconfig.json", "")):
            return {}
        root = root_of(self.folder)
        above = (folder for folder in self.folder.parents if folder.is_relative_to(root))
        found = ((folder, visible_files(folder, ":(glob)tsconfig*.json")) for folder in above)
        return {folder / name: path for folder, files in found for name, path in files.items()}

    def _node_package(self, name: str) -> Path | None:
        return next(
            (path for place in node_modules_for(self.folder) if (path := place / name).is_dir()), None
        )

    def has_node_package(self, name: str) -> bool:
        return self._node_package(name) is not None

    def warnings(self, workspace: Workspace) -> list[str]:
        """Says where the tests run on something else than the project does."""
        if (language := workspace.language) is not Language.PYTHON:
            renders = any(
                "@testing-library/react'" in text.replace('"', "'") for text in workspace.files.values()
            )
            if renders and self.has_node_package("react") and not self.has_node_package("react-dom"):
                install = self.install_command("react-dom", language)
                return [f"The project has react but no react-dom, and the two must match. Run `{install}`."]
            return []
        venv = venv_of(self.folder)
        if venv is None or venv.version == OUR_PYTHON or venv.other_python:
            return []
        return [
            f"The project's .venv is for Python {venv.version}, but the tests ran on mcprig's {OUR_PYTHON}, "
            "where its compiled packages may not load. Make it anew, with an installed Python "
            f"3.{OLDEST_MINOR_VERSION} or later."
        ]

    def install_command(self, package: str, language: Language) -> str:
        folders = [self.folder, root_of(self.folder)]

        def has(name: str) -> bool:
            return any((folder / name).exists() for folder in folders)

        if language is not Language.PYTHON:
            return (
                f"{next((_INSTALLERS[name] for name in _INSTALLERS if has(name)), 'npm install')} {package}"
            )
        if has("uv.lock"):
            return f"uv add {package}"
        if (venv := venv_of(self.folder)) is None:
            return f"python3 -m venv .venv && .venv/bin/pip install {package}"
        python = shlex.quote(str(venv.folder / "bin/python"))
        if (venv.site_packages / "pip").is_dir():
            return f"{python} -m pip install {package}"
        return f"uv pip install -p {python} {package}"


def _named_by(pattern: str, names: list[str], language: Language) -> list[str]:
    pattern = pattern.replace("\\", "/")
    path = pattern.removeprefix("./").rstrip("/")
    within = [name for name in names if path in (name, ".") or name.startswith(f"{path}/")]
    if found := within or globbed(names, pattern):
        return found
    raise UsageError(
        f"projectFiles: {quote(pattern)} names no file of the project that a {language} workspace may have."
        f"{did_you_mean(path[:200], names[:5000])} .env files and whatever git ignores are never shown."
    )


def _companions_of(name: str) -> Iterator[str]:
    """With no snapshot a test passes whatever it gets, and with no conftest.py it lacks its fixtures."""
    path = PurePosixPath(name)
    if path.suffix == ".py":
        yield from (str(folder / "conftest.py") for folder in path.parents)
    else:
        yield str(path.parent / "__snapshots__" / f"{path.name}.snap")


def _text_in(path: Path) -> str | None:
    with suppress(OSError, UnicodeError):
        if path.stat().st_size <= FILE_MB * MEGABYTE and b"\0" not in (content := path.read_bytes()):
            return content.decode()
    return None


def _make_mount_points(copies: dict[Path, Path], folders: list[Path]) -> None:
    """Bubblewrap cannot make them itself in a folder that is read-only."""
    for source, copy in copies.items():
        for folder in folders:
            if folder.is_relative_to(source):
                (copy / folder.relative_to(source)).mkdir(parents=True, exist_ok=True)


def _digest(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()
