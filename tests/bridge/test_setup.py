"""The tarball sets up its own engine, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import venv
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from mcprig import __version__, connect
from tests.bridge.package import EXAMPLE, WITH_THIS_ENGINE, packed
from tests.support import ROOT, mcprig, need, processes_in, stdio, wait_until
from tests.systems import INTERRUPTIBLE, IS_WINDOWS, interrupt, not_under_wine, windows_only

NPX = [shutil.which("npx"), "--no-install", "mcprig"]
SETTING_UP = "mcprig: setting up its engine"


PYTHON = Path(sys._base_executable).resolve()


def only(**programs):
    """Variables under which these are the only programs beside Node, and the cache is empty."""
    Path("bin").mkdir()
    for name in ("node", "npx", *([] if IS_WINDOWS else ["sh"])):
        programs[name] = need(name)
    for name, program in programs.items():
        if IS_WINDOWS:  # as the shims of pyenv are
            Path("bin", f"{name}.bat").write_text(f'@"{program}" %*\n')
        else:
            Path("bin", name).symlink_to(program)
    return {"PATH": str(Path("bin").absolute()), "MCPRIG_CACHE": str(Path("cache").absolute()), "MCPRIG": ""}


def with_python():
    return only(python3=PYTHON)


def with_uv():
    uv = shutil.which("uv", path=Path(sys.executable).parent)
    env = only(python3=PYTHON, uv=uv) | {"UV_PYTHON_DOWNLOADS": "never"}
    return env | ({"PATH": f"{env['PATH']};{PYTHON.parent}"} if IS_WINDOWS else {})


def test_the_tarball_is_of_this_version_and_runs_nothing_as_it_is_installed():
    manifest = json.loads((packed().folder / "package.json").read_text())
    with tarfile.open(packed().tarball) as archive:
        names = archive.getnames()

    assert manifest["version"].replace("-dev.", ".dev") == __version__
    assert not manifest["scripts"].keys() & {"preinstall", "install", "postinstall", "prepare"}
    assert f"package/dist/python/mcprig-{__version__}-py3-none-any.whl" in names


@not_under_wine("Node's fetch cannot connect")
def test_the_example_passes_in_both_runners_with_an_engine_that_its_workers_set_up_once(project):
    shutil.copytree(EXAMPLE / "test", "test", dirs_exist_ok=True)
    env = with_uv()

    first = project.run("jest", "--maxWorkers=3", "--coverage", env=env)
    first.assert_passed(at_least=50)
    second = project.run("vitest", env=env)
    second.assert_passed(at_least=50)

    assert (first.output.count(SETTING_UP), second.output.count(SETTING_UP)) == (1, 0)
    assert len(list(Path("cache").iterdir())) == 1
    calls = first.report["coverageMap"][str(Path("src/server.ts").absolute())]["f"].values()
    assert max(calls) >= 100  # of the tool that the property calls in process
    assert mcprig("check", "--", "node", "build/index.js", program=NPX, env=env).code == 0
    assert mcprig("run", "absent.yaml", program=NPX, env=env).code == 2


@pytest.mark.slow
@pytest.mark.parametrize("project", ["older"], indirect=True)
def test_the_example_passes_in_the_older_runners_too(project):
    shutil.copytree(EXAMPLE / "test", "test", dirs_exist_ok=True)

    for runner in ("jest", "vitest"):
        project.run(runner).assert_passed(at_least=50)


def launcher():
    return [need("node"), str(packed().folder / "dist/bin.js")]


def test_with_neither_uv_nor_python_one_line_says_what_to_install():
    ran = mcprig("--version", program=launcher(), env=only())

    assert (ran.code, ran.err.count("\n")) == (3, 1)
    assert "uv" in ran.err
    assert "Python 3.11" in ran.err
    assert not list(Path("cache").iterdir())


def test_an_installation_that_fails_says_why_and_leaves_nothing():
    env = with_uv() | {"UV_OFFLINE": "1", "UV_NO_CACHE": "1"}
    ran = mcprig("--version", program=launcher(), env=env)

    assert ran.code == 3
    assert "could not install its engine" in ran.err
    assert "aiohttp" in ran.err or "network" in ran.err.split("run again.")[1]
    assert not list(Path("cache").iterdir())


@windows_only("a launcher that outlives the Python behind it")
def test_an_engine_whose_python_has_gone_is_set_up_again():
    env, manifest = only(), json.loads((packed().folder / "dist/python/manifest.json").read_text())
    home = Path("cache", f"engine-win32-x64-{manifest['digest'][:12]}")
    venv.create(home)
    assert "No module named mcprig" in mcprig("--version", program=launcher(), env=env).err

    (home / "pyvenv.cfg").write_text(f"home = {Path('gone').absolute()}\n")
    assert "Python 3.11+" in mcprig("--version", program=launcher(), env=env).err


def test_a_cache_that_cannot_be_written_is_named():
    Path("file").touch()
    ran = mcprig("--version", program=launcher(), env={"MCPRIG": "", "MCPRIG_CACHE": "file/cache"})

    assert ran.code == 3
    assert "MCPRIG_CACHE can name another folder" in ran.err


@pytest.mark.slow
@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_a_killed_set_up_is_taken_over_and_an_extra_is_installed_when_it_is_needed(installer, folder):
    env = with_uv() if installer == "uv" else with_python()
    with subprocess.Popen([*launcher(), "--version"], env=os.environ | env) as first:
        wait_until(lambda: list(Path("cache").glob("*.lock/*/engine")))
        installers = psutil.Process(first.pid).children(recursive=True)
        first.kill()
        for each in installers:
            with suppress(psutil.NoSuchProcess):
                each.kill()

    assert __version__ in mcprig("--version", program=launcher(), env=env).out
    assert "when it is first needed" in mcprig("doctor", program=launcher(), env=env).out
    serving = [*launcher(), "serve", "--toolset", "bench"]
    with connect(serving, env=env, inherit_env=True, startup_timeout=200) as server:
        assert "check_server" in [tool.name for tool in server.list_tools()]
        assert "installing what mcprig serve needs" in server.stderr
    wait_until(lambda: not processes_in(folder))


def test_the_launcher_passes_on_a_signal_and_never_starts_itself_for_ever(folder):
    words = [*launcher(), "call", "look", *stdio("legacy", "waits_at_a_gate")]
    with subprocess.Popen(
        words, env=os.environ | WITH_THIS_ENGINE, stdin=subprocess.DEVNULL, **INTERRUPTIBLE
    ) as process:
        wait_until(Path("calls").exists)
        interrupt(process) if IS_WINDOWS else process.terminate()
        assert process.wait(30) == 130
    wait_until(lambda: not processes_in(folder))

    itself = mcprig("--version", program=launcher(), env=only() | {"MCPRIG": '"{}" "{}"'.format(*launcher())})
    assert (itself.code, itself.err.count("\n")) == (3, 1)


@pytest.mark.slow
def test_the_file_that_init_writes_runs(project):
    Path("mcprig.yaml").unlink()
    shutil.copy(EXAMPLE / "test/notes.test.ts", "test")
    done = mcprig("init", "--json", program=NPX, env=WITH_THIS_ENGINE)

    assert done.json["test_file"] == "test/mcprig.test.ts"
    assert project.run("vitest", "mcprig").statuses()["the run as a whole"] == "passed"


@pytest.mark.slow
def test_npm_pack_works_in_a_fresh_clone_with_no_uv():
    subprocess.run(["git", "clone", "--quiet", ROOT, "clone"], check=True)
    folders = [each for each in os.environ["PATH"].split(os.pathsep) if not shutil.which("uv", path=each)]
    path = os.pathsep.join([str(Path(sys.executable).resolve().parent), *folders])
    ran = mcprig("pack", "--json", "./clone/js", program=[need("npm")], env={"PATH": path})

    assert any(file["path"].endswith(".whl") for file in ran.json[0]["files"]), ran.err
