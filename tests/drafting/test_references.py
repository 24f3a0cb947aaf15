"""What a server is given is written down by name, and withholding it accuses nobody."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

import mcprig as library
from tests.support import MCPRIG, ON_PATH, command, mcprig, named, python, stdio, write_spec

GIVEN = {
    "DB_PASS": "x7!q",
    "DATABASE_URL": "postgres://app:hunter2@db/shop",
    "ACME_LICENCE": "Zq71xK9wUv3Lm0",
    "tenant": "northwind-traders",
}
TRACES = ("x7!q", "hunter2", "Zq71xK9w", "northwind")
FLAGS = [word for name, value in GIVEN.items() for word in ("--env", f"{name}={value}")]
REPORTS = ("--junit", "out.xml", "--markdown", "out.md", "--html", "out.html")
IGNORES_ARGUMENTS = json.loads(python(f"import subprocess; subprocess.run({command('legacy')})"))
NEEDS_READY = python("open('ready')")


def leaks(*outputs):
    places = {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    places |= {f"output {at}": (each.out + each.err).encode() for at, each in enumerate(outputs)}
    return {(place, each) for place, content in places.items() for each in TRACES if each.encode() in content}


def test_no_command_writes_a_value_down_and_what_it_writes_runs():
    server = [*FLAGS, *stdio("legacy", "subtracts", "breaks_its_output_schema")]
    checked = mcprig("check", "--json", *REPORTS, *server)
    fuzzed = mcprig("fuzz", "--examples", 5, "--save", *server)
    started = mcprig("init", *FLAGS, *stdio("legacy"))
    assert checked.code == 1
    assert fuzzed.code == 1
    assert started.code == 0
    assert leaks(checked, fuzzed, started, mcprig("runs", "--json"), mcprig("explain")) == set()

    assert "set DB_PASS, DATABASE_URL, ACME_LICENCE, tenant" in started.out
    assert mcprig("run", "mcprig.yaml", env=GIVEN).code == 0
    line = checked.findings("structured-content-conforms")[0]["reproduce"]
    assert subprocess.run(line, shell=True, env=os.environ | ON_PATH | GIVEN).returncode == 1


def test_a_switch_and_a_folder_are_written_as_they_are(folder):
    flags = (
        "--env",
        "DEBUG=true",
        "--env",
        f"DATA={folder}",
        "--env",
        "LOG_LEVEL=info",
        "--env",
        "PORT=8080",
    )
    spec = mcprig("generate", "-o", "-", *flags, *stdio("legacy")).out

    assert "${env:" not in spec
    assert str(folder) in spec


@pytest.mark.parametrize(
    ("address", "is_written"),
    [
        ("http://127.0.0.1:3000", True),
        ("https://localhost/", True),
        ("[::1]:5432", True),
        ("http://localhost:3000/hook/sesame", False),
        ("http://localhost:3000?k=sesame", False),
        ("http://sesame@localhost:3000", False),
        ("http://localhost.sesame.example", False),
    ],
)
def test_only_a_bare_loopback_address_is_written_as_it_is(address, is_written):
    spec = mcprig("generate", "-o", "-", "--env", f"BASE_URL={address}", *stdio("legacy")).out

    assert (address in spec) == is_written
    assert ("${env:BASE_URL}" in spec) == (not is_written)


@pytest.mark.parametrize(
    "words",
    [
        ["--env", "BACKUP=/usr/bin/tool --password Zq71xK9wUv3Lm0", *stdio("legacy")],
        ["--env", "DB=./app.db?_pragma=key(Zq71xK9wUv3Lm0)", *stdio("legacy")],
        ["--", *IGNORES_ARGUMENTS, "app:hunter2@tcp(db:3306)/shop"],
        [
            "--",
            *IGNORES_ARGUMENTS,
            "https://a.example/s/Zq71xK9wUv3Lm0Hb52/mcp",
        ],
    ],
)
def test_a_key_inside_a_longer_value_is_not_written(words):
    made = mcprig("generate", *words)

    assert made.code == 0
    assert leaks(made) == set()


@pytest.mark.parametrize(
    "given", ["URL=postgres://postgres:postgres@db/a", "PGPASSWORD=postgres", "TABLE=orders"]
)
def test_a_tool_may_be_named_after_a_value(given):
    started = mcprig("init", "--env", given, *stdio("legacy", "named_after_its_data"))
    spec = Path("mcprig.yaml").read_text()

    assert started.code == 0
    assert "redacted" not in spec
    assert spec.count("${env:") == 1


def test_variables_that_happen_to_be_equal_stay_apart():
    flags = ("--env", "SOURCE=alexander", "--env", "TARGET=alexander")
    spec = mcprig("generate", "-o", "-", *flags, *stdio("legacy"), env={"USER": "alexander"}).out

    assert "${env:SOURCE}" in spec
    assert "${env:TARGET}" in spec


def test_what_a_service_is_given_is_withheld():
    service = {"command": "sh -c 'echo $LOGIN; exit 1'", "env": {"LOGIN": "${env:L}"}, "ready": {"log": "up"}}
    write_spec("- {name: a, list: tools}", head=f"services: [{json.dumps(service)}]\n")
    finished = mcprig("run", *REPORTS, env={"L": "Zq71xK9wUv3Lm0"})

    assert finished.code == 3
    assert "[redacted]" in finished.out
    assert leaks(finished) == set()


def test_a_recording_runs_with_the_hosts_variables_and_holds_none():
    given = {"LOGIN": "hunter2!", "MAGIC": "x7!q9"}
    with library.connect([*MCPRIG, "record", *stdio("legacy", "tells_a_variable")], env=given) as host:
        assert [host.call("variable", {"name": name}).text for name in given] == list(given.values())

    assert leaks() == set()
    assert mcprig("run", env=given).code == 0


def test_a_header_is_written_by_name():
    with named("http", "legacy") as server:
        made = mcprig("generate", "--header", "X-Acme: Zq71xK9wUv3Lm0", *server)
        assert leaks(made) == set()
        assert mcprig("run", env={"X_ACME": "Zq71xK9wUv3Lm0"}).code == 0


def test_a_resumed_run_asks_for_the_values_that_the_history_lacks():
    write_spec("- {name: a, call: add, with: {a: 1, b: 2}}", None, head=f"setup: [{{exec: {NEEDS_READY}}}]\n")
    first = mcprig("run", "--json", *FLAGS, *stdio("legacy"))
    Path("ready").touch()
    resume = ("run", "--resume", first.json["run"])

    assert leaks(first) == set()
    assert (refused := mcprig(*resume)).code == 2
    assert "DB_PASS" in refused.err
    assert mcprig(*resume, env=GIVEN).code == 0


def test_convert_refers_to_what_the_other_file_spelt_out():
    server = {"transport": "stdio", "command": "node", "env": GIVEN}
    test = {
        "id": "a",
        "act": {"method": "tools/call", "tool": "log_in", "args": {"key": GIVEN["ACME_LICENCE"]}},
    }
    Path("old.json").write_text(
        json.dumps({"apiVersion": "mcp-workbench.dev/v0alpha1", "server": server, "tests": [test]})
    )
    converted = mcprig("convert", "old.json", "-o", "new.rig.yaml")
    Path("old.json").unlink()

    assert converted.code == 0, converted.err
    assert leaks(converted) == set(), converted.err


@pytest.mark.parametrize(
    ("name", "value", "is_masked", "is_accused"),
    [
        ("API_TOKEN", "Zq71xK9wUv3Lm0", True, True),
        ("WHATEVER", "ghp_Zq71xK9wUv3Lm0Zq71xK9wUv3Lm0", True, True),
        ("DATABASE", "postgres://app:Zq71xK9w@db/shop", True, True),
        ("WHATEVER", "Zq71xK9wUv3Lm0", True, False),
        ("DB_PASS", "x7!q", True, False),
        ("REGION", "eu-central-1", False, False),
        ("SEED", "Winter2024!", True, False),
        ("DSN", "root:Summer2024x@tcp(db:3306)/app", True, True),
        ("DATABASE", "postgresql://readonly_user@localhost/app", False, False),
        ("AUTH0_DOMAIN", "login.example.com", False, False),
        ("SORT_KEY", "created_at", False, False),
        ("EMBEDDER", "all-MiniLM-L6-v2", False, False),
        ("USE_TOKEN", "true", False, False),
        ("KEY_STORE", "{folder}", False, False),
    ],
)
def test_a_value_that_comes_back(name, value, is_masked, is_accused, folder):
    value = value.format(folder=folder)
    server = ["--env", f"{name}={value}", *stdio("legacy", "tells_a_variable")]
    finished = mcprig("call", "variable", "--json", "--args", json.dumps({"name": name}), *server)

    assert (finished.json["result"]["content"][0]["text"] != value) is is_masked
    assert bool(finished.findings("secrets-kept")) is is_accused


@pytest.mark.parametrize("is_marked", [True, False])
def test_an_editors_input_is_a_credential_if_it_is_marked(is_marked):
    program, *args = command("legacy", "tells_a_variable")
    config = {
        "inputs": [{"id": "thing", "type": "promptString", "password": is_marked}],
        "servers": {"a": {"command": program, "args": args, "env": {"THING": "${input:thing}"}}},
    }
    Path("mcp.json").write_text(json.dumps(config))
    words = """call variable --json --args '{"name": "THING"}' --config mcp.json --input thing=Zq71xK9wUv3"""
    finished = mcprig(*shlex.split(words))

    assert bool(finished.findings("secrets-kept")) == is_marked
    assert leaks(finished) == set()
