"""Leaks, loads and tokens, on servers that are built as each SDK's manual shows."""

import json
from pathlib import Path

import pytest

from tests.published.install import npm, offline, pypi
from tests.support import MCPRIG, mcprig, need

pytestmark = pytest.mark.slow
SOURCES = Path(__file__).parent / "sdk_servers"
TYPESCRIPT = ("sdk@1.32.3", "server@2.6.0", "node@2.1.2", "express@2.0.2")
SDKS = ["typescript sdk-1", "typescript sdk-2", "python sdk-1", "python sdk-2", "python fastmcp"]
TOKENS = {"TOKEN": "right-token-1", "OTHER": "right-token-2"}


def run(sdk, mode, option, *words):
    language, release = sdk.split()
    if language == "typescript":
        modules = npm(*(f"@modelcontextprotocol/{each}" for each in TYPESCRIPT), "zod@4.6.7").parent
        program, env = [need("node"), SOURCES / "server.cjs"], {"NODE_PATH": str(modules)}
    else:
        packages = ("mcp==1.30.0",) if release == "sdk-1" else ("fastmcp==4.2.10", "mcp==2.4.1")
        program, env = [pypi(*packages) / "python", SOURCES / "server.py"], {}
    port, url = ("0", {}) if mode == "stdio" else ("${port}", {"url": "http://127.0.0.1:${port}/mcp"})
    server = {"command": [*map(str, program), release, mode, port, option], "env": env, **url}
    Path("server.rig.yaml").write_text(json.dumps({"server": server}))
    return mcprig(*words, "--json", "--spec", "server.rig.yaml", program=[*offline(), *MCPRIG], env=TOKENS)


@pytest.mark.parametrize("mode", ["stdio", "stateful", "stateless"])
@pytest.mark.parametrize("sdk", SDKS)
def test_a_healthy_server_has_no_leak(sdk, mode):
    assert run(sdk, mode, "none", "fuzz", "--examples", 50).findings("resources-bounded") == []


@pytest.mark.parametrize("mode", ["stdio", "stateful", "stateless"])
@pytest.mark.parametrize("sdk", SDKS)
def test_a_healthy_server_holds_a_load(sdk, mode):
    sessions = ("--sessions", 2) if mode == "stdio" else ("--sessions", 20, "--churn", 25)
    loaded = run(sdk, mode, "none", "load", "--calls", 1000, *sessions)

    assert (loaded.code, loaded.json["load"]["calls"], loaded.json["load"]["errors"]) == (0, 1000, 0)
    assert [each for each in loaded.findings() if each["level"] != "info"] == []


@pytest.mark.parametrize(("trouble", "rule"), [("exits", "server-stays-up"), ("hangs", "request-answered")])
@pytest.mark.parametrize("sdk", ["typescript sdk-1", "python sdk-1", "python fastmcp"])
def test_trouble_in_an_open_event_stream_stops_a_load_with_one_finding(sdk, trouble, rule):
    loaded = run(sdk, "stateful", trouble, "load", "--calls", 400, "--timeout", 2, "--max-errors", 1)

    assert (loaded.code, bool(loaded.json["load"]["stopped"])) == (1, True)
    assert [each["rule"] for each in loaded.findings() if each["level"] != "info"] == [rule]


@pytest.mark.parametrize(
    ("sdk", "mode", "leak", "says"),
    [
        ("typescript sdk-1", "stdio", "call:heap:200", "KB for each call"),
        ("typescript sdk-1", "stateful", "session:memory:2048", "MB for each session"),
        ("typescript sdk-2", "stateful", "session:child", "1 child process for each session"),
        ("python sdk-2", "stdio", "call:memory:100", "KB for each call"),
        ("python fastmcp", "stateless", "call:descriptor", "1 descriptor for each call"),
    ],
)
def test_a_leak_is_found(sdk, mode, leak, says):
    (finding,) = run(sdk, mode, leak, "fuzz", "--examples", 50).findings("resources-bounded")
    assert says in finding["message"]


@pytest.mark.parametrize("mode", ["stateful", "stateless"])
@pytest.mark.parametrize("sdk", SDKS)
def test_an_sdks_own_middleware_passes(sdk, mode):
    flags = ("--probe", "authorization", "--bearer-env", "TOKEN", "--other-bearer-env", "OTHER")
    checked = run(sdk, mode, "token", "check", *flags)
    found = [each for each in checked.findings() if each["level"] != "info"]

    assert checked.by_name()["made-up token"] == "passed"
    assert checked.by_name()["session without its token"] == ("passed" if mode == "stateful" else "skipped")
    # The TypeScript SDKs leave it to a server's author to tie a session to its user, and this one has not.
    shares_sessions = sdk.startswith("typescript") and mode == "stateful"
    assert ["the token of OTHER" in each["message"] for each in found] == [True] * shares_sessions, found
