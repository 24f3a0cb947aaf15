import os
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.packaging.projects import (
    assert_unmet,
    entry,
    items,
    listing,
    npm_project,
    python_project,
    ready,
    write,
)
from tests.support import MCPRIG, free_port, mcprig, quick_if, wait_until
from tests.systems import INTERRUPTIBLE, interrupt

pytestmark = pytest.mark.usefixtures("index")
WAIT = "setTimeout(process.exit, 600000)"
PROJECTS = {"npm": npm_project, "uv": python_project}


def processes_under(folder):
    return [
        each
        for each in psutil.process_iter(["cwd"])
        if (each.info["cwd"] or "").startswith(f"{folder}{os.sep}")
    ]


@pytest.mark.parametrize(
    ("files", "target", "said"),
    [
        ({}, "package", "it has no package"),
        ({"pyproject.toml": "[tool.ruff]"}, "package", "it has no package"),
        ({"package.json": '{\n"name": }'}, "package", "package.json:2: it is not valid JSON"),
        ({"pyproject.toml": "[project]\nname ="}, "package", "it is not valid TOML"),
        ({"package.json": {}}, "registry", "it has no server.json"),
        ({"server.json": '{\n\n"name": weather}'}, "registry", "server.json:3: it is not valid JSON"),
        ({"server.json": '{\n// note\n"name": "a"}'}, "registry", "server.json:2: it is not strict JSON"),
        ({"server.json": "[]"}, "registry", "it is not a JSON object"),
    ],
)
def test_what_is_wrong_before_any_build(files, target, said):
    write(files)
    finished = mcprig("ready", "--for", target)
    assert (finished.code, said in finished.err) == (2, True), finished.err


@pytest.mark.parametrize("target", [quick_if(True, "package"), quick_if(False, "claude")])
def test_a_build_that_fails_says_why(target):
    npm_project(scripts={"prepack": "no-such-compiler"})
    finished = ready("--for", target)
    assert_unmet(finished, 1, package_builds=["`npm pack` exited with status 127", "no-such-compiler"])
    assert items(finished)["package-starts"]["reason"] == "the package was not built"


def test_a_python_build_that_fails_says_why():
    python_project()
    Path("README.md").unlink()
    assert_unmet(ready(), 1, package_builds=["`uv build` exited", "README.md"])


@pytest.mark.slow
def test_a_build_that_hangs_is_ended(temp):
    npm_project(scripts={"prepack": f'node -e "{WAIT}"'})
    assert_unmet(ready("--build-timeout", "5"), 3, package_builds="had not ended after 5 s")
    assert not processes_under(temp)


@pytest.mark.parametrize("step", [quick_if(True, "prepare"), quick_if(False, "postinstall")])
def test_an_interrupt_leaves_no_process_and_no_folder(temp, step):
    npm_project(scripts={step: f"node -e \"fs.writeFileSync('{temp.as_posix()}/building', ''); {WAIT}\""})
    with subprocess.Popen(
        [*MCPRIG, "ready"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **INTERRUPTIBLE
    ) as process:
        wait_until((temp / "building").exists, 120)
        running = processes_under(temp)
        interrupt(process)
        assert b"Traceback" not in process.communicate()[1]
    assert running
    assert process.returncode == 130
    assert not processes_under(temp)


@pytest.mark.parametrize("program", PROJECTS)
def test_a_missing_package_manager_gives_no_verdict(program, temp):
    PROJECTS[program]()
    assert_unmet(ready(env={"PATH": str(temp)}), 3, package_builds=f"{program} is not on PATH")


@pytest.mark.slow
@pytest.mark.parametrize("program", PROJECTS)
def test_an_index_that_cannot_be_reached_gives_no_verdict(program):
    needs = {"npm": {"dependencies": {"units": "1"}}, "uv": {"project": 'dependencies = ["units"]'}}
    PROJECTS[program](**needs[program])
    closed = f"http://127.0.0.1:{free_port()}"
    finished = ready(env={"NPM_CONFIG_REGISTRY": closed, "UV_DEFAULT_INDEX": closed, "UV_HTTP_RETRIES": "0"})
    assert_unmet(finished, 3, package_installs="a download failed")
    assert items(finished)["package-version-unused"]["status"] == "not_checked"


@pytest.mark.slow
def test_with_no_index_the_cache_is_enough_for_the_registry_and_not_for_the_package(index):
    index.add_npm("units", "1.0.0")
    npm_project(dependencies={"units": "1"}, files={"server.json": listing(entry())})
    assert_unmet(ready(), 0)
    index.shutdown()
    index.server_close()

    assert_unmet(ready("--for", "registry"), 0)
    assert_unmet(ready("--for", "package"), 3, package_installs=["came from the cache", "ECONNREFUSED"])
