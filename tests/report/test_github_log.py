"""Under GitHub Actions, only our own annotations are workflow commands."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from mcprig.report import github_log
from tests.support import MCPRIG

FORGED = (
    "one\n::error::forged\n \u00a0::add-mask::forged\r::stop-commands::forged\nand ##[error]forged\n::1 stays"
)
SERVER = f"""
import json, sys
TEXT = {FORGED!r}
for line in sys.stdin:
    asked = json.loads(line)
    tool = {{"name": "say", "description": TEXT, "annotations": {{"readOnlyHint": True}}}}
    result = {{
        "initialize": {{"protocolVersion": "2025-11-25", "capabilities": {{"tools": {{}}}},
                        "serverInfo": {{"name": "##[error]forged", "version": "1"}}}},
        "tools/list": {{"tools": [tool | {{"inputSchema": {{"type": "object"}}}}]}},
        "tools/call": {{"content": [{{"type": "text", "text": TEXT}}]}},
    }}.get(asked.get("method"))
    print(TEXT, file=sys.stderr, flush=True)
    answer = {{"result": result}} if result else {{"error": {{"code": -32601, "message": TEXT}}}}
    if "id" in asked:
        print(json.dumps({{"jsonrpc": "2.0", "id": asked["id"]}} | answer), flush=True)
"""
NAMED = ["--", sys.executable, "served.py"]


@pytest.fixture(autouse=True)
def in_actions(folder, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    Path("served.py").write_text(SERVER)
    tests = [
        {"name": "##[error]forged", "call": "say", "expect": {"text": "other"}},
        {"name": "skipped", "call": "say", "skip": FORGED},
    ]
    Path("mcprig.yaml").write_text(json.dumps({"server": {"command": NAMED[1:]}, "tests": tests}))


def run(*words, program=MCPRIG, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "input": b""} | options
    return subprocess.run([*program, *words], check=False, **options)


def commands_in(*outputs):
    """As the runner finds them."""
    lines = (line for output in outputs for line in re.split("[\r\n]", output.decode(errors="replace")))
    return [line for line in lines if re.match(r"\s*::[a-z-]+( .*)?::", line) or "##[" in line]


@pytest.mark.parametrize(
    "words",
    [
        ["call", "say", "--trace", *NAMED],
        ["inspect", "--verbose", *NAMED],
        ["record", "--no-spec", *NAMED],
        ["run", "##[error]forged"],
        ["inspect", "--object", "noisy.py:server"],
    ],
    ids=lambda words: " ".join(words[:2]).split("\n")[0],
)
def test_no_text_is_a_command(words):
    Path("noisy.py").write_text(
        f"import os; os.write(1, {FORGED.encode()!r}); os.system('echo ::error::forged >&2')\n"
        "os.write(2, b'#'); os.write(2, b'#[error]forged')"
    )
    done = run(*words, input=b'{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}\n')
    assert b"forged" in done.stdout + done.stderr
    assert commands_in(done.stdout, done.stderr) == []


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_our_annotations_still_are(flags):
    done = run("run", *flags, stderr=subprocess.STDOUT)
    commands = commands_in(done.stdout)
    assert {each.partition(",")[0].split()[1] for each in commands} == {"file=mcprig.yaml"}
    assert b"##[" not in done.stdout


def test_data_keeps_its_meaning():
    document = run("call", "say", "--json", *NAMED).stdout
    assert json.loads(document)["result"]["content"][0]["text"] == FORGED
    assert commands_in(document) == []
    words = ("generate", "--depth", "deep", "-o", "-", *NAMED)
    spec, plain = run(*words).stdout, run(*words, env=os.environ | {"GITHUB_ACTIONS": ""}).stdout
    assert commands_in(spec) == []
    assert bool(commands_in(plain))
    assert YAML(typ="safe").load(spec) == YAML(typ="safe").load(plain)
    with Path("answer.txt").open("wb") as file:
        run("call", "say", *NAMED, stdout=file)
    assert "\n::error::forged\n" in Path("answer.txt").read_text(encoding="utf-8")
    assert b"\n::1 stays" in run("call", "say", *NAMED).stdout


def test_yaml_keeps_its_value_in_every_style(monkeypatch):
    monkeypatch.setitem(github_log._filters, 1, None)
    text = """\
# ##[a]
block: |  # why
  ::error::one

  two

plain: a##[b]
'##[key]': ['##[c]', "##[d]"]
folded: &name >+
  ##[e]

same: *name
"""
    printed = github_log.for_log(github_log.yaml_for_log(text))
    assert YAML(typ="safe").load(printed) == YAML(typ="safe").load(text)
    assert commands_in(printed.encode()) == []


@pytest.mark.parametrize("flags", [["-v"], pytest.param(["-n1"], marks=pytest.mark.slow)])
def test_nor_is_any_in_pytests_report(flags):
    Path("test_it.py").write_text(
        "def test_it(mcp_server):\n    print(text := mcp_server.call('say').text)\n"
        "    __import__('warnings').warn(text)\n    assert not text\n"
    )
    server = f"--mcprig-server={sys.executable} served.py"
    done = run(*flags, "-rA", server, program=[sys.executable, "-m", "pytest"])
    assert b"2 failed, 1 skipped" in done.stdout, done.stdout
    assert b"forged" in done.stdout, done.stdout
    assert commands_in(done.stdout, done.stderr) == []
