import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from tests.published.install import conda
from tests.support import MCPRIG, free_port, mcprig, processes_in, wait_until


class Fleet:
    """A real Temporal server and its workers, all on loopback."""

    def __init__(self, stack, home):
        self._stack, self._home, self._program = stack, home, conda("temporal", "temporalio-cli=1.7.0")
        self._port = free_port()
        self.address = f"127.0.0.1:{self._port}"
        self.flags = ("--temporal", self.address)
        self.start_server()

    def start_server(self):
        words = [
            "server",
            "start-dev",
            "--headless",
            "--ip",
            "127.0.0.1",
            "--port",
            str(self._port),
            "-f",
            "temporal.db",
        ]
        self.server = self.start(
            [self._program, *words], cwd=self._home, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        wait_until(lambda: self.temporal("workflow", "count").code == 0, 60)

    def add_workers(self, number=1, program=MCPRIG, **options):
        workers = [
            self.start([*program, "worker", *self.flags], stderr=subprocess.PIPE, **options)
            for _ in range(number)
        ]
        for worker in workers:
            assert "is taking work" in worker.stderr.readline()
        return workers

    def begin(self, *flags):
        return self.start([*MCPRIG, "run", "--json", *self.flags, *flags], stdout=subprocess.PIPE)

    def run(self, *flags, **options):
        return mcprig("run", "--json", *self.flags, *flags, **options)

    def temporal(self, *words):
        return mcprig(*words, "--address", self.address, program=[self._program])

    def start(self, words, **options):
        return self._stack.enter_context(_running(words, **options))


@contextmanager
def _running(words, **options):
    with subprocess.Popen(words, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate() if "worker" in words else process.kill()
            complaints = process.stderr.read() if process.stderr else ""
    assert "Traceback" not in complaints, complaints


@pytest.fixture
def fleet(folder, tmp_path_factory):
    with ExitStack() as stack:
        yield Fleet(stack, tmp_path_factory.mktemp("temporal"))
    wait_until(lambda: not processes_in(folder))
