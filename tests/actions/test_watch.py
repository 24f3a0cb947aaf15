import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from mcprig.actions.watch import SourceWatcher, source_folders
from mcprig.core.target import Command, Endpoint, Launch
from tests.support import MCPRIG, write_spec
from tests.systems import INTERRUPTIBLE, STOP_SIGNALS, stop


def write(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("")


@pytest.mark.parametrize("source", ["server.py", "new/folder/tool.ts", "named.json", "../.server/main.go"])
def test_only_source_and_named_files_count(source, monkeypatch):
    for name in ("project/node_modules/a/index.js", ".server/main.go"):
        write(name)
    monkeypatch.chdir("project")
    watcher = SourceWatcher(["named.json::a test", "missing/a.rig.yaml"])
    watcher.add([Path("../.server")])
    for name in ("server.log", "data.json", ".mcprig/a.py", "node_modules/a/index.js", "logs/today.txt"):
        write(name)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(watcher.wait)
        has_returned_early = bool(wait([waiting], timeout=1.5).done)
        write(source)
        waiting.result()
    assert not has_returned_early


@pytest.mark.parametrize("number", STOP_SIGNALS)
def test_an_edit_during_a_run_causes_another_and_a_signal_ends_the_wait(number):
    edit_once = [sys.executable, "-c", "import os; os.path.exists('a.py') or open('a.py', 'w')"]
    write_spec(
        f"- {{name: t, steps: [{{exec: {json.dumps(edit_once)}}}, {{call: add, with: {{a: 1, b: 2}}}}]}}"
    )
    with subprocess.Popen(
        [*MCPRIG, "run", "--watch"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        **INTERRUPTIBLE,
    ) as process:
        try:
            for _ in range(2):
                assert "PASSED" in "".join(
                    iter(process.stdout.readline, "Watching for changes. Ctrl-C stops.\n")
                )
        finally:
            stop(process, number)
            process.wait()
    assert process.returncode == 130


@pytest.mark.parametrize("is_http", [False, True])
def test_a_server_is_watched_where_its_command_finds_it(is_http):
    for name in ("src/server.py", "tests/a.rig.yaml", "data/notes.db"):
        write(name)
    runs = Command(argv=("python", "../src/server.py", "../data/notes.db"), cwd="tests")
    target = Endpoint(url="http://127.0.0.1:0", launch=Launch(runs)) if is_http else runs
    assert [folder.resolve().name for folder in source_folders(target)] == ["tests", "src"]
