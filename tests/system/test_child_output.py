"""What a server, a service or a command prints is read alike on every system."""

import json
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, free_port, mcprig, python, stdio, write_spec
from tests.systems import windows_only


def test_a_service_and_a_command_may_print_any_character_and_line_end():
    serves = r"import os, time; print('\u2713', flush=True); os.write(1, b'up\r\n'); time.sleep(600)"
    service = {"command": json.loads(python(serves)), "ready": {"log": "up$"}, "timeout": 20}
    prints = {"exec": json.loads(python("print('Łódź')")), "expect": {"text": "Łódź"}}
    test = {"name": "prints", "steps": [prints, {"list": "tools"}]}
    write_spec(f"- {json.dumps(test)}", head=f"services: [{json.dumps(service)}]\n")

    assert mcprig("run", "--json").by_name() == {"prints": "passed"}


def test_a_server_for_a_url_may_print_any_character():
    port, script = free_port(), ROOT / "tests/servers/over_a_port.py"
    Path("server.py").write_text(f"import runpy; print('\\u2713'); runpy.run_path({str(script)!a})")
    server = {"url": f"http://127.0.0.1:{port}/mcp", "command": [sys.executable, "server.py", str(port)]}
    write_spec("- {name: lists, list: tools}", server=None, head=f"server: {json.dumps(server)}\n")

    assert mcprig("run", "--json").by_name() == {"lists": "passed"}


@windows_only("a code page")
def test_a_server_that_dies_of_the_code_page_is_told_so():
    dies = r"print('\u2713')"
    (finding,) = mcprig("check", "--json", "--", sys.executable, "-c", dies).findings("server-starts")

    assert "code page" in finding["fix"]


@pytest.mark.parametrize(
    ("shell", "given", "example"),
    [("cmd", "'{a:1}'", r'"{\"a\": \"b\"}"'), ("powershell", "{a:1}", """'"{""a"": ""b""}"'""")],
)
def test_json_that_lost_its_quotes_to_the_shell_is_shown_how_to_keep_them(shell, given, example):
    ran = mcprig("call", "add", "--args", given, *stdio(), env={"MCPRIG_SHELL": shell})

    assert (ran.code, ran.err.rstrip().rpartition("like this: ")[2]) == (2, example)
