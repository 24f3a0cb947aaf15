"""What code in a workspace cannot do, and what is left when it or the server ends."""

import asyncio
import json
import os
import socket
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.serve.support import served, statuses
from tests.support import mcprig, need, wait_until
from tests.systems import linux_only

pytestmark = [pytest.mark.asyncio, linux_only("bubblewrap")]


def ours():
    """The server's process, and all under it but its watchdog."""
    (server,) = (
        each
        for each in psutil.Process().children()
        if each.status() != psutil.STATUS_ZOMBIE and "serve" in each.cmdline()
    )
    (watchdog,) = (each for each in server.children() if is_running(each, "mcprig.system.posix.forced_stop"))
    under = server.children(recursive=True)
    return server, [each for each in under if each not in (watchdog, *watchdog.children())]


def is_running(process, program):
    with suppress(psutil.Error):
        return program in process.cmdline()


def is_pytest(process):
    return is_running(process, "/mcprig/runner.py")


def are_gone(processes):
    return not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in processes)


async def test_code_reaches_nothing_outside_and_leaves_nothing_behind(folder):
    (marker := folder / "marker").write_text("mine")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, outside = (
            listener.getsockname()[1],
            json.dumps([str(marker), str(Path.home()), os.environ["TDD_MCP_BASE_DIR"]]),
        )
        in_node = f"""
            import * as fs from 'fs';
            test('files', () => expect({outside}.filter(fs.existsSync)).toEqual([]));
            test('variables', () => expect(process.env.MARKER).toBeUndefined());
            test('toolchain', () => expect(() => fs.writeFileSync('/node_modules/a', '')).toThrow());
            test('network', (done) => void require('net').connect({port}).on('error', () => done()));
            test('leftovers', () => {{
              expect(['left', '/tmp/left'].filter(fs.existsSync)).toEqual([]);
              expect(URL.prototype).not.toHaveProperty('left');
              fs.symlinkSync({json.dumps(str(marker))}, 'left');
              fs.writeFileSync('/tmp/left', '');
              (URL.prototype as any).left = 1;
            }});
        """
        in_python = f"""
            import os, socket, pytest
            def test_files(): assert not any(map(os.path.exists, {outside}))
            def test_variables(): assert "MARKER" not in os.environ
            def test_network():
                with pytest.raises(OSError): socket.create_connection(("127.0.0.1", {port}))
            def test_leftovers(): open("left", "x"), open("/dev/shm/left", "x")
            def test_locks(): __import__("multiprocessing").Lock()
        """
        async with served(MARKER="mine") as call:
            for tests, code, ending in ((in_node, "", "ts"), (in_python, "", "py")):
                first = await call.run(tests, code, ending)
                again = await call.run(tests, code, ending, workspaceId=first["workspaceId"])
                assert first["status"] == "passed", again
                assert again["status"] == "passed", again
                assert len(again["files"]) == 2, again


RUNAWAYS = {
    "ts": {
        "for (;;) {}": "did not end within 4 s",
        "process.exit(0)": "exited with status 0",
        "const all = []; for (;;) all.push(new Array(1e7).fill(1))": "out of memory",
        "for (;;) console.log('x'.repeat(9999))": "MB of output",
        "require('child_process').execSync('for i in $(seq 90); do sleep 99 & done')": "over 64 processes",
    },
    "py": {
        "while True: pass": "did not end within 4 s",
        "__import__('os')._exit(0)": "exited with status 0",
        "bytearray(2 << 30)": "MemoryError",
        "while True: print('x' * 9999)": "MB of output",
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("ending", RUNAWAYS)
async def test_a_runaway_ends_with_its_cause_and_the_next_run_works(ending):
    wrap = "def test_it():\n    {}\n" if ending == "py" else "test('it', () => {{ {} }});"
    async with served() as call:
        first = await call.run(wrap.format("1"), "", ending)
        for code, cause in RUNAWAYS[ending].items():
            timeout = 4000 if "did not end" in cause else 60_000
            result = await call.run(
                wrap.format(code), "", ending, workspaceId=first["workspaceId"], timeoutMs=timeout
            )
            assert result["status"] == "failed", call.summary
            assert cause in call.summary, call.summary
        assert (await call.run(wrap.format("1"), "", ending, workspaceId=first["workspaceId"]))[
            "status"
        ] == "passed"


async def test_a_long_call_sends_progress_and_a_cancelled_one_leaves_no_process():
    async with served() as call:
        progress = asyncio.Event()

        async def note(*_):
            progress.set()

        files = {
            "implementationFile": {"name": "a.py", "content": ""},
            "testFile": {"name": "test_a.py", "content": "def test_a():\n    while True: pass"},
        }
        running = asyncio.create_task(call.client.call_tool("run-test", files, progress_callback=note))
        await progress.wait()
        await asyncio.to_thread(wait_until, lambda: any(map(is_pytest, ours()[1])), 200)
        running.cancel()
        await asyncio.to_thread(wait_until, lambda: not ours()[1])
        assert (await call("list-test-history"))["history"] == []


async def test_a_killed_server_loses_no_run_and_leaves_no_worker():
    async with served() as call:
        finished = await call.run()
        stuck = asyncio.create_task(call.run("test('a', () => { for (;;) {} });"))
        await call.run()
        server, workers = ours()
        server.kill()
        await asyncio.gather(stuck, return_exceptions=True)
    assert workers
    wait_until(lambda: are_gone(workers))
    async with served() as call:
        assert await call("get-test-run-details", historyId=finished["historyId"]) == finished


@pytest.mark.slow
async def test_with_no_bubblewrap_it_warns_and_names_what_it_has_or_refuses(folder):
    assert mcprig("setup").code == 0
    (folder / "bin").mkdir()
    (folder / "var").symlink_to("bin")  # as the temporary folder of macOS lies behind a link
    (folder / "bin/node").symlink_to(need("node"))
    (marker := folder / "marker").write_text("mine")
    reads = (
        f"test('reads', () => expect(() => require('fs').readFileSync({json.dumps(str(marker))})).toThrow());"
    )
    async with served(PATH=str(folder / "bin"), TMPDIR=str(folder / "var")) as call:
        result = await call.run()
        assert result["isolation"] == "node-permission", result
        assert result["coverage"]["lines"] == 100, result
        assert statuses(await call.add(result, "b.test.ts", reads)) == {"adds": "passed", "reads": "passed"}
        result = await call.run("def test_a(): pass", "", "py")
        assert result["isolation"] == "none"
        assert result["status"] == "passed"
    assert "not sandboxed" in Path("serve.log").read_text()
    wait_until(lambda: os.listdir(folder / "bin") == ["node"])  # noqa: PTH208
    assert mcprig("serve", "--require-sandbox", env={"PATH": str(folder / "bin")}).code == 2
