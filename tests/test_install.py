"""Installed as a user installs it, and used from outside the checkout."""

import re
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest

from mcprig.core.errors import EXTRAS
from tests.support import ROOT, command, mcprig, stdio, unavailable, write_spec
from tests.web.support import Visitor

UV = [sys.executable, "-m", "uv", "--quiet"]
GIT_URL = f"git+{ROOT.as_uri()}".replace("://", "://localhost")  # pip 23 takes no URL without a host
WITH_THE_SDK = {"serve", "oauth", "ui"}  # mcp brings starlette and uvicorn
NEEDING = {
    "evals": ("run", "asks.yaml", "--models", "scripted:script.yaml"),
    "apps": ("check", "--probe", "apps", *stdio("legacy", "has_an_app")),
    "serve": ("serve", "--toolset", "bench"),
    "oauth": ("login", "http://127.0.0.1:1/mcp"),
    "ui": ("ui", "--no-open", "--", "no-such-program"),
    "temporal": ("worker", "--temporal", "127.0.0.1:1"),
}


def python_of(version):
    """On PATH, or where pyenv keeps it."""
    kept = sorted(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"))
    return (
        (kept and kept[-1])
        or shutil.which(f"python{version}")
        or unavailable(f"there is no Python {version}")
    )


def install(python, installer, origin, extra=""):
    if origin == "wheel":
        subprocess.run([*UV, "build", "--wheel", "--out-dir", "dist", ROOT], check=True)
    where = next(Path("dist").absolute().glob("*.whl")).as_uri() if origin == "wheel" else GIT_URL
    wanted = ["--constraint", ROOT / "constraints.txt", f"mcprig{f'[{extra}]' * bool(extra)} @ {where}"]
    if installer == "uv":
        subprocess.run([*UV, "venv", "--python", python, "fresh"], check=True)
        subprocess.run([*UV, "pip", "install", "--python", "fresh", *wanted], check=True)
    else:
        subprocess.run([python, "-m", "venv", "fresh"], check=True)
        subprocess.run(["fresh/bin/pip", "install", "--quiet", *wanted], check=True)
    return lambda *words: mcprig(*words, program=["fresh/bin/mcprig"])


def assert_it_works_or_names_the_extra(installed, extra):
    write_spec("- {name: adds, call: add, with: {a: 1, b: 2}}")
    write_spec("- {name: asks, ask: Hi, expect: {max_calls: 0}}", name="asks.yaml")
    Path("script.yaml").write_text("replies: [{steps: [{say: Hello}]}]")
    for words in (
        ("check", "--html", "report.html", *stdio()),
        ("run", "--mutate"),
        ("fuzz", "--examples", 5, *stdio()),
    ):
        assert installed(*words).code == 0
    for name, words in NEEDING.items():
        ran = installed(*words)
        said, has_it = " ".join((ran.out + ran.err).split()), extra in (name, "all")
        assert "Traceback" not in said
        is_named = f'".[{name}]"' in said
        assert is_named != has_it or (extra in ("serve", "oauth") and name in WITH_THE_SDK - {extra}), said
        assert ran.code == 0 or not (has_it and name in ("evals", "apps", "serve")), said


def test_a_built_wheel_works_with_no_extra(folder):
    installed = install(sys.executable, "uv", "wheel")

    assert_it_works_or_names_the_extra(installed, "")
    assert mcprig("--version", program=["fresh/bin/python", "-m", "mcprig"]).out.startswith("mcprig, version")
    (package,) = folder.glob("fresh/lib/*/site-packages/mcprig")
    sources = (path for path in (ROOT / "src/mcprig").rglob("*") if path.is_file() and path.suffix != ".pyc")
    assert [path for path in sources if not (package / path.relative_to(ROOT / "src/mcprig")).exists()] == []
    assert (package / "docs/specs.md").exists()
    assert not (package.parent / "pydantic").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "installer", "origin", "extra"),
    [
        *product(("3.11", "3.12", "3.13"), ("pip", "uv"), ("wheel", "git"), [""]),
        *product(("3.11", "3.12", "3.13"), ["uv"], ["wheel"], [*EXTRAS, "all"]),
        ("3.13", "pip", "git", "all"),
    ],
)
def test_every_way_to_install(version, installer, origin, extra):
    assert_it_works_or_names_the_extra(install(python_of(version), installer, origin, extra), extra)
    if extra in ("ui", "all"):
        with subprocess.Popen(
            ["fresh/bin/mcprig", "ui", "--no-open"], stdout=subprocess.PIPE, text=True
        ) as ui:
            try:
                visitor = Visitor(ui.stdout.readline().strip())
                assert [visitor.get(path)[0] for path in ("/suites", "/static/main.js")] == [200, 200]
            finally:
                ui.terminate()


@pytest.mark.slow
def test_the_readmes_one_line_start():
    (line,) = re.findall(
        r"^uvx --from \. mcprig check", (ROOT / "README.md").read_text(encoding="utf-8"), re.MULTILINE
    )
    words = line.replace(" . ", f" git+{ROOT.as_uri()} ").split()[1:]

    assert mcprig(*words, "--", *command(), program=[*UV, "tool", "run"]).code == 0
