"""`--sandbox`, with an overlay for the working folder and with a copy."""

import json
import os
import socket
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from mcprig import ServerFault, connect
from tests.published.install import offline
from tests.servers.variants import FAULTS, load
from tests.support import command, mcprig, processes_in, stdio, write_spec

load()
WRITERS = [name for name, fault in FAULTS.items() if fault.by == "sandbox"]


@pytest.fixture(autouse=True)
def project():
    offline()
    Path("data.txt").write_text("real")
    with closing(sqlite3.connect("data.db")) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE notes (a)")
    yield
    assert Path("data.txt").read_text() == "real"


@pytest.fixture(params=["overlay", "copy"])
def each_way(request, monkeypatch):
    if request.param == "copy":
        monkeypatch.setattr("mcprig.sandbox.server_sandbox.can_overlay", lambda folder: False)


@pytest.mark.parametrize("name", WRITERS)
def test_a_read_only_tool_that_writes_is_found(name, each_way):
    fault = FAULTS[name]
    with (
        connect(command("both", name), sandbox=True, strict=True) as server,
        pytest.raises(ServerFault) as raised,
    ):
        server.call("peek")

    (finding,) = raised.value.findings
    assert finding.rule == fault.rule
    assert finding.level == fault.level
    assert finding.subject == fault.subject
    assert fault.says in finding.message


def test_logs_caches_and_honest_writers_are_no_finding(each_way):
    with connect(command("both", "only_keeps_logs_and_caches"), sandbox=True, strict=True) as server:
        assert "real" in server.call("peek")
        assert server.call("save")
        assert "saved" in server.call("peek")


def test_nothing_outside_can_be_reached_or_changed(each_way, tmp_path_factory, monkeypatch):
    (private := tmp_path_factory.mktemp("home")).joinpath("secret").write_text("mine")
    monkeypatch.setenv("HOME", str(private))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path_factory.mktemp("scratch")))
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        connect(command("both", "has_the_run_of_the_machine"), sandbox=True) as server,
    ):
        assert server.call("connect", port=listener.getsockname()[1]).is_error
        assert server.call("read", path="~/secret").is_error
        assert server.call("write", path=str(private / "secret")).is_error
        for path in ("~/new", "/tmp/mcprig-sandbox-test", "new", "data.txt"):
            assert server.call("write", path=path)
            assert server.call("read", path=path).text == "changed"

    assert not any(map(os.path.exists, (private / "new", "/tmp/mcprig-sandbox-test", "new")))
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("verb", ["check", "fuzz", "run"])
def test_each_command_takes_the_flag(verb, folder):
    write_spec("- {name: peeks, call: peek}", ("both", "writes_though_read_only"))
    server = [] if verb == "run" else stdio("both", "writes_though_read_only")
    run = mcprig(verb, "--json", "--sandbox", *server)

    assert run.code == 1
    assert [finding["rule"] for finding in run.findings()] == ["read-only-hint-true"]
    assert "--sandbox" in run.findings()[0]["reproduce"]
    assert processes_in(folder) == []


def test_the_flag_is_refused_where_it_cannot_be_kept():
    for words, env, says in (
        (stdio(), {"PATH": "/nowhere"}, "needs bubblewrap"),
        (["http://127.0.0.1:1/mcp"], {}, "cannot confine"),
        (["--object", "a:b"], {}, "cannot confine"),
    ):
        run = mcprig("check", "--sandbox", *words, env=env)
        assert run.code == 2, run.err
        assert says in run.err, run.err
    Path("a.rig.yaml").write_text(
        json.dumps({"server": "http://127.0.0.1:1/", "tests": [{"name": "t", "call": sys.platform}]})
    )
    assert mcprig("run", "--sandbox").code == 2


def test_a_socket_in_a_folder_that_the_command_names_is_out_of_reach():
    with tempfile.TemporaryDirectory() as named, socket.socket(socket.AF_UNIX) as service:
        service.bind(path := f"{named}/service")
        service.listen()
        for is_confined in (False, True):
            words = command("both", "has_the_run_of_the_machine")
            with connect(words, env={"DATA": named}, sandbox=is_confined) as server:
                assert server.call("knock", path=path).is_error == is_confined
