"""Pinned releases of real servers, on each official SDK and on FastMCP."""

import pytest

from tests.published.install import npm, offline, pypi
from tests.support import MCPRIG, mcprig

TS_1 = "@modelcontextprotocol/sdk@1.32.3"
EVERYTHING = ("@modelcontextprotocol/server-everything@2026.8.31", TS_1, "zod@4.6.7")
BOTH_ERAS, LEGACY = ["2026-07-28", "2025-11-25"], ["2025-11-25"]
HEALTHY = {
    "typescript-1": (npm, EVERYTHING, ["mcp-server-everything"], LEGACY),
    "typescript-2": (
        npm,
        ("@upstash/context7-mcp@4.7.1", "@modelcontextprotocol/server@2.4.0", "zod@4.6.7"),
        ["context7-mcp"],
        BOTH_ERAS,
    ),
    "python-2": (
        pypi,
        ("mcp-server-time==2026.10.19", "mcp==2.4.1"),
        ["mcp-server-time", "--local-timezone", "UTC"],
        BOTH_ERAS,
    ),
    "fastmcp-4": (
        pypi,
        ("mcp-server-motherduck==1.1.0", "fastmcp==4.2.10", "mcp==2.4.1"),
        ["mcp-server-motherduck", "--db-path", ":memory:", "--read-write"],
        BOTH_ERAS,
    ),
}


def check(*words, program=MCPRIG):
    return mcprig("check", "--json", "--deny-tool", "*long-running*", *words, program=[*offline(), *program])


@pytest.mark.parametrize("sdk", HEALTHY)
def test_a_healthy_server_passes(sdk, folder):
    install, packages, (program, *args), revisions = HEALTHY[sdk]
    run = check("--env", f"HOME={folder}", "--", install(*packages) / program, *args)

    assert run.code == 0, run.findings()
    assert [server["protocol"] for server in run.json["servers"]] == revisions
    assert run.json["coverage"]["tools"]["used"] >= 2


def test_a_zod_mismatch_that_empties_13_schemas_is_one_finding():
    commands = npm("@modelcontextprotocol/server-filesystem@2025.8.21", "zod@4.1.12", TS_1)
    run = check("--", commands / "mcp-server-filesystem", ".")

    (error,) = (finding for finding in run.findings() if finding["level"] == "error")
    assert run.code == 1
    assert error["rule"] == "input-schema-valid"
    assert error["subject"] == "read_file"
    assert len(error["also"]) == 12


def test_an_old_python_sdk_that_dies_of_a_newer_method_fails():
    commands = pypi("mcp-server-time==0.6.2", "mcp==1.9.1", "pydantic==2.11.7")
    run = check("--probe", "ping", "--", commands / "mcp-server-time", "--local-timezone", "UTC")

    (error,) = run.findings()
    assert run.code == 1
    assert error["rule"] == "survives-bad-input"
    assert "exited with status 1 after server/discover" in error["message"]
    assert run.verdicts()["use-legacy/ping"] == "passed"


@pytest.mark.parametrize(
    ("mode", "path", "transport", "errors"),
    [("sse", "sse", "sse", []), ("streamableHttp", "mcp", "http", ["http-session"])],
)
def test_the_typescript_sdk_over_http(mode, path, transport, errors):
    """This server listens on every interface, so it runs beside mcprig in a network of their own."""
    server = npm(*EVERYTHING) / "mcp-server-everything"
    script = (
        f'PORT=3001 "{server}" {mode} >&2 & until (: </dev/tcp/127.0.0.1/3001) 2>&-; do sleep 0.1; done; "$@"'
    )
    run = check(f"http://127.0.0.1:3001/{path}", program=["bash", "-c", script, "-", *MCPRIG])

    assert [finding["rule"] for finding in run.findings() if finding["level"] == "error"] == errors
    assert run.json["servers"][0]["transport"] == transport
    assert run.json["coverage"]["tools"]["used"] == 8
