"""A sandbox reaches its own pipes and sockets, and nobody else's."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from mcprig.core.errors import UsageError
from mcprig.core.target import Command
from mcprig.sandbox import bubblewrap
from mcprig.sandbox.server_sandbox import ServerSandbox
from tests.published.install import offline
from tests.support import ROOT, need

if sys.platform != "linux":
    pytest.skip("only Linux has bubblewrap", allow_module_level=True)

PROGRAM = str(Path(__file__).with_name("reaching.py"))


@pytest.fixture(autouse=True)
def _works_here():
    offline()


@pytest.fixture(params=["overlay", "copy"])
def each_way(request, monkeypatch):
    if request.param == "copy":
        monkeypatch.setattr("mcprig.sandbox.server_sandbox.can_overlay", lambda folder: False)


@contextmanager
def started(*argv, is_confined=True, **env):
    command = Command(argv=argv, env=env)
    with ExitStack() as stack:
        if is_confined:
            stack.callback((cell := ServerSandbox(command)).remove)
            command = cell.command
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        yield stack.enter_context(subprocess.Popen(command.argv, env=command.env, text=True, **pipes))


@contextmanager
def services_in(folder):
    """Gives a function that names those which have been reached."""
    os.mkfifo(folder / "pipe")
    with (
        os.fdopen(os.open(folder / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe,
        socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as stream,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as datagram,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.chdir(folder)  # so that no table of the kernel's has their paths
        stream.bind("stream")
        stream.listen(99)
        datagram.bind("datagram")
        patch.undo()
        takes = {
            "pipe": lambda: pipe.read(9),
            "stream": lambda: stream.accept()[0].close() is None,
            "datagram": lambda: datagram.recv(9),
        }

        def was_reached(name):
            try:
                return takes[name]()
            except BlockingIOError:
                return False

        yield lambda: set(filter(was_reached, takes))


@pytest.fixture
def places():
    """On the open disk, in a named folder of /tmp, in the working folder, in its packages, and by a link."""
    with tempfile.TemporaryDirectory(dir=ROOT, prefix=".") as disk, tempfile.TemporaryDirectory() as named:
        inside = [Path("node_modules/a").absolute(), Path("run").absolute(), Path(disk, "linked")]
        for folder in inside:
            folder.mkdir(parents=True)
        Path("link").symlink_to(inside.pop())
        yield [Path(disk), Path(named), *inside, Path("link").absolute()]


@pytest.mark.parametrize("when", ["before", "after"])
def test_no_service_is_reached(when, each_way, places):
    with ExitStack() as stack:

        def serve():
            return [stack.enter_context(services_in(place)) for place in places]

        services = serve() if when == "before" else []
        process = stack.enter_context(started(sys.executable, PROGRAM, *map(str, places)))
        assert process.stdout.readline() == "ready\n"
        services = services or serve()
        process.communicate()

        assert process.returncode == 0
        assert [reached() for reached in services] == [set()] * len(places)


def test_a_pipe_is_not_drained(each_way, places):
    for place in places:
        os.mkfifo(pipe := place / "jobs")
        with os.fdopen(os.open(pipe, os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as queue:
            queue.write(b"job")
            with started("dd", f"if={pipe}", "iflag=nonblock", "count=1") as process:
                assert process.communicate()[0] == ""
                assert queue.read(9) == b"job"


def test_every_way_that_is_tried_works_outside_and_in_the_sandboxs_own_folders(each_way):
    for is_confined, folders in ((False, ["."]), (True, [".", "~", "/tmp", "/dev/shm", "/var/tmp"])):
        with started(sys.executable, PROGRAM, "--own", *folders, is_confined=is_confined) as process:
            assert process.communicate()[0] == "ready\n"
            assert process.returncode == 0


def test_what_programs_usually_do_still_works(each_way):
    need("node")
    script = """
        set -e
        echo a > /dev/null; echo out > /dev/stdout; : > /dev/stderr
        mkdir a b; echo moved > a/f; "$0" -c 'import os; os.rename("a/f", "b/f")'; cat b/f
        "$0" -c 'import multiprocessing as m; print(m.Manager().list(m.Pool(1).map(abs, [-1])))'
        "$0" -c 'import os; os.write(os.open(os.ttyname(os.openpty()[1]), os.O_WRONLY), b"a")'
        "$0" -c 'import os; open("/proc/self/fd/%d" % os.memfd_create("a"), "w").close()'
        "$0" -c 'import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); open("undumpable", "w").close()'
        node -e 'require("fs").promises.writeFile("n", "node").then(() => console.log("node"))'
    """
    with started("/bin/sh", "-c", script, sys.executable) as process:
        assert process.communicate()[0] == "out\nmoved\n[1]\nnode\n"
        assert process.returncode == 0


@pytest.mark.parametrize("script", ["env; grep '^Sig[IB]' /proc/self/status; exit 7", "kill -SEGV $$"])
def test_the_supervisor_changes_nothing_that_a_server_starts_or_ends_with(script, monkeypatch):
    def outcome():
        with started("/bin/sh", "-c", f"unset HOME; {script}", PYTHONHOME="/nowhere") as process:
            return process.communicate()[0], process.returncode

    supervised = outcome()
    monkeypatch.setattr(
        "mcprig.sandbox.server_sandbox.supervised_bubblewrap", lambda: (bubblewrap.bubblewrap(),)
    )
    assert supervised == outcome()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_all_of_it(number):
    with started("/bin/sh", "-c", "echo ready; read _") as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.stdout.read() == ""
        assert process.wait() == -number


def test_the_sandbox_is_refused_where_calls_cannot_be_supervised(monkeypatch):
    """The kernel allows one supervisor, so a second meets what an old kernel would say: no."""
    monkeypatch.setattr(bubblewrap, "_SUPERVISOR", bubblewrap._SUPERVISOR * 2)
    monkeypatch.setattr(
        "mcprig.sandbox.server_sandbox.supervised_bubblewrap", bubblewrap.supervised_bubblewrap.__wrapped__
    )
    with pytest.raises(UsageError, match="cannot guard pipes and sockets here"):
        ServerSandbox(Command(argv=("/bin/sh",)))
