"""`ready --for package` and `--for registry`, beside the bare build and install, and the bare check."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from measure import MCPRIG, medians

EXAMPLES = Path(__file__).absolute().parents[1] / "examples"
NAME, PACKAGE = "com.example/notes", "mcprig-example-notes"
PYPROJECT = f"""
[project]
name = "{PACKAGE}"
version = "1.0.0"
readme = {{ text = "mcp-name: {NAME}", content-type = "text/plain" }}
dependencies = ["mcp>=2,<3"]
scripts = {{ {PACKAGE} = "mcprig_example_notes:server.run" }}

[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
"""
# Each works in a copy, as a release job does in its fresh clone.
BARE = {
    "npm": "cp -r ../project copy; cd copy; npm install --no-audit; npm pack; mkdir ../out; cd ../out; "
    "echo {} > package.json; npm install --no-audit ../copy/*.tgz",
    "pypi": "cp -r ../project copy; uv build copy; uv venv out; uv pip install --python out copy/dist/*.whl",
}
PROGRAMS = {"npm": f"bare/out/node_modules/.bin/{PACKAGE}", "pypi": f"bare/out/bin/{PACKAGE}"}


def write_npm(project: Path) -> None:
    shutil.copytree(EXAMPLES / "typescript", project, ignore=shutil.ignore_patterns("node_modules", "build"))
    manifest = json.loads((project / "package.json").read_text())
    manifest |= {"name": PACKAGE, "private": False, "mcpName": NAME, "files": ["build"]}
    manifest["scripts"]["prepack"] = "npm run build"
    manifest["devDependencies"] = {
        name: manifest["devDependencies"][name] for name in ("typescript", "@types/node")
    }
    (project / "package.json").write_text(json.dumps(manifest))


def write_pypi(project: Path) -> None:
    (project / "mcprig_example_notes").mkdir(parents=True)
    shutil.copy(EXAMPLES / "notes_server.py", project / "mcprig_example_notes/__init__.py")
    (project / "pyproject.toml").write_text(PYPROJECT)


def compare(kind: str, rounds: int) -> None:
    (write_npm if kind == "npm" else write_pypi)(Path("project"))
    entry = {"registryType": kind, "identifier": PACKAGE, "version": "1.0.0", "transport": {"type": "stdio"}}
    schema = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json"
    listing = {"$schema": schema, "name": NAME, "description": "Notes.", "version": "1.0.0"}
    Path("project/server.json").write_text(json.dumps(listing | {"packages": [entry]}))
    commands = {
        "bare": ["sh", "-ec", f"rm -rf bare; mkdir bare; cd bare; {BARE[kind]}"],
        "check": [*MCPRIG, "check", "--", PROGRAMS[kind]],
        **{target: [*MCPRIG, "ready", "--for", target, "project"] for target in ("package", "registry")},
    }
    taken = medians(commands, rounds)
    print(
        f"{kind}: the build and install take {taken['bare']:.1f} s, and a first check {taken['check']:.1f} s"
    )
    for target in ("package", "registry"):
        more = taken[target] - taken["bare"]
        print(f"  --for {target}: {taken[target]:.1f} s, {more:.1f} s more than the build and install")


os.environ["PATH"] += f"{os.pathsep}{Path(sys.executable).parent}"  # for uv
for kind in sys.argv[1:] or BARE:
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        compare(kind, rounds=5)
