"""`--spec` gives any command a spec's server, services, upstream, client and tools."""

import sys
from pathlib import Path

from tests.support import command, free_port, mcprig, processes_in, stdio, write_spec
from tests.upstream.support import stub, write

LIST = {"a": {"list": "tools"}}


def test_a_call_gets_the_stubs_and_the_services(folder):
    port = free_port()
    Path("me").write_text('{"name": "a service"}')
    service = {
        "command": [sys.executable, "-m", "http.server", "-b", "127.0.0.1", port],
        "ready": {"port": port},
    }
    write(
        LIST, {"stubs": [stub("/users/1", json={"name": "Ada"})], "pass": ["localhost"]}, services=[service]
    )
    stubbed = mcprig("call", "get_user", "id=1", "--spec", "mcprig.yaml", "--trace")
    served = mcprig("call", "send", f"path=http://127.0.0.1:{port}/me", "--spec", "mcprig.yaml")

    assert (stubbed.code, "Ada" in stubbed.out) == (0, True)
    assert 'api {"request":"GET https://api.example.com/users/1","got":"a 200 from a stub"' in stubbed.err
    assert (served.code, "a service" in served.out) == (0, True)
    assert processes_in(folder) == []


def test_check_gets_the_tools_and_a_command_replaces_only_the_server():
    write(LIST, tools={"mode": "run", "deny": ["add"]})
    checked = mcprig("check", "--json", "--probe", "tools", "--spec", "mcprig.yaml", *stdio("legacy"))

    assert checked.json["coverage"]["tools"] == {"listed": 2, "used": 1, "only_errors": 0, "unused": ["add"]}


def test_the_client_answers():
    write_spec("- {name: a, list: tools}", head="client: {sampling: from the spec}\n")

    assert (
        "from the spec" in mcprig("call", "ask", "method=sampling/createMessage", "--spec", "mcprig.yaml").out
    )


def test_one_of_several_servers_must_be_named():
    servers = {"a": {"command": command("legacy")}, "b": {"command": command("modern")}}
    write_spec("- {name: a, list: tools, server: a}", server=None, head=f"servers: {servers}\n")

    assert "Name one with --server: a, b" in mcprig("inspect", "--spec", "mcprig.yaml").err
    assert "no server 'c'" in mcprig("inspect", "--spec", "mcprig.yaml", "--server", "c").err
    assert "2026-07-28" in mcprig("inspect", "--spec", "mcprig.yaml", "--server", "b").out
