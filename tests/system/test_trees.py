"""Nothing that mcprig starts outlives it, on any system."""

import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support import MCPRIG, command, mcprig, processes_in, program_with, stdio, wait_until, write_spec
from tests.systems import INTERRUPTIBLE, interrupt, windows_only

# The middle one exits, so no parent links the last one to the server.
FAMILY = """
import pathlib, subprocess, sys, time
def start(role, **options):
    return subprocess.Popen([sys.executable, "-S", __file__, role], stdin=subprocess.DEVNULL, **options)
role = sys.argv[1]
if role == "middle":
    start("grandchild", creationflags=getattr(subprocess, "DETACHED_PROCESS", 0))
    while not pathlib.Path("grandchild").exists():
        time.sleep(0.01)
    sys.exit()
if role == "server":
    start("child")
    start("middle").wait()
pathlib.Path(role).touch()
time.sleep(600)
"""
TIDY = """
import pathlib, signal, sys, time
signal.signal(signal.SIGTERM, signal.default_int_handler)
try:
    print("up", flush=True)
    while True:
        time.sleep(0.05)
except KeyboardInterrupt:
    pathlib.Path("tidied").touch()
"""
FAMILY_SERVER = ["--", sys.executable, "-S", "family.py", "server"]


@pytest.fixture
def waiting(folder):
    """mcprig, while it waits for a server that has started its children."""
    Path("family.py").write_text(FAMILY)
    with subprocess.Popen([*MCPRIG, "inspect", *FAMILY_SERVER], **INTERRUPTIBLE) as process:
        try:
            wait_until(lambda: Path("server").exists() and Path("child").exists())
            assert len(processes_in(folder)) >= 4
            yield process
        finally:
            process.kill()


def test_a_service_is_ended_with_its_children(folder):
    Path("family.py").write_text(FAMILY)
    until_started = "import pathlib, time\nwhile not pathlib.Path('server').exists(): time.sleep(0.01)"
    service = {"command": FAMILY_SERVER[1:], "ready": {"log": "^"}}
    step = {"exec": [sys.executable, "-c", until_started]}
    write_spec(
        f"- {json.dumps({'name': 'waits', 'steps': [step, {'list': 'tools'}]})}",
        head=f"services: [{json.dumps(service)}]\n",
    )

    assert mcprig("run").code == 0
    assert Path("grandchild").exists()
    assert processes_in(folder) == []


def test_ctrl_c_ends_them(waiting, folder):
    interrupt(waiting)

    assert waiting.wait(30) == 130
    assert processes_in(folder) == []


def test_they_end_when_mcprig_is_killed(waiting, folder):
    # On Windows, a virtual environment's python is a launcher, and mcprig is its child.
    itself = [each for each in processes_in(folder) if "inspect" in each.cmdline()]
    max(itself, key=lambda each: len(each.parents())).kill()

    wait_until(lambda: not processes_in(folder))


def test_the_python_api_leaves_nothing_when_its_process_is_killed(folder):
    Path("family.py").write_text(FAMILY)
    user = f"""
import asyncio, os, pathlib, mcprig
pathlib.Path("pid").write_text(str(os.getpid()))
async def main():
    async with mcprig.connect({FAMILY_SERVER[1:]!r}): pass
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", user]):
        wait_until(Path("server").exists)
        psutil.Process(int(Path("pid").read_text())).kill()

    wait_until(lambda: not processes_in(folder))


def test_ctrl_c_reports_what_had_finished_and_spares_the_teardown():
    def python(code):
        return {"exec": [sys.executable, "-c", code]}

    waits = python("import time; open('begun', 'w').close(); time.sleep(600)")
    tests = [{"name": "first", "list": "tools"}, {"name": "second", "steps": [waits, {"list": "tools"}]}]
    teardown = [{"call": "add", "with": {"a": 1, "b": 2}}, python("open('undone', 'w').close()")]
    write_spec(
        "\n".join(f"- {json.dumps(each)}" for each in tests), head=f"teardown: {json.dumps(teardown)}\n"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*MCPRIG, "run", "--json"], **pipes, **INTERRUPTIBLE) as process:
        wait_until(Path("begun").exists)
        interrupt(process)
        out, errors = process.communicate(timeout=60)

    report = json.loads(out)
    assert (process.returncode, errors) == (130, b"")
    assert [each["name"] for each in report["results"] if each["verdict"] == "passed"] == ["first"]
    assert report["findings"] == []  # the server did not get the Ctrl-C
    assert Path("undone").exists()


def test_a_service_may_clean_up():
    service = {"command": [sys.executable, "-S", "-c", TIDY], "ready": {"log": "up"}}
    write_spec("- {name: lists, list: tools}", head=f"services: [{json.dumps(service)}]\n")

    assert mcprig("run").code == 0
    assert Path("tidied").exists()


@windows_only("a choice of event loops")
def test_a_project_may_choose_the_loop_that_starts_no_process():
    user = f"""
import asyncio, mcprig
asyncio.set_event_loop_policy(asyncio.WindowsSelectorEventLoopPolicy())
async def main():
    async with mcprig.connect({command()!r}) as server:
        print((await server.call("add", a=1, b=2)).data)
asyncio.run(main())
"""
    assert subprocess.check_output([sys.executable, "-c", user]).strip() == b"{'sum': 3}"


def test_ctrl_c_ends_a_main_thread_that_never_returns():
    Path("served.py").write_text(
        "import pathlib, threading\n"
        "while True:\n"
        "    try: pathlib.Path('stuck').touch(); threading.Event().wait()\n"
        "    except BaseException: pass\n"
    )
    words = [
        *program_with("system.heartbeats", HEARTBEAT_TIMEOUT=1.0),
        "check",
        "--object",
        "served.py:server",
    ]
    with subprocess.Popen(words, stderr=subprocess.PIPE, **INTERRUPTIBLE) as process:
        wait_until(Path("stuck").exists)
        interrupt(process)
        errors = process.communicate(timeout=30)[1]

    assert process.returncode == 130
    assert b"did not stop in good order" in errors


def test_a_server_that_leaves_children_is_told_so_and_they_are_ended(folder):
    finished = mcprig("check", "--json", "--probe", "shutdown", *stdio("legacy", "leaves_children"))

    (finding,) = finished.findings()
    assert finding["rule"] == "exits-on-eof"
    assert "left running" in finding["message"]
    assert "python" in finding["message"].lower()
    assert processes_in(folder) == []


@pytest.mark.skipif(sys.platform == "darwin", reason="on macOS, launchd adopts a daemon")
def test_what_is_to_outlive_mcprig_does_and_a_daemon_that_starts_later_does_not(folder):
    Path("family.py").write_text(FAMILY)
    user = """
import subprocess, sys
from mcprig.system.stopping import reaping_orphans, start_to_outlive_us
with reaping_orphans():
    start_to_outlive_us([sys.executable, "-S", "family.py", "browser"])
    subprocess.run([sys.executable, "-S", "family.py", "middle"])
"""

    def roles():
        with suppress(psutil.Error, OSError):
            return {words[-1] for each in processes_in(folder) if "family.py" in (words := each.cmdline())}

    subprocess.run([sys.executable, "-c", user], check=True)
    wait_until(Path("browser").exists)

    try:
        wait_until(lambda: roles() == {"browser"})
    finally:
        for each in processes_in(folder):
            with suppress(psutil.Error):
                each.kill()
