"""Detects from a project's files how its server is built and started."""

import re
from pathlib import Path

from msgspec import Struct

from mcprig.core.jsonvalue import as_object, as_text
from mcprig.specs.files import read_json, read_toml
from mcprig.system.programs import find_program

_PACKAGE_MANAGERS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "package-lock.json": "npm",
}
_BUILD_ALL = {"npm": "npm run build --workspaces --if-present", "pnpm": "pnpm --recursive run build"}
_START_SCRIPT = re.compile(r"(?:node|tsx) (?P<flags>(?:--[\w./=-]+ )*)(?P<entry>[\w./-]+)")
ENTRY_POINTS = ("server.py", "main.py", "server.js", "index.js")


class Project(Struct, kw_only=True):
    command: tuple[str, ...] = ()
    source_file: str = ""
    runtime: str | None = None  # node, bun, uv or python
    setup_commands: list[str] = []  # shell commands, for a fresh checkout
    missing_file: str | None = None  # a missing file that those commands would create
    test_runner: str | None = None  # vitest or jest
    has_npm_package: bool = False  # mcprig's is among its dependencies
    is_module: bool = False  # its .js files are ES modules
    is_library: bool = False  # it names no program, so its command is only a guess
    is_workspace: bool = False  # it installs the Node packages under it
    has_lock_file: bool = False  # of a Node package manager, in its own folder


def detect_project() -> Project:
    """Prefers the manifest that names a command, since a Python project may also have a package.json."""
    readers = {"package.json": _node_project, "pyproject.toml": _python_project}
    candidates = [read() for name, read in readers.items() if Path(name).is_file()]
    project = next((each for each in candidates if each.command), candidates[0] if candidates else Project())
    if not project.command and (
        script := next((name for name in ENTRY_POINTS if Path(name).is_file()), None)
    ):
        is_python = script.endswith(".py")
        project.command, project.source_file = (
            (*(_python_command() if is_python else ("node",)), script),
            script,
        )
        project.is_library &= script.startswith("index")
        project.runtime = project.runtime or ("python" if is_python else "node")
    if project.runtime == "python" and Path("requirements.txt").is_file():
        project.setup_commands = ["pip install -r requirements.txt", *project.setup_commands]
    return project


def repository_root() -> Path:
    """This folder, if it is in no repository."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)


def _package_manager() -> str:
    """A package of a monorepo has its lock file further up."""
    here, root = Path.cwd(), repository_root()
    folders = (folder for folder in (here, *here.parents) if folder.is_relative_to(root))
    locked = (name for each in folders for lock, name in _PACKAGE_MANAGERS.items() if (each / lock).is_file())
    return next(locked, "npm")


def _uses_uv() -> bool:
    def is_workspace(folder: Path) -> bool:
        tools = as_object(read_toml(folder / "pyproject.toml").get("tool"))
        return "workspace" in as_object(tools.get("uv"))

    locked = (each for each in Path.cwd().parents if (each / "uv.lock").is_file())
    return Path("uv.lock").is_file() or any(
        (each / "pyproject.toml").is_file() and is_workspace(each) for each in locked
    )


def _node_project() -> Project:
    package = as_object(read_json(Path("package.json")))
    scripts, programs = as_object(package.get("scripts")), package.get("bin")
    manager = _package_manager()
    install = "npm ci" if manager == "npm" and Path("package-lock.json").is_file() else f"{manager} install"
    named = sorted(as_object(programs).items(), key=lambda pair: "mcp" not in pair[0])
    entry, flags = as_text(named[0][1] if named else programs), list[str]()
    if not entry and (start := _START_SCRIPT.fullmatch(as_text(scripts.get("start")))):
        entry = start["entry"]
        flags = [flag for flag in start["flags"].split() if not flag.startswith(("--watch", "--inspect"))]
    entry = entry or as_text(package.get("main"))
    entry = entry.removeprefix("./")
    runner = (
        ("bun",) if manager == "bun" else ("npx", "tsx") if re.search(r"\.[cm]?ts$", entry) else ("node",)
    )
    needs_packages = package.get("dependencies") and not any(
        (folder / "node_modules").is_dir() for folder in (Path.cwd(), *Path.cwd().parents)
    )
    installed = as_object(package.get("dependencies")) | as_object(package.get("devDependencies"))
    is_workspace = "workspaces" in package or Path("pnpm-workspace.yaml").is_file()
    # A server may need the build of a library beside it.
    build = (
        f"{manager} run build" if "build" in scripts else _BUILD_ALL.get(manager) if is_workspace else None
    )
    return Project(
        is_library=not (programs or scripts.get("start")),
        test_runner=next((name for name in ("vitest", "jest") if name in installed), None),
        has_npm_package="mcprig" in installed,
        is_workspace=is_workspace,
        has_lock_file=any(Path(name).is_file() for name in _PACKAGE_MANAGERS),
        is_module=package.get("type") == "module",
        command=(*runner, *flags, entry) if entry else (),
        source_file="package.json",
        runtime="bun" if manager == "bun" else "node",
        setup_commands=[
            *(["corepack enable"] if manager in ("pnpm", "yarn") else ()),
            install,
            *filter(None, [build]),
        ],
        missing_file="node_modules"
        if needs_packages
        else entry
        if entry and not Path(entry).is_file()
        else None,
    )


def _python_project() -> Project:
    metadata = as_object(read_toml(Path("pyproject.toml")).get("project"))
    scripts = sorted(as_object(metadata.get("scripts")), key=lambda name: "mcp" not in name)
    has_uv = _uses_uv()
    return Project(
        command=(*(("uv", "run") if has_uv else ()), scripts[0]) if scripts else (),
        source_file="pyproject.toml",
        runtime="uv" if has_uv else "python",
        setup_commands=["uv sync" if has_uv else "pip install ."],
        missing_file=scripts[0] if scripts and not (has_uv or find_program(scripts[0])) else None,
    )


def _python_command() -> tuple[str, ...]:
    return ("uv", "run", "python") if _uses_uv() else ("python",)
