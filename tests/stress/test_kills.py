"""After `kill -9` at any moment the history opens, and holds every trial that had been shown as done."""

import os
import re
import select
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from random import Random

import pytest

from tests.support import MCPRIG, command, mcprig, processes_in, wait_until, write_spec
from tests.systems import open_terminal

MANY = "\n".join(f"- {{name: t{number}, call: add, with: {{a: {number}, b: 1}}}}" for number in range(3000))


def killed_run(draws, delay):
    """Kills a run `delay` after it has drawn its progress that often. Gives the last count that it drew."""
    screen, terminal = open_terminal()
    shown = b""
    streams = {"stdout": subprocess.DEVNULL, "stderr": terminal}
    with subprocess.Popen(
        [*MCPRIG, "run", "--rate", "300"], env=os.environ | {"TERM": "xterm"}, **streams
    ) as run:
        os.close(terminal)
        try:
            while len(re.findall(rb"[1-9]\d* done", shown)) < draws:
                shown += os.read(screen, 4096)
            time.sleep(delay)  # the moment is the input here
        finally:
            run.kill()
    with suppress(OSError):  # how a terminal says that its other end is closed
        while select.select([screen], [], [], 0)[0] and (more := os.read(screen, 4096)):
            shown += more
    os.close(screen)
    return max(map(int, re.findall(rb"(\d+) done", shown)), default=0)


@pytest.mark.parametrize("kills", [3, pytest.param(50, marks=pytest.mark.slow)])
def test_what_was_shown_as_done_is_stored(kills, folder, monkeypatch):
    write_spec(MANY, ("legacy",))
    random = Random(kills)
    for number in range(kills):
        if number % 3 == 0:  # while it starts, and perhaps while it makes the database
            monkeypatch.setenv("MCPRIG_HOME", f"history-{number}")
            earlier, done = 0, killed_run(0, random.uniform(0.1, 0.9))
        else:
            done = killed_run(random.randint(1, 4), random.choice([0, random.uniform(0, 0.1)]))
        shown = mcprig("show", "--json").json
        if shown["kind"] == "error":
            assert "no run" in shown["message"], shown
            assert done == 0, shown
            assert earlier == 0, shown
            continue
        earlier += 1
        names = [result["name"] for result in shown["results"]]
        assert len(names) >= done, (len(names), done)
        assert shown["verdict"] == "inconclusive", (len(names), done)
        assert names == [f"t{index}" for index in range(len(names))]
        assert len(mcprig("runs", "--json").json["runs"]) == earlier
    wait_until(lambda: not processes_in(folder))


def test_pytest_stores_its_finished_tests_while_a_later_one_hangs(folder):
    Path("test_it.py").write_text(
        "import threading, pytest, mcprig\n"
        "@pytest.fixture(scope='module')\n"
        "def client():\n"
        f"    with mcprig.connect({command('legacy')!r}) as client:\n"
        "        yield client\n"
        "@pytest.mark.parametrize('a', range(5))\n"
        "def test_adds(client, a):\n"
        "    client.call('add', a=a, b=1)\n"
        "def test_hangs(client):\n"
        "    threading.Event().wait()\n"
    )
    with subprocess.Popen([sys.executable, "-m", "pytest", "test_it.py"], stdout=subprocess.DEVNULL) as run:
        try:
            wait_until(lambda: len(mcprig("show", "--json").json.get("results", ())) == 5)
        finally:
            run.kill()
    assert set(mcprig("show", "--json").by_name().values()) == {"passed"}
    wait_until(lambda: not processes_in(folder))
