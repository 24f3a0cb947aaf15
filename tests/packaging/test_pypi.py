import subprocess
from pathlib import Path

import pytest

from tests.packaging.projects import (
    UV_BACKEND,
    assert_all_met,
    assert_unmet,
    commit_all,
    git,
    items,
    python_project,
    python_server,
    ready,
    where_folders_are_read_only,
    write,
)
from tests.support import need, quick_if


def test_a_sound_package_meets_every_requirement_though_a_package_json_is_beside_it(index):
    index.add_wheel("units", "1.0.0")
    start = "import units\ntry:\n    import linter\nexcept ImportError:\n    pass"
    server = python_server(start, cities='return open(f"{HERE}/cities.txt").read()')
    files = {"src/weather/cities.txt": "Oslo", "package.json": {"private": True}, ".env": "A=b"}
    python_project(server, files, project='dependencies = ["units>=1"]\nrequires-python = ">=3.9"')
    assert_all_met(ready())


def test_faults_that_only_a_call_shows_are_each_named_by_their_cause(index):
    writes = where_folders_are_read_only("weather.log")
    index.add_wheel("weather", "1.0.0")
    index.add_wheel("linter", "1.0.0")
    server = python_server(
        "def never():\n    import formatter_x",
        lint="import linter",
        helper="from weather.extra import helper",
        cities='return open(f"{HERE}/cities.txt").read()',
        notes='return open("README.md").read()',
        log='open("weather.log", "w")',
    )
    rest = '[tool.uv.build-backend]\nwheel-exclude = ["extra", "*.txt"]\nsource-include = [".env"]\n'
    python_project(
        server,
        {"src/weather/extra/helper.py": "", "src/weather/cities.txt": "", ".env": "REGION=north"},
        project='classifiers = ["Private :: Do Not Upload"]',
        rest=f'{UV_BACKEND}{rest}[dependency-groups]\ndev = ["linter"]',
        script="weather-mcp",
    )
    finished = ready()
    assert_unmet(
        finished,
        1,
        package_publishable="Private :: Do Not Upload",
        package_version_unused="already published",
        package_no_secrets="the sdist has .env",
        package_has_program="uvx --from weather weather-mcp",
        package_files_included=["error: weather/extra/ is in", "src/weather/cities.txt is in the project"],
        package_dependencies_declared=["error: it imports linter, but", "warning: it imports formatter_x"],
        package_any_working_folder="warning: it looks for the project's README.md",
        **writes,
    )
    assert "npm" not in items(finished)["package-files-included"]["source"]


@pytest.mark.parametrize(
    ("start", "code", "said"),
    [
        quick_if(
            True, "from mcp import old", 1, 'error: its range ">=1" now takes mcp 2.0.0, and uv.lock has 1.4'
        ),
        quick_if(False, "import mcp", 0, "warning: its range"),
    ],
)
def test_a_range_that_takes_a_new_major_since_the_lock_file(index, start, code, said):
    index.add_wheel("mcp", "1.4.0", "old = 1")
    python_project(python_server(start), project='dependencies = ["mcp>=1"]')
    subprocess.run([need("uv"), "lock", "--quiet", "--no-cache"], check=True)
    index.add_wheel("mcp", "2.0.0")
    assert_unmet(ready(), code, package_majors_limited=said)


def test_a_source_of_a_uv_workspace_is_not_what_users_get(index):
    write({"pyproject.toml": '[tool.uv.workspace]\nmembers = ["packages/*"]'})
    core = f'[project]\nname = "core"\nversion = "1.0.0"\n{UV_BACKEND}'
    write({"pyproject.toml": core, "src/core/__init__.py": ""}, "packages/core")
    rest = f"{UV_BACKEND}[tool.uv.sources]\ncore = {{ workspace = true }}"
    python_project(python_server("import core"), None, "packages/server", 'dependencies = ["core"]', rest)
    assert_unmet(ready("packages/server"), 0, package_installs="warning: the index lacks the version of core")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("extra", "code", "expected"),
    [
        ("pdf", 0, "warning: it imports reader"),
        ("dev", 1, "error: it imports reader, but reader is only a dev"),
    ],
)
def test_an_extra_for_users_may_be_left_out(index, extra, code, expected):
    server = python_server(read="import reader", forecast='return "sun"')
    python_project(server, project=f'optional-dependencies = {{ {extra} = ["reader"] }}')
    assert_unmet(ready(), code, package_dependencies_declared=expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "said"),
    [
        ("import src.weather", "only a folder of the checkout"),
        ('open(f"{HERE}/../../README.md")', "above its"),
    ],
)
def test_the_layout_of_the_checkout_is_not_that_of_the_install(index, start, said):
    python_project(python_server(start))
    assert_unmet(ready(), 1, package_files_included=said)


def test_a_python_that_is_not_here_gives_no_verdict(index):
    python_project(project='requires-python = ">=3.99"')
    finished = ready()
    assert finished.code == 3
    assert "uv python install" in finished.findings()[0]["fix"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("requires", "backend"),
    [
        ("setuptools", "setuptools.build_meta"),
        ("flit_core", "flit_core.buildapi"),
        ("poetry-core", "poetry.core.masonry.api"),
    ],
)
def test_other_backends(requires, backend):
    """Only setuptools leaves a data file out unless it is told of it."""
    server = python_server(cities='return open(f"{HERE}/cities.txt").read()')
    rest = f'[build-system]\nrequires = ["{requires}"]\nbuild-backend = "{backend}"'
    python_project(server, {"src/weather/cities.txt": "Oslo"}, project='description = "Weather"', rest=rest)
    found = items(ready())
    assert found["package-starts"]["status"] == "met"
    assert found["package-files-included"]["status"] == ("not_met" if requires == "setuptools" else "met")


@pytest.mark.slow
def test_a_version_that_comes_from_a_tag():
    rest = '[build-system]\nrequires = ["hatchling", "hatch-vcs"]\nbuild-backend = "hatchling.build"\n'
    rest += '[tool.hatch.version]\nsource = "vcs"\nraw-options = { root = ".." }'
    python_project(folder="server", project='dynamic = ["version"]', rest=rest)
    write({"README.md": ""})
    commit_all()
    git("tag", "v73.1.4")
    finished = ready("server")
    assert_unmet(finished, 0)
    assert finished.json["checklists"][0]["subject"] == "weather 73.1.4"
    Path("README.md").write_text("changed")
    assert_unmet(ready("server"), 0, package_publishable="warning: PyPI refuses the version 73.1.5.dev0+")
