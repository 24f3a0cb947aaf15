"""A signal ends mcprig and all that it started, whatever it is doing."""

import json
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support import mcprig, processes_in, program_with, wait_until, write_spec
from tests.systems import IS_WINDOWS

if IS_WINDOWS:
    pytest.skip("Windows lacks signals. tests/system has its Ctrl-C", allow_module_level=True)

IMPATIENT = program_with("system.heartbeats", HEARTBEAT_TIMEOUT=1.0)
STUCK = """
import ctypes, itertools, operator, pathlib, subprocess, threading
subprocess.Popen(["sleep", "600"], start_new_session=True)
def unstoppable():
    while True:
        try:
            pathlib.Path("stuck").touch()
            threading.Event().wait()
        except BaseException:
            pass
def holding_the_gil():
    steps = [(ctypes.PyDLL(None).creat, b"stuck", 0o600), (sum, range(10**15))]
    list(itertools.starmap(operator.call, steps))
"""


def stopped(words, folder, number, is_ready, program=IMPATIENT, **streams):
    with subprocess.Popen([*program, *words], **streams) as process:
        try:
            wait_until(is_ready)
            started = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(number)
            process.wait(30)
        finally:
            process.kill()
    wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in started), 5)
    assert processes_in(folder) == []
    return process.returncode


@pytest.mark.parametrize("number", [signal.SIGTERM, pytest.param(signal.SIGINT, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("how", "code"), [("unstoppable", 130), ("holding_the_gil", -signal.SIGKILL)])
def test_when_the_main_thread_never_returns(how, code, number, folder):
    Path("served.py").write_text(f"{STUCK}{how}()")
    assert stopped(["check", "--object", "served.py:server"], folder, number, Path("stuck").exists) == code


def test_when_nobody_reads_its_output(folder):
    read, write = os.pipe()
    os.set_blocking(write, False)
    with suppress(BlockingIOError):
        while os.write(write, b"x" * 4096):
            pass
    os.set_blocking(write, True)
    words = ["inspect", "--trace", "--", "sh", "-c", "sleep 600"]
    with os.fdopen(read), os.fdopen(write, "w") as full:
        assert (
            stopped(words, folder, signal.SIGTERM, lambda: len(processes_in(folder)) > 1, stderr=full) == 130
        )


def test_a_thread_that_never_ends_does_not_keep_it():
    Path("served.py").write_text("import threading; threading.Thread(target=threading.Event().wait).start()")
    hasty = program_with("actions.shutdown", _THREAD_STOP_TIMEOUT=0.1)
    assert mcprig("inspect", "--object", "served.py:server", program=hasty).code == 2


@pytest.mark.slow
def test_a_long_teardown_is_not_cut_short(folder):
    steps = json.dumps([{"exec": "sleep 1"}] * 5 + [{"exec": "touch undone"}])
    write_spec(
        "- {name: waits, steps: [{list: tools}, {exec: [sh, -c, 'touch begun; sleep 600']}]}",
        head=f"teardown: {steps}\n",
    )
    program = program_with("system.heartbeats", HEARTBEAT_TIMEOUT=2.0, STOP_TIMEOUT=3.0)
    assert stopped(["run"], folder, signal.SIGTERM, Path("begun").exists, program) == 130
    assert Path("undone").exists()


def test_serve_leaves_nothing_either(folder):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
    detaching = ["sh", "-c", "(setsid sleep 600 &); touch begun; sleep 600"]
    call = {"name": "inspect_server", "arguments": {"command": detaching[0], "args": detaching[1:]}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": call},
    ]
    read, write = os.pipe()
    with os.fdopen(read) as stdin, os.fdopen(write, "w") as requests:
        print(
            *(json.dumps({"jsonrpc": "2.0"} | each) for each in messages), sep="\n", file=requests, flush=True
        )
        assert (
            stopped(
                ["serve", "--toolset", "bench"], folder, signal.SIGTERM, Path("begun").exists, stdin=stdin
            )
            == 0
        )
