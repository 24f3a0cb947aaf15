"""A spec's `check`."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from mcprig.cli.check import check
from mcprig.core.gate import CheckEntry
from mcprig.core.target import ServerFlags
from tests.actions.gate.support import errors, gate, write_gate, write_server
from tests.published.install import offline
from tests.support import (
    MCPRIG,
    command,
    free_port,
    mcprig,
    processes_in,
    python,
    wait_until,
    write_spec,
)
from tests.systems import INTERRUPTIBLE, interrupt

PYTHON = json.dumps(sys.executable)


def test_it_takes_each_flag_of_check_that_is_not_about_the_server_or_the_reports():
    flags = {name.removeprefix("--").replace("-", "_") for each in check.params for name in each.opts}
    reports = {"json", "verbose", "_v", "junit", "markdown", "html", "sarif", "code_quality", "words"}
    of_the_server = set(ServerFlags.__struct_fields__) - {"sandbox"}
    assert set(CheckEntry.__struct_fields__) == flags - reports - of_the_server - {"fault", "fault_after"}


def test_a_fault_that_no_test_meets_fails_the_gate_as_it_fails_check():
    write_server("shop", "serves_any_method")
    write_gate("shop", "check: true\n")
    run, alone = gate(), mcprig("check", "--json", "--spec", "shop/mcprig.yaml")

    assert (run.code, run.by_name()) == (1, {"adds": "passed", "check": "failed"})
    assert [each["fingerprint"] for each in run.findings()] == [
        each["fingerprint"] for each in alone.findings()
    ]
    (finding,) = run.findings("unknown-method")
    assert (finding["file"], finding["line"]) == ("shop/mcprig.yaml", 2)
    assert "unknown-method" in mcprig(*shlex.split(finding["reproduce"])[1:]).out
    assert "the probe provoke/unknown-method" in mcprig("show", run.json["run"], "check").out
    assert gate("--last-failed").by_name() == {"check": "failed"}
    assert gate("-k", "not check").code == 0


def test_its_flags_hold_for_its_own_server_alone():
    for name in ("a", "b"):
        write_server(name, "serves_any_method", "undescribed")
    write_gate("a", "check: {ignore: unknown-method, strict: true}\n", None)
    write_gate("b", "check: {probe: [lists, unknown-method]}\n", None)
    run = gate()

    assert errors(run) == [("unknown-method", "b/mcprig.yaml")]
    assert run.json["results"][0]["reason"] == run.findings("tool-description")[0]["message"]
    assert gate("b", "--ignore", "unknown-method").code == 0


def test_a_baseline_accepts_only_what_its_server_had():
    write_server("a", "serves_any_method")
    for name in ("a", "b"):
        write_gate(name, "check: {probe: unknown-method}\n", None)
    Path("baseline.json").write_text(gate().out)
    assert gate("--baseline", "baseline.json").code == 0
    write_server("b", "serves_any_method")
    assert errors(gate("--baseline", "baseline.json")) == [("unknown-method", "b/mcprig.yaml")]


def test_its_calls_do_not_count_as_the_tests_coverage():
    write_gate("shop", "check: {tools: run}\n")
    run = gate("--min-coverage", 50)
    assert (run.by_name()["check"], errors(run)) == ("passed", [("min-coverage", "shop/mcprig.yaml")])


def test_a_deep_check_finds_what_a_failing_api_brings_about():
    offline()
    write_spec(
        "- {name: lists, list: tools}", ("legacy", "hides_a_failed_request"), head="check: {deep: true}\n"
    )
    assert gate().findings("upstream-failure-reported")


def test_the_server_is_built_and_its_services_run_even_in_a_shard_with_no_tests():
    write_server("shop")
    port = free_port()
    source = Path("shop/server.py").rename("shop/source.py")
    source.write_text(f"import socket; socket.create_connection(('127.0.0.1', {port}))\n{source.read_text()}")
    copies = python("import shutil; shutil.copy('source.py', 'server.py')")
    touches, removes = python("open('${two}', 'w')"), python("import os; os.remove('server.py')")
    Path("shop/mcprig.yaml").write_text(f"""
server: {{command: [{PYTHON}, server.py]}}
check: {{probe: ping}}
services: [{{command: [{PYTHON}, -m, http.server, -b, 127.0.0.1, "{port}"], ready: {{port: {port}}}}}]
setup: [{{exec: {copies}}}, {{call: shop_add, with: {{a: 1, b: 1}}, save: {{two: $.sum}}}}]
teardown: [{{call: shop_wipe}}, {{exec: {touches}}}, {{exec: {removes}}}]
tests: [{{name: lists, list: tools}}]
""")
    assert gate("--shard", "2/2").by_name() == {"check": "passed"}
    assert sorted(each.name for each in Path("shop").iterdir()) == ["2", "mcprig.yaml", "source.py"]
    source.unlink()
    broken = gate("--shard", "2/2")
    assert (broken.code, broken.findings()[0]["line"]) == (3, 5)


def test_a_teardown_never_runs_without_all_of_its_setup():
    Path("keep.txt").write_text("mine")
    hides = python("import os; os.rename('keep.txt', 'keep.bak'); open('keep.txt', 'w')")
    restores = python("import os; os.remove('keep.txt'); os.rename('keep.bak', 'keep.txt')")
    head = f"""
    check: {{probe: unknown-method}}
    setup: [{{list: tools}}, {{exec: {hides}}}]
    teardown: [{{call: no_such_tool}}, {{exec: {restores}}}, {{exec: {python("open('ready')")}}}]
    """
    write_spec("- {name: lists, list: tools}", ("legacy", "serves_any_method"), head=head)
    (finding,) = gate("-k", "check").findings("unknown-method")

    assert finding["reproduce"] == "mcprig run mcprig.yaml::check"
    assert gate("-k", "check", "--ignore", "unknown-method").code == 3
    Path("ready").touch()
    assert gate("-k", "check", "--ignore", "unknown-method").code == 0
    assert Path("keep.txt").read_text() == "mine"


def test_each_of_a_files_servers_is_checked():
    servers = {
        "good": {"command": command("legacy")},
        "bad": {"command": command("legacy", "prints_a_banner")},
    }
    Path("mcprig.yaml").write_text(json.dumps({"servers": servers, "check": {"probe": "ping"}}))
    run = gate()
    assert run.by_name() == {"check good": "passed", "check bad": "failed"}
    assert run.findings("stdout-clean")[0]["reproduce"].endswith("--spec mcprig.yaml --server bad")


def test_a_server_on_the_command_line_is_the_one_that_is_checked():
    write_spec("- {name: lists, list: tools}", head="check: {probe: unknown-method}\n")
    run = gate("--", *command("legacy", "serves_any_method"))
    assert "serves_any_method" in run.findings("unknown-method")[0]["reproduce"]


def test_a_stopped_check_is_no_pass_and_can_be_resumed(folder):
    hangs = """
    import os, time
    if os.path.exists("hang"):
        server.runs["shop_add"] = lambda _: (os.mkdir("called"), time.sleep(99))
    """
    write_server("shop", change=hangs)
    write_gate("shop", "check: true\ntests: [{name: lists, list: tools}]\n", None)
    Path("shop/hang").touch()
    with subprocess.Popen([*MCPRIG, "run", "--json"], stdout=subprocess.PIPE, **INTERRUPTIBLE) as process:
        wait_until(Path("shop/called").exists)
        interrupt(process)
        report = json.loads(process.communicate()[0])

    assert (process.returncode, report["summary"]["stopped"], processes_in(folder / "shop")) == (130, 1, [])
    Path("shop/hang").unlink()
    assert gate("--resume", "last").by_name() == {"lists": "passed", "check": "passed"}


def test_pytest_shows_it_as_a_test():
    write_spec("- {name: lists, list: tools}", ("legacy", "serves_any_method"), head="check: true\n")
    ran = mcprig("-m", "pytest", "-q", "mcprig.yaml", program=[sys.executable])
    assert "FAILED mcprig.yaml::check" in ran.out
    assert "1 failed, 1 passed" in ran.out


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ("check: yes", "takes true or false or a mapping"),
        ("check: {app-host: chatgpt}", "Did you mean 'app_host'"),
        ("check: {host: [vscod]}", "Did you mean 'vscode'"),
        ("check: {ignore: stdout-clen}", "Did you mean 'stdout-clean'"),
        ("check: {probe: png}", "Did you mean 'ping'"),
        ("check: {deep: true, upstream: live}", "`deep` means"),
        ("catalog: {file: a.json, server: other}", "there is no server 'other'"),
        ("catalog: [{file: a.json}, {file: b.json}]", "one catalog"),
    ],
)
def test_a_mistake_is_refused_at_its_line(keys, says):
    write_spec("- {name: lists, list: tools}", head=f"{keys}\n")
    refused = mcprig("run")
    assert refused.code == 2
    assert refused.err.startswith("mcprig: mcprig.yaml:2: ")
    assert says in refused.err


def test_a_test_cannot_take_its_name():
    write_spec("- {name: check, list: tools}", head="check: true\n")
    assert "the key on line 2 has the id 'check' too" in mcprig("run").err


@pytest.mark.slow
def test_it_shows_apps_in_the_host_that_it_names(browser):
    write_server("shop", "has_a_tall_app_for_claude")
    write_gate("shop", "check: {apps: true, app_host: claude, probe: [apps]}\n", None)

    assert "the host clips it at 500" in gate().findings("app-fits")[0]["message"]
