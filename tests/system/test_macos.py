"""Takes the branches for macOS on Linux, with its low limit on open files and its temp folder behind a link.

That shows that those branches run, and need none of Linux's extras. It cannot show how macOS itself behaves.
"""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import command, mcprig, named, processes_in, wait_until, write_spec
from tests.systems import linux_only

pytestmark = linux_only("the need to imitate macOS")
# The libraries that call into the system are loaded first, as they must know the truth.
AS_MACOS = [
    sys.executable,
    "-c",
    "import asyncio, ctypes, os, psutil, resource, ssl, sys, sysconfig, urllib.request, uuid;"
    "sysconfig.get_config_vars(); sys.platform = 'darwin'; del os.waitid;"
    "resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]));"
    "import mcprig.cli; mcprig.cli.main()",
]


@pytest.fixture(autouse=True)
def linked_temp(monkeypatch, tmp_path_factory):
    top = tmp_path_factory.mktemp("disk")
    (top / "private").mkdir()
    (top / "var").symlink_to(top / "private")
    monkeypatch.setenv("TMPDIR", str(top / "var"))


@pytest.mark.parametrize("over", ["stdio", "http"])
def test_a_sound_server_passes(over):
    with named(over, "both") as words:
        finished = mcprig("check", "--json", *words, program=AS_MACOS)

    assert (finished.code, finished.findings()) == (0, [])


def test_a_slow_start_is_waited_for_though_nothing_says_that_stdin_is_unread():
    late = ["sh", "-c", 'sleep 1.5; exec "$@"', "-", *command()]

    assert mcprig("inspect", "--timeout", "0.5", "--", *late, program=AS_MACOS).code == 0


def test_a_spec_runs_with_a_service(folder):
    service = {"command": "sh -c 'echo up; sleep 600 & wait'", "ready": {"log": "up"}}
    test = "- {name: adds, call: add, with: {a: 1, b: 2}, expect: {snapshot: true}}"
    write_spec(test, head=f"services: [{json.dumps(service)}]\n")

    assert mcprig("run", "--update-snapshots", program=AS_MACOS).code == 0
    assert processes_in(folder) == []


@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_server_and_its_child_end_with_mcprig(name, code, folder):
    words = ["inspect", "--", "sh", "-c", "read line; sleep 600 & touch begun; wait"]
    with subprocess.Popen([*AS_MACOS, *words]) as process:
        wait_until(Path("begun").exists)
        process.send_signal(signal.Signals[name])

    assert process.returncode == code
    wait_until(lambda: not processes_in(folder))


def test_what_a_server_object_started_is_ended_on_ctrl_c(folder):
    Path("served.py").write_text(
        "import subprocess, time; subprocess.Popen(['sleep', '600']); open('begun', 'w'); time.sleep(600)"
    )
    with subprocess.Popen([*AS_MACOS, "inspect", "--object", "served.py:server"]) as process:
        wait_until(Path("begun").exists)
        process.send_signal(signal.SIGINT)

    assert (process.returncode, processes_in(folder)) == (130, [])


def test_the_sandbox_says_that_it_needs_linux():
    finished = mcprig("check", "--sandbox", "--", *command(), program=AS_MACOS)

    assert finished.code == 2
    assert "Linux" in finished.err
    assert "container" in finished.err
