"""Finding a server's processes, and sampling them."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

from mcprig.core.target import Command, Endpoint
from mcprig.wire.resources import ResourceMonitor
from tests.systems import posix_only

FORKS_TWO_WORKERS = """
import os, socket, sys
listener = socket.create_server(("127.0.0.1", 0))
if os.fork() and os.fork():
    print(listener.getsockname()[1], flush=True)
sys.stdin.read()
"""


@contextmanager
def running(code="import sys; print(flush=True); sys.stdin.read()"):
    with subprocess.Popen(
        [sys.executable, "-Sc", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        yield process.pid, process.stdout.readline().decode().strip()


def at(url):
    return ResourceMonitor.of([SimpleNamespace(process_id=None, target=Endpoint(url=url))])


@posix_only("fork")
def test_the_process_that_listens_is_found_with_its_workers():
    with running(FORKS_TWO_WORKERS) as (_, port):
        monitor = at(f"http://localhost:{port}/mcp")
        monitor.sample(0, 0)
        assert at(f"http://a.test:{port}/mcp") is None

    assert [sample.children for sample in monitor.series().samples] == [2]


def test_mcprig_does_not_watch_itself():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert at(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp") is None


def test_processes_on_stdio_are_summed_and_a_change_among_them_is_marked():
    with running() as (first, _), running() as (second, _):
        sessions = [SimpleNamespace(process_id=pid, target=Command(argv=("x",))) for pid in (first, second)]
        monitor = ResourceMonitor.of(sessions)
        monitor.sample(0, 0)
        sessions[1].process_id = None
        monitor.sample(1, 0)

    both, one = monitor.series().samples
    assert both.descriptors == 2 * one.descriptors
    assert both.generation != one.generation


def test_a_long_run_keeps_few_samples_with_its_first_and_its_last():
    monitor = ResourceMonitor(lambda: {os.getpid()}, may_skip=False)
    for calls in range(602):
        monitor.sample(calls, 0)

    samples = monitor.series().samples
    assert (samples[0].calls, samples[-1].calls) == (0, 601)
    assert len(samples) <= 256
