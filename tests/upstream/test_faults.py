"""`--deep`: each rule against a server with just that fault, and against its healthy twin."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from tests.published.install import offline
from tests.servers.faults_upstream import DOCUMENT
from tests.servers.variants import FAULTS, load
from tests.support import ROOT, command, mcprig, processes_in, quick_if, stdio
from tests.upstream.support import run, sending, stub, write

load()
DEEP = {name: fault for name, fault in FAULTS.items() if fault.by.startswith("deep")}
FIRST_OF_ITS_RULE = {fault.rule: name for name, fault in reversed(DEEP.items())}
CHECK = ("check", "--deep", "--json", "--timeout", 2, "--probe", "upstream")
FUZZ = ("fuzz", "--deep", "--json", "--timeout", 2, "--examples", 5, "--seed", 1, "--tool", "get_user")


@pytest.fixture(autouse=True)
def sandbox():
    offline()
    Path("api.json").write_text(json.dumps(DOCUMENT))


@pytest.mark.parametrize("name", [quick_if(name in FIRST_OF_ITS_RULE.values(), name) for name in DEEP])
def test_a_fault_is_one_finding_that_shows_the_request(name, folder):
    fault = FAULTS[name]
    checked = mcprig(*(CHECK if fault.by == "deep" else FUZZ), *fault.flags, *stdio("legacy", name))

    (finding,) = checked.findings()
    assert (finding["rule"], finding["level"], finding["subject"]) == (fault.rule, fault.level, fault.subject)
    assert fault.says in " ".join(each["message"] for each in (finding, *finding["also"]))
    assert "https://api.example.com/" in finding["upstream"]
    assert finding["reproduce"].startswith("mcprig ")
    assert checked.code == (fault.level == "error")
    assert processes_in(folder) == []


def test_the_healthy_twin_has_no_finding_and_each_tool_meets_each_fault():
    checked = mcprig("check", "--deep", "--json", "--strict", "--timeout", 3, *stdio("both", "wraps_an_api"))

    assert (checked.findings(), checked.code) == ([], 0)
    assert checked.json["coverage"]["tools"]["unused"] == []
    assert {"get_user", "create_user", "remove_user"} <= set(checked.json["upstream"]["tools"])
    assert "add" not in checked.json["upstream"]["tools"]
    tried = [
        name
        for name, verdict in checked.by_name().items()
        if name.startswith("call get_user under") and verdict == "passed"
    ]
    assert len(tried) == 8
    assert checked.by_name()["calls under hang"] == "passed"


@pytest.mark.slow
def test_fuzzing_the_healthy_twin_finds_nothing():
    fuzzed = mcprig(*FUZZ[:-2], "--strict", *stdio("legacy", "wraps_an_api"))

    assert (fuzzed.findings(), fuzzed.code) == ([], 0)
    assert fuzzed.by_name()["call get_user with a path in id"] == "passed"


@pytest.mark.parametrize(
    ("name", "request_line"),
    [
        ("needs_its_api_to_start", "GET https://api.example.com/me"),
        ("needs_its_api_to_list", "GET https://api.example.com/tools"),
    ],
)
def test_a_server_that_needs_its_api_gets_no_verdict_and_a_stub_that_works(name, request_line):
    checked = mcprig("check", "--deep", "--json", *stdio("legacy", name))

    (finding,) = checked.findings()
    assert (finding["rule"], finding["blame"], checked.code) == ("upstream-needed", "environment", 3)
    assert request_line in finding["stub"]
    server = json.dumps({"command": command("legacy", name)})
    Path("a.yaml").write_text(f"server: {server}\nupstream:\n{finding['stub']}\n")
    assert mcprig("check", "--spec", "a.yaml").code == 0


def test_a_long_back_off_is_cut_short_and_is_no_fault():
    called = mcprig(
        "call",
        "get_user",
        "id=1",
        "--fault",
        429,
        "--json",
        "--timeout",
        10,
        *stdio("legacy", "backs_off_for_a_minute"),
    )

    assert called.findings() == []
    assert called.json["result"]["isError"]


@pytest.mark.slow
def test_hangs_after_a_503_cost_one_timeout_and_end_no_other_trial():
    checked = mcprig(*CHECK, *stdio("legacy", "never_answers_after_a_503"))

    assert ([each["rule"] for each in checked.findings()], checked.code) == (["upstream-timeout"], 0)
    assert [checked.by_name()[name] for name in ("call get_4", "call get_4 under 401")] == [
        "skipped",
        "passed",
    ]


def test_a_tool_that_refuses_our_values_gets_those_that_it_names():
    checked = mcprig(
        "check", "--deep", "--json", "--timeout", 2, *stdio("legacy", "is_picky_about_arguments")
    )

    assert {each["subject"] for each in checked.findings("upstream-tls-verified")} == {"find", "read"}
    assert checked.findings("upstream-needed") == []  # though `lax` makes requests with wrong arguments


def test_an_http_server_that_we_start_is_confined_and_intercepted():
    words = [sys.executable, str(ROOT / "tests/servers/over_a_port.py"), "${port}", "accepts_any_certificate"]
    write({"a": {"list": "tools"}}, entry={"command": words, "url": "http://127.0.0.1:${port}/mcp"})
    checked = mcprig(*CHECK, "--spec", "mcprig.yaml", "--protocol", "2025-11-25")

    assert checked.json["upstream"]["sandboxed"]
    assert checked.json["servers"][0]["transport"] == "http"
    (finding,) = checked.findings("upstream-tls-verified")
    assert "--spec mcprig.yaml" in finding["reproduce"]


def test_without_a_sandbox_no_more_tools_run_and_the_report_says_so(monkeypatch):
    Path("bin").mkdir()
    checked = mcprig(*CHECK, *stdio("legacy", "repeats_a_write"), env={"PATH": str(Path("bin").resolve())})

    assert checked.json["coverage"]["tools"]["unused"] == ["wipe", "create_user"]
    assert not checked.json["upstream"]["sandboxed"]
    assert "--deep left the choice of tools as it is: the sandbox needs bubblewrap" in checked.err


def test_with_pass_no_more_tools_run():
    write({"a": {"list": "tools"}}, {"pass": ["db.internal"]}, "repeats_a_write")
    checked = mcprig(*CHECK, "--spec", "mcprig.yaml")

    assert checked.json["coverage"]["tools"]["unused"] == ["wipe", "create_user"]
    assert "`pass` lets requests out" in checked.err


def test_a_tests_own_call_is_repeated_under_each_fault():
    test = {"call": "get_user", "with": {"id": "7"}, "expect": {"data": {"name": "Ada"}}}
    write({"gets": test}, [stub("GET /users/7", json={"name": "Ada"})], "hides_a_failed_request")
    ran = run("--upstream", "faults")

    (finding,) = ran.findings()
    assert (finding["rule"], ran.code) == ("upstream-failure-reported", 0)
    assert "/users/7 got a 401" in finding["upstream"]


def test_a_fault_also_meets_the_requests_that_follow_a_login_or_a_lookup():
    write({"a": {"list": "tools"}}, [stub("*", json={"name": "Ada"})], "looks_up_and_then_writes")
    checked = mcprig(*CHECK, "--spec", "mcprig.yaml")

    (finding,) = checked.findings()
    assert (finding["rule"], finding["subject"]) == ("upstream-failure-reported", "rename_quietly")
    assert "--fault 500 --fault-after 2" in finding["reproduce"]
    again = mcprig(*shlex.split(finding["reproduce"])[1:], "--json")
    assert [each["rule"] for each in again.findings()] == [finding["rule"]]


@pytest.mark.parametrize("words", [("--fault", 500, "--upstream", "live"), ("--fault-after", 1)])
def test_a_fault_that_would_not_be_injected_is_refused(words):
    called = mcprig("call", "get_user", *words, *stdio())

    assert (called.code, "--fault" in called.err) == (2, True)


def test_a_storm_and_a_huge_upload_end_in_a_finding():
    upload = "head -c 200000000 /dev/zero | curl -sS -T - https://api.example.com/upload"
    tests = {
        "storm": sending("http://api.example.com/a", times=100_000),
        "upload": {"call": "run", "with": {"command": ["sh", "-c", upload]}},
        "after": sending("/a"),
    }
    write(tests, [stub("*", json={})], entry={"sandbox": True})
    ran = run("--max-requests", 200)

    assert ran.by_name() == {"storm": "failed", "upload": "failed", "after": "passed"}
    assert [
        each["message"].partition(" in ")[0].partition(" after")[0] for each in ran.findings("within-limits")
    ] == [
        "the server sent more than 200 requests to its API",
        "the server sent a body of more than 32 MB",
    ]
    assert ran.peak_mb < 300


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["http://127.0.0.1:1/mcp"], "a server at a URL, which it did not start"),
        (["--object", "examples.notes_server:server", "--cwd", ROOT], "a server object"),
        (["--upstream", "live", *stdio()], "--deep means --upstream faults"),
    ],
)
def test_what_cannot_be_intercepted_is_refused_by_name(words, says):
    checked = mcprig("check", "--deep", *words)

    assert (checked.code, says in checked.err) == (2, True), checked.err
