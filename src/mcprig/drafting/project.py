"""How a project's server is built and started, as far as its own files say."""

import re
from pathlib import Path

from msgspec import Struct

from mcprig.core.jsonvalue import as_object, as_text
from mcprig.specs.files import read_json, read_toml

_INSTALLS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun"}
_SCRIPTS = ("server.py", "main.py", "server.js", "index.js")


class Project(Struct, kw_only=True):
    command: tuple[str, ...] = ()
    said_by: str = ""
    runtime: str | None = None  # node, bun, uv or python
    preparation: list[str] = []  # shell commands, for a fresh checkout
    lacks: str | None = None  # a file that those would make


def project_here() -> Project:
    """A Python project often has a package.json for its tools alone."""
    known = [
        read()
        for name, read in (("package.json", _of_node), ("pyproject.toml", _of_python))
        if Path(name).is_file()
    ]
    project = next((each for each in known if each.command), known[0] if known else Project())
    if not project.command and (script := next((name for name in _SCRIPTS if Path(name).is_file()), None)):
        is_python = script.endswith(".py")
        project.command, project.said_by = (*(_python() if is_python else ("node",)), script), script
        project.runtime = project.runtime or ("python" if is_python else "node")
    if project.runtime == "python" and Path("requirements.txt").is_file():
        project.preparation = ["pip install -r requirements.txt", *project.preparation]
    return project


def _of_node() -> Project:
    package = as_object(read_json(Path("package.json")))
    scripts, programs = as_object(package.get("scripts")), package.get("bin")
    manager = next((name for lock, name in _INSTALLS.items() if Path(lock).is_file()), "npm")
    install = "npm ci" if manager == "npm" and Path("package-lock.json").is_file() else f"{manager} install"
    named = sorted(as_object(programs).items(), key=lambda pair: "mcp" not in pair[0])
    started = re.fullmatch(r"node ([\w./-]+)", as_text(scripts.get("start")))
    entry = as_text(named[0][1] if named else programs) or (
        started[1] if started else as_text(package.get("main"))
    )
    entry = entry.removeprefix("./")
    runner = (
        ("bun",) if manager == "bun" else ("npx", "tsx") if re.search(r"\.[cm]?ts$", entry) else ("node",)
    )
    needs_packages = package.get("dependencies") and not any(
        (folder / "node_modules").is_dir() for folder in (Path.cwd(), *Path.cwd().parents)
    )
    return Project(
        command=(*runner, entry) if entry else (),
        said_by="package.json",
        runtime="bun" if manager == "bun" else "node",
        preparation=[
            *(["corepack enable"] if manager in ("pnpm", "yarn") else ()),
            install,
            *([f"{manager} run build"] if "build" in scripts else ()),
        ],
        lacks="node_modules" if needs_packages else entry if entry and not Path(entry).is_file() else None,
    )


def _of_python() -> Project:
    about = as_object(read_toml(Path("pyproject.toml")).get("project"))
    scripts, has_uv = (
        sorted(as_object(about.get("scripts")), key=lambda name: "mcp" not in name),
        Path("uv.lock").is_file(),
    )
    return Project(
        command=(*(("uv", "run") if has_uv else ()), scripts[0]) if scripts else (),
        said_by="pyproject.toml",
        runtime="uv" if has_uv else "python",
        preparation=["uv sync" if has_uv else "pip install ."],
    )


def _python() -> tuple[str, ...]:
    return ("uv", "run", "python") if Path("uv.lock").is_file() else ("python",)
