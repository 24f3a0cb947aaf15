import os
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
from hypothesis import settings

from mcprig import ScriptedModel
from mcprig.models.providers import KEY_VARIABLES, PROVIDERS
from mcprig.sandbox.browser import find_browser
from tests.support import MCPRIG, ROOT, free_port, unavailable
from tests.systems import INTERRUPTIBLE, IS_WINDOWS, IS_WINE, interrupt

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=200)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers():
    return os.cpu_count() + 1  # many tests wait for a server, and would leave a core idle


@pytest.fixture(autouse=True)
def folder(tmp_path, tmp_path_factory, monkeypatch):
    """Each test has a working folder of its own, no proxy for loopback, and no forced colour."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(
        "no_proxy", ",".join(filter(None, ["127.0.0.1,localhost", os.environ.get("no_proxy")]))
    )
    for name in ("FORCE_COLOR", "NO_COLOR", "GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "MCPRIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in (
        "MCPRIG_MODEL",
        "MOKA_CONFIG",
        *(name for name in os.environ if name.startswith("TEMPORAL_")),
        *KEY_VARIABLES,
        *filter(None, (each.url_variable for each in PROVIDERS.values())),
    ):
        monkeypatch.delenv(name, raising=False)  # nobody's real model
    config = tmp_path_factory.mktemp("config")  # nobody's real logins
    monkeypatch.setenv("APPDATA" if IS_WINDOWS else "XDG_CONFIG_HOME", str(config))
    monkeypatch.setenv("MCPRIG_SHELL", "sh")  # so that a printed command is the same on every system
    monkeypatch.setenv("MCPRIG_CACHE", str(ROOT / ".cache/mcprig"))
    monkeypatch.setenv("TDD_MCP_BASE_DIR", str(tmp_path / "workspaces"))
    return tmp_path


@pytest.fixture
def scripted():
    with ExitStack() as stack:
        yield lambda *replies, **options: stack.enter_context(ScriptedModel(list(replies), **options))


@pytest.fixture
def browser():
    if IS_WINE:
        pytest.skip("under Wine, there is no browser")
    return find_browser() or unavailable("chromium is not installed")


@pytest.fixture
def ui():
    """Starts `mcprig ui`, and gives the URL that it prints."""

    @contextmanager
    def running(*words):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        local = (each.url_variable for each in PROVIDERS.values() if each.url_variable and not each.key)
        env = (
            dict.fromkeys(local, f"http://127.0.0.1:{free_port()}") | os.environ
        )  # it looks for local models
        with subprocess.Popen(
            [*MCPRIG, "ui", "--no-open", *map(str, words)],
            encoding="utf-8",
            env=env,
            **pipes,
            **INTERRUPTIBLE,
        ) as process:
            try:
                yield process.stdout.readline().strip()
            finally:
                interrupt(process)
                complaints = process.communicate()[1]
                assert complaints == "", complaints[-1500:]
                assert process.returncode == 130, complaints[-1500:]

    with ExitStack() as stack:
        yield lambda *words: stack.enter_context(running(*words))
