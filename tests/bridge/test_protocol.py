"""The bridge itself, as a client in any language would use it."""

import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from mcprig import __version__
from tests.support import MCPRIG, command, processes_in, wait_until


@pytest.fixture
def ask(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*MCPRIG, "bridge"], encoding="utf-8", **pipes) as process:

        def ask(method, line=None, scope="", surroundings=None, **arguments):
            params = {"scope": scope, "surroundings": surroundings, "arguments": arguments}
            request = {"id": "1", "method": method, "params": params}
            print(line or json.dumps(request), file=process.stdin, flush=True)
            response = json.loads(process.stdout.readline())
            return response["result"] if "result" in response else response["error"]

        yield ask
        assert process.communicate(timeout=30) == ("", "")
    assert not processes_in(folder)


def test_it_names_its_version_and_survives_bad_requests(ask):
    assert ask(None, line="[1")["code"] == ask(None, line="[1]")["code"] == -32700
    assert "no method" in ask("clients/_request")["message"]
    assert "no method" in ask("serving/serve")["message"]
    assert "missing required field `client`" in ask("clients/close")["message"]
    assert "another test file" in ask("clients/close", client=99)["message"]
    assert ask("initialize") == {"bridge": 3, "version": __version__}


def test_closing_a_scope_stops_its_servers_alone(ask):
    handles = {
        scope: ask("clients/connect", scope=scope, target={"command": command()}, options={})["handle"]
        for scope in ("first", "second")
    }
    ask("close", scope="first")

    assert (
        "another test file"
        in ask("clients/tool", scope="first", client=handles["first"], name="add")["message"]
    )
    assert ask("clients/tool", scope="second", client=handles["second"], name="add")["name"] == "add"


def test_closing_a_scope_stops_a_program_that_is_still_starting(ask):
    sleeps = (
        "import os, time; open('new', 'w').write(str(os.getpid())); os.rename('new', 'pid'); time.sleep(600)"
    )
    params = {"arguments": {"target": {"command": [sys.executable, "-S", "-c", sleeps]}, "options": {}}}
    starting = json.dumps({"id": "2", "method": "servers/start", "params": params})
    ask(None, line=f'{starting}\n{{"id": "3", "method": "initialize"}}')
    wait_until(Path("pid").exists)
    program = psutil.Process(int(Path("pid").read_text()))

    assert ask(None, line='{"method": "close"}')["data"]["kind"] == "Cancelled"
    assert not program.is_running()


def test_a_servers_text_cannot_steer_a_terminal_or_githubs_log(ask, folder):
    surroundings = {"cwd": str(folder), "env": {"GITHUB_ACTIONS": "true"}, "is_debugged": False}
    raw = {"content": [{"type": "text", "text": "\x1b[2J\n::error::forged"}]}
    result = ask("expectations/adopt", raw=raw, surroundings=surroundings)["handle"]

    for has_diff in (False, True):
        match = {"matcher": "to_have_text", "alternatives": [[["other"], {}]], "has_diff": has_diff}
        outcome = ask("expectations/match", result=result, **match)
        for shown in (outcome["failure"]["message"], *(outcome["compared"] or ())):
            assert "\x1b" not in shown
            assert not any(line.strip().startswith("::") for line in shown.splitlines())
