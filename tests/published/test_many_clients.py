"""Servers on the real SDKs, built well and built in the ways that have mixed up clients."""

import shlex
import shutil
from pathlib import Path

import pytest

from tests.published.install import npm, offline, pypi
from tests.support import MCPRIG, mcprig, need

pytestmark = pytest.mark.slow
SERVERS = Path(__file__).with_name("servers")
TYPESCRIPT = {
    "typescript-1.15": ("typescript_1.mjs", "@modelcontextprotocol/sdk@1.15.0", "zod@3.25.76"),
    "typescript-1": ("typescript_1.mjs", "@modelcontextprotocol/sdk@1.32.3", "zod@4.6.7"),
    "typescript-2": (
        "typescript_2.mjs",
        *("@modelcontextprotocol/server@2.6.0", "@modelcontextprotocol/node@2.1.2", "zod@4.6.7"),
    ),
}
PYTHON = {
    "python-1.11": ("mcp-1", "mcp==1.11.0", "pydantic==2.11.7"),
    "python-1": ("mcp-1", "mcp==1.30.0"),
    "python-2": ("mcp-2", "mcp==2.4.1"),
    "fastmcp": ("fastmcp", "fastmcp==4.2.10", "mcp==2.4.1"),
}
HEALTHY = {
    "typescript-1": ("stdio", "stateful", "stateless", "resumable", "sse"),
    "typescript-2": ("stdio", "stateful", "stateless"),
    "python-1": ("stdio", "stateful", "stateless", "json", "sse"),
    "python-2": ("stdio", "stateful", "stateless", "json"),
    "fastmcp": ("stdio", "stateful", "stateless", "resumable"),
}
OF_MANY_CLIENTS = {"sessions-isolated", "calls-isolated", "calls-overlap", "stdin-kept", "http-resume"}


def command(sdk, shape):
    if sdk in PYTHON:
        library, *packages = PYTHON[sdk]
        return [pypi(*packages) / "python", SERVERS / "python_sdks.py", library, shape]
    file, *packages = TYPESCRIPT[sdk]
    folder = Path(sdk)
    if not folder.exists():  # Node looks for packages beside the file
        folder.mkdir()
        (folder / "node_modules").symlink_to(npm(*packages).parent)
        shutil.copy(SERVERS / file, folder)
    return [need("node"), folder / file, shape]


def check(sdk, shape, *flags):
    server = list(map(str, command(sdk, shape)))
    if shape in ("stdio", "blocking"):
        return mcprig("check", "--json", *flags, "--", *server, program=[*offline(), *MCPRIG])
    wait = "until (: </dev/tcp/127.0.0.1/3001) 2>&-; do sleep 0.1; done"
    program = [*offline(), "bash", "-c", f'{shlex.join(server)} 3001 >&2 & {wait}; "$@"', "-", *MCPRIG]
    url = f"http://127.0.0.1:3001/{'sse' if shape == 'sse' else 'mcp'}"
    return mcprig("check", "--json", *flags, url, program=program)


def errors(run):
    return [(each["rule"], each["message"]) for each in run.findings() if each["level"] == "error"]


@pytest.mark.parametrize(("sdk", "shape"), [(sdk, shape) for sdk in HEALTHY for shape in HEALTHY[sdk]])
def test_a_healthy_server_passes_with_its_calls_overlapped_and_cancelled(sdk, shape):
    run = check(sdk, shape)

    assert errors(run) == []
    assert run.code == 0
    assert not OF_MANY_CLIENTS & {finding["rule"] for finding in run.findings()}
    expected = {"overlapping-calls", "cancel"} | (set() if shape == "stdio" else {"two-clients", "hang-up"})
    passed = {result["name"] for result in run.json["results"] if result["verdict"] == "passed"}
    assert passed >= expected | ({"resume"} if shape == "resumable" else set())


@pytest.mark.parametrize(
    ("shape", "says"),
    [
        ("one-transport", "another client's"),
        ("one-transport-with-a-session", "Server already initialized"),
        ("one-server", "another client's"),
        ("one-server-with-sessions", "once a second client had connected"),
    ],
)
def test_what_the_typescript_sdk_1_15_lets_clients_share_is_one_finding(shape, says):
    ((rule, message),) = errors(check("typescript-1.15", shape, "--timeout", 5))

    assert rule == "sessions-isolated"
    assert says in message


@pytest.mark.parametrize("shape", ["stdio", "stateful"])
def test_the_python_sdk_1_11_does_not_live_through_a_cancellation(shape):
    ((rule, message),) = errors(check("python-1.11", shape, "--timeout", 5, "--protocol", "2025-06-18"))

    assert rule == "server-stays-up"
    assert "after a running call was cancelled" in message


def test_a_tool_that_blocks_the_loop_of_the_python_sdk_is_a_warning():
    run = check("python-1", "blocking", "--probe", "slow-call")

    assert [(each["level"], each["subject"]) for each in run.findings("calls-overlap")] == [
        ("warning", "find")
    ]


@pytest.mark.parametrize("sdk", ["python-1", "python-2"])
def test_the_python_sdk_replays_another_sessions_events_from_a_plain_event_store(sdk):
    """It names a stream by the request's id alone. FastMCP puts the session before that."""
    ((rule, message),) = errors(check(sdk, "resumable", "--probe", "resume"))

    assert rule == "sessions-isolated"
    assert "when it resumed a stream" in message
