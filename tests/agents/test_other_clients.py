"""`--agents manual` and `mcprig record`, with our own client as the host."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import mcprig as library
from tests.engine.evals.support import expects, judging, verdict, write
from tests.support import MCPRIG, command, mcprig, named, processes_in, stdio

PASTE = "Paste its answer, and end it with a line of one dot.\n"
PNG = b"\x89PNG\r\n\x1a\nmade up"


def by_hand(act, typed):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*MCPRIG, "run", "--agents", "manual", "--json"], text=True, **pipes) as process:
        told = "".join(iter(process.stderr.readline, PASTE))
        act(re.search(r"http://127.0.0.1:\d+/\S{20,}/mcp", told)[0])
        report = json.loads(process.communicate(typed)[0])
    assert "Any tea?" in told
    return report["results"][0]


@pytest.mark.parametrize("as_a_command", [False, True])
def test_a_trial_by_hand_is_graded_like_any_other(scripted, as_a_command):
    model = scripted(judging(verdict(1, "three kinds")))
    write(model, {"Any tea?": expects(calls=["search"], mentions="three", rubric="Answers.")})
    Path("screen shot.png").write_bytes(PNG)

    def act(url):
        with (
            library.connect([*MCPRIG, "record", "--no-spec", url] if as_a_command else url, inherit_env=True)
            if as_a_command
            else library.connect(url) as client
        ):
            assert client.call("search", query="tea").data == {"count": 3}

    result = by_hand(act, "There are\nthree kinds.\n.\nmissing.png\n'screen shot.png'\n")

    assert result["verdict"] == "passed"
    assert result["agent"] == "manual"
    assert result["usage"] is None
    assert "data:image/png;base64,iVBORw0KGgp" in json.dumps(model.requests[0])


def test_a_client_that_never_came_passes_nothing(scripted):
    write(scripted(), {"Any tea?": expects(never=["place_order"])})

    assert by_hand(lambda url: None, "I did nothing.\n.\n")["verdict"] == "error"


@pytest.mark.parametrize(("over", "eras"), [("stdio", "legacy"), ("stdio", "modern"), ("http", "both")])
def test_what_a_host_did_becomes_tests_that_pass(folder, over, eras):
    with named(over, eras, "interactive") as server:
        for _ in range(2):
            with library.connect([*MCPRIG, "record", *server], inherit_env=True, roots=["/tmp"]) as host:
                assert host.call("add", a=1, b=2).data == {"sum": 3}
                assert host.call("add", a="one", b=2).is_error
                assert host.read("note://1").text == "Buy milk."
                assert "file:///tmp" in host.call("ask", method="roots/list").text
                assert host.call("wipe").text == "wiped"
        finished = mcprig("run", "--json")

    assert list(finished.by_name().values()) == ["passed"] * 3 + ["skipped"] * 2, finished.out
    assert processes_in(folder) == []


def test_a_failure_of_the_server_is_not_recorded_as_what_to_expect():
    server = stdio("legacy", "shop", "search_has_no_database")
    with library.connect([*MCPRIG, "record", *server]) as host:
        host.call("search", query="tea")
        host.call("search", query=" ")
    assert list(mcprig("run", "--json").by_name().values()) == ["skipped", "passed"]


def test_a_recorded_test_catches_a_regression():
    with named("stdio", "legacy") as server, library.connect([*MCPRIG, "record", *server]) as host:
        host.call("add", a=5, b=2)
        host.call("wipe")
        host.read("note://1")
    assert list(mcprig("run", "--json").by_name().values()) == ["passed", "skipped", "skipped"]
    with named("stdio", "legacy", "subtracts") as changed:
        assert mcprig("run", *changed).code == 1


@pytest.mark.parametrize("protocol", ["legacy", "modern"])
def test_a_sound_server_gets_no_complaint_on_stderr(protocol):
    with (
        named("stdio", "both") as server,
        library.connect([*MCPRIG, "record", *server], protocol=protocol) as host,
    ):
        host.call("add", a=1, b=2)
        host.call("add", a=2, b=2)
        assert "mcprig:" not in host.stderr


def test_a_modern_client_keeps_its_era_from_one_trial_to_the_next(scripted):
    wanted = expects(calls=["search"])
    write(scripted(), {"One?": wanted, "Two?": wanted}, server={"command": command("both", "shop")})
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*MCPRIG, "run", "--agents", "manual", "--json"], text=True, **pipes) as process:
        told = "".join(iter(process.stderr.readline, PASTE))
        with library.connect(re.search(r"http://\S+/mcp", told)[0], protocol="modern") as client:
            client.call("search", query="tea")
            print("Yes.\n.\n", file=process.stdin, flush=True)
            "".join(iter(process.stderr.readline, PASTE))
            assert client.call("search", query="tea").data == {"count": 3}
        report = json.loads(process.communicate("Yes.\n.\n")[0])

    assert [(each["verdict"], each["protocol"]) for each in report["results"]] == [
        ("passed", "2026-07-28")
    ] * 2


@pytest.mark.slow
def test_a_client_that_gives_up_on_its_probe_still_gets_a_slow_servers_own_answers():
    Path("sdk.py").write_text("from mcp.server.mcpserver import MCPServer\nMCPServer('slow').run()")
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    opening = {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "a", "version": "1"},
    }
    requests = [
        ("server/discover", {"_meta": meta}),
        ("initialize", opening),
        ("tools/list", {"_meta": meta}),
    ]
    lines = [
        json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        for id, (method, params) in enumerate(requests)
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    argv = [*MCPRIG, "record", "--no-spec", "--", sys.executable, "sdk.py"]
    with subprocess.Popen(argv, text=True, **pipes) as process:
        print(*lines[:2], sep="\n", file=process.stdin, flush=True)
        answers = {each["id"]: each for each in (json.loads(process.stdout.readline()) for _ in range(2))}
        print(lines[2], file=process.stdin, flush=True)
        listed = json.loads(process.stdout.readline())
        _, stderr = process.communicate()

    assert "2026-07-28" in answers[0]["result"]["supportedVersions"]
    assert answers[1]["error"]["code"] == -32022
    assert listed["result"]["tools"] == []
    assert "mcprig:" not in stderr


@pytest.mark.slow
def test_a_server_that_never_answers_the_probe_is_still_opened():
    with library.connect([*MCPRIG, "record", *stdio("legacy", "shop", "ignores_unknown_methods")]) as host:
        assert host.call("search", query="tea").data == {"count": 3}


def test_a_trial_by_hand_passes_only_on_what_the_client_was_given_and_what_was_measured(scripted):
    wanted = expects(calls=["search"])
    hiding = wanted | {"tools": {"hide": ["get_order"]}}
    tests = {
        "timed": expects(calls=["search"], max_seconds=60),
        "stale": hiding,
        "refreshed": hiding | {"agent": {"system": "Answer in French."}},
        "unchanged": hiding,
    }
    write(scripted(), tests, server={"command": command("both", "shop")})
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*MCPRIG, "run", "--agents", "manual", "--json"], text=True, **pipes) as process:
        told = {"timed": "".join(iter(process.stderr.readline, PASTE))}
        with library.connect(re.search(r"http://\S+/mcp", told["timed"])[0], protocol="modern") as client:
            for name in tests:
                if name not in told:
                    told[name] = "".join(iter(process.stderr.readline, PASTE))
                if name in ("timed", "refreshed"):
                    client.request("tools/list")
                client.call("search", query="tea")
                print("Yes.\n.\n", file=process.stdin, flush=True)
        report = json.loads(process.communicate()[0])

    assert [each["verdict"] for each in report["results"]] == ["inconclusive", "error", "passed", "passed"]
    assert [name for name in tests if "Reconnect" in told[name]] == ["stale", "refreshed"]
    assert [name for name in tests if "French" in told[name]] == ["refreshed"]
