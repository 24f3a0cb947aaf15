"""A tool that is broken is neither written down as working nor skipped into a pass."""

import sys
from contextlib import suppress
from pathlib import Path

import pytest

import mcprig as library
from mcprig.rules.runtime_errors import plain_bug
from tests.support import MCPRIG, mcprig

SERVER = """
import os
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("broken")
tool = server.tool(annotations=ToolAnnotations(read_only_hint=True))

@tool
def ratio() -> float:
    return 1 / 0

@tool
def city(name: str) -> str:
    return os.environ["ATLAS_HOME"]

@tool
def forecast() -> str:
    return "Error: the API key is not set"

@tool
def find(name: str) -> str:
    return "Error: nothing has that name"

@tool
def status() -> str:
    return "No errors."

server.run()
"""


@pytest.fixture
def server():
    Path("broken.py").write_text(SERVER)
    return ["--", sys.executable, "broken.py"]


@pytest.mark.slow
def test_a_deep_try_fails_a_plain_bug_and_skips_other_failures_with_their_cause(server):
    mcprig("generate", "--depth", "deep", *server)
    finished = mcprig("run", "--json")
    results = {each["name"].split()[0]: each for each in finished.json["results"] if "works" in each["name"]}

    assert {name: each["verdict"] for name, each in results.items()} == {
        "ratio": "failed",
        "city": "skipped",
        "forecast": "skipped",
        "find": "skipped",
        "status": "passed",
    }
    assert "--env ATLAS_HOME" in results["city"]["reason"]
    assert "give a real value for name" in results["find"]["reason"]


@pytest.mark.slow
def test_record_does_not_expect_a_servers_failure_that_has_no_is_error(server):
    with library.connect([*MCPRIG, "record", *server]) as host:
        host.list_tools()
        host.call("forecast")
        host.call("find", name="Atlantis")

    assert list(mcprig("run", "--json").by_name().values()) == ["skipped", "passed"]


@pytest.mark.slow
def test_record_does_not_expect_an_internal_error(server):
    broken = '@server.resource("atlas://index")\n@server.prompt()\ndef index() -> str:\n    return pages\n\n'
    Path("broken.py").write_text(SERVER.replace("@tool\n", f"{broken}@tool\n", 1))
    with library.connect([*MCPRIG, "record", *server]) as host:
        for method, params in (
            ("resources/read", {"uri": "atlas://index"}),
            ("prompts/get", {"name": "index"}),
            ("resources/read", {"uri": "atlas://unknown"}),
        ):
            with suppress(AssertionError):
                host.request(method, params)

    assert list(mcprig("run", "--json").by_name().values()) == ["skipped", "skipped", "passed"]


@pytest.mark.parametrize(
    ("text", "logged", "is_a_bug"),
    [
        ("Cannot read properties of undefined (reading 'a')", "", True),
        ("Error executing tool a", "TypeError: no len()", True),
        ("Error executing tool a", "KeyError: 'API_KEY'", False),
        ("Error executing tool a", "ConnectionError: refused", False),
        ("Log in first.", "", False),
        ("Do not know how to serialize a BigInt", "", True),
        ("Converting circular structure to JSON", "", True),
        ("Cannot access 'rows' before initialization", "", True),
        ("Assignment to constant variable.", "", True),
        ("Client is not a constructor", "", True),
        ("Body is unusable: Body has already been read", "", True),
        ('The "path" argument must be of type string. Received undefined', "", True),
        ('The "limit" argument must be between 1 and 5', "", False),
    ],
)
def test_what_is_a_plain_bug(text, logged, is_a_bug):
    stderr = f"Traceback (most recent call last):\n{logged}\n" if logged else ""
    assert bool(plain_bug(text, stderr)) == is_a_bug


@pytest.mark.slow
@pytest.mark.parametrize("command", [("check",), ("fuzz", "--examples", 5)])
def test_a_variable_or_a_module_that_a_tool_lacks_is_named(server, command):
    Path("broken.py").write_text(SERVER.replace("return 1 / 0", "import atlas_maps"))
    run = mcprig(*command, "--json", *server)
    (finding,) = (each for each in run.findings() if each["subject"] == "city" and each["level"] != "info")

    assert (finding["level"], finding["blame"]) == ("warning", "environment")
    assert "--env ATLAS_HOME" in finding["fix"]
    assert "No module named 'atlas_maps'" in run.out


@pytest.mark.slow
def test_a_result_that_the_sdk_refused_is_not_skipped_or_expected(server):
    refusal = "MCP error -32602: Invalid tools/call result"
    result = f"CallToolResult(is_error=True, content=[TextContent(type='text', text={refusal!r})])"
    source = SERVER.replace("import ToolAnnotations", "import CallToolResult, TextContent, ToolAnnotations")
    Path("broken.py").write_text(source.replace('"Error: nothing has that name"', result))
    mcprig("generate", "--depth", "deep", "--include", "find", *server)
    assert mcprig("run", "--json").by_name()["find works"] == "failed"

    with library.connect([*MCPRIG, "record", *server]) as host, suppress(AssertionError):
        host.list_tools()
        host.call("find", name="Atlantis")
    assert "nothing to expect" in Path("recorded.rig.yaml").read_text()


@pytest.mark.slow
def test_record_expects_neither_a_passing_failure_nor_that_a_cursor_lasts(server):
    more = (
        '@tool\ndef busy() -> str:\n    return "Error: rate limit exceeded"\n\n'
        '@tool\ndef page(cursor: str) -> str:\n    return "More."\n\n'
    )
    Path("broken.py").write_text(SERVER.replace("@tool\n", f"{more}@tool\n", 1))
    with library.connect([*MCPRIG, "record", *server]) as host:
        host.list_tools()
        host.call("busy")
        host.call("page", cursor="b2Zmc2V0")
        host.call("page", cursor="2")

    assert list(mcprig("run", "--json").by_name().values()) == ["skipped", "skipped", "passed"]


def with_tools(source):
    Path("broken.py").write_text(SERVER.replace("@tool\n", f"{source}\n@tool\n", 1))


def verdicts_of_a_deep_try(server):
    mcprig("generate", "--depth", "deep", "--include", "get_*", *server)
    verdicts = mcprig("run", "--json").by_name()
    return {name.split()[0]: verdict for name, verdict in verdicts.items() if name.endswith("works")}


RETURN_TYPES = """
from pydantic import BaseModel

class User(BaseModel):
    id: int

@tool
def get_user(name: str) -> User:
    return {"name": name}

@tool
def get_title(name: str) -> str:
    return None

@tool
def get_parsed(id: str) -> User:
    return User(id=id)
"""


@pytest.mark.slow
def test_a_result_that_does_not_fit_its_return_type_fails(server):
    with_tools(RETURN_TYPES)
    run = mcprig("check", "--json", "--probe", "tools", "--deny-tool", "ratio", *server)
    (finding,) = (each for each in run.findings("no-internal-error") if each["level"] == "error")

    assert finding["subject"] == "get_user"
    assert verdicts_of_a_deep_try(server) == {
        "get_user": "failed",
        "get_title": "failed",
        "get_parsed": "skipped",
    }


@pytest.mark.slow
def test_a_deep_try_does_not_put_an_undefined_name_down_to_its_guess(server):
    with_tools(
        "@tool\ndef get_page(title: str) -> str:\n    return pages[title]\n\n"
        "@tool\ndef get_value(formula: str) -> str:\n    return str(eval(formula))\n"
    )

    assert verdicts_of_a_deep_try(server) == {"get_page": "failed", "get_value": "skipped"}


@pytest.mark.slow
def test_check_names_a_tool_whose_exception_the_sdk_hid(server):
    with_tools(
        "from mcp.server.mcpserver.exceptions import ToolError\n"
        "@tool\ndef get_page(title: str) -> str:\n    raise RuntimeError('the loop is running')\n\n"
        "@tool\ndef get_note(title: str) -> str:\n    raise ToolError('no such note')\n"
    )
    run = mcprig("check", "--json", "--probe", "tools", "--deny-tool", "ratio", *server)
    (note,) = (each for each in run.json["notes"] if "get_" in each)

    assert note.startswith('no call of get_page succeeded: "RuntimeError: the loop is running"')
    assert "get_page" not in {each["subject"] for each in run.findings("no-internal-error")}
