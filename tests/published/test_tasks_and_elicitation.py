"""Tasks and elicitation, on servers that are built as each SDK's manual shows."""

import json
from pathlib import Path

import pytest

from tests.published.install import npm, offline, pypi
from tests.published.test_sdk_servers import SOURCES, TYPESCRIPT
from tests.support import MCPRIG, mcprig, need

pytestmark = pytest.mark.slow
PYTHON = {
    "sdk-1": ("mcp==1.30.0",),
    "sdk-2": ("fastmcp[tasks]==4.2.10", "mcp==2.4.1"),
    "fastmcp": ("fastmcp[tasks]==4.2.10", "mcp==2.4.1"),
}
WITH_TASKS = ["typescript sdk-1", "typescript sdk-2", "python sdk-1", "python fastmcp"]
# What is true of each, above info.
FAULTS = {
    # Its server ends when the work of a cancelled task does.
    ("python sdk-1", "stdio"): {"server-stays-up"},
    # It leaves the client's capabilities to the author, and takes a tasks/get with no Mcp-Name.
    ("python fastmcp", "stdio"): {"client-capabilities-respected"},
    ("python fastmcp", "http"): {"client-capabilities-respected", "http-header-mismatch"},
}


def run(sdk, mode, option, *words, **spec):
    language, release = sdk.split()
    if language == "typescript":
        modules = npm(*(f"@modelcontextprotocol/{each}" for each in TYPESCRIPT), "zod@4.6.7").parent
        program, env = [need("node"), SOURCES / "asking.cjs"], {"NODE_PATH": str(modules)}
    else:
        program, env = [pypi(*PYTHON[release]) / "python", SOURCES / "asking.py"], {}
    port, url = ("0", {}) if mode == "stdio" else ("${port}", {"url": "http://127.0.0.1:${port}/mcp"})
    server = {"command": [*map(str, program), release, mode, port, option], "env": env, **url}
    Path("server.rig.yaml").write_text(json.dumps({"server": server} | spec))
    named = () if spec else ("--spec", "server.rig.yaml")
    return mcprig(*words, "--json", *named, program=[*offline(), *MCPRIG])


@pytest.mark.parametrize("mode", ["stdio", "http"])
@pytest.mark.parametrize("sdk", [*WITH_TASKS, "python sdk-2"])
def test_a_check_finds_only_what_is_true(sdk, mode):
    checked = run(sdk, mode, "none", "check", "--ignore", "http-origin")
    found = {each["rule"] for each in checked.findings() if each["level"] != "info"}

    assert found - {"http-origin"} == FAULTS.get((sdk, mode), set())
    assert "passed" in [
        each["verdict"] for each in checked.json["results"] if each["name"] == "decline call confirm"
    ]
    assert ("ended task" in checked.by_name()) == (sdk in WITH_TASKS)


@pytest.mark.parametrize("sdk", [*WITH_TASKS, "python sdk-2"])
def test_reading_the_content_of_a_refusal_is_found(sdk):
    checked = run(sdk, "stdio", "careless", "check", "--probe", "tools", "--probe", "elicitation")

    assert checked.findings("elicitation-refusal-handled")


@pytest.mark.parametrize("sdk", WITH_TASKS)
def test_a_spec_follows_answers_and_cancels_a_task(sdk):
    topic = {"with": {"topic": "tea"}}
    tests = [
        {"name": "result", "call": "report", "expect": {"task": "completed", "text": "all about tea"}},
        {"name": "answer", "call": "interview", "expect": {"task": "completed", "text": "Tea"}},
        {"name": "cancel", "call": "report", "task": "cancel", "expect": {"task": "cancelled"}},
    ]
    client = {"elicitation": {"content": {"title": "Tea"}}}
    ran = run(sdk, "http", "none", "run", client=client, tests=[each | topic for each in tests])

    assert (ran.code, set(ran.by_name().values())) == (0, {"passed"}), ran.findings()
