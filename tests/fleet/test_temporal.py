"""Runs on a real Temporal server, with real workers."""

import json
import os
import re
import signal
import sys
import time
import tomllib
from base64 import b64decode
from collections import Counter
from pathlib import Path
from subprocess import DEVNULL

import pytest

from tests.engine.evals.support import entry, expects, judging, part, run, verdict, write
from tests.published.install import pypi
from tests.support import ROOT, command, free_port, mcprig, processes_in, wait_until
from tests.web.support import Visitor

GATE = {"command": command("legacy", "waits_at_a_gate")}
ADD = {"call": "add", "with": {"a": 1, "b": 2}}
LOOKS = (part("look", {"call": "look"}), part("add", ADD))


def calls():
    return Counter(Path("calls").read_text("utf-8").split() if Path("calls").exists() else ())


def servers(folder):
    return [each for each in processes_in(folder) if "waits_at_a_gate" in each.cmdline()]


def essence(report):
    results = [(each["id"], each["verdict"], each["reason"], each["score"]) for each in report["results"]]
    findings = [(each["fingerprint"], each["trials"], each["line"]) for each in report["findings"]]
    return results, findings, report["coverage"], report["servers"], report["verdict"]


def assert_each_once(report, total):
    ids = [each["id"] for each in report["results"]]
    assert len(ids) == total
    assert len(set(ids)) == total
    assert [each["id"] for each in mcprig("show", "--json").json["results"]] == ids


def test_verdicts_equal_the_local_ones_and_no_secret_travels(fleet, scripted):
    secrets = {"SHOP_TOKEN": "the-servers-own-token", "MODEL_KEY": "the-models-own-key"}
    model = scripted(
        judging(verdict(0.1, "add up")), part("who", {"call": "whoami"}), part("add", ADD), part(".", "No.")
    )
    tests = {
        "right": ADD | expects(data={"sum": 3}),
        "wrong": ADD | expects(data={"sum": 4}),
        "later": ADD | {"skip": True},
        "add": expects(calls=["add"]),
        "add up": expects(rubric="Is kind."),
        "who": expects(calls=["whoami"]),
        "idle": expects(calls=["add"]),
    }
    server = GATE | {"env": {"SHOP_TOKEN": "${env:SHOP_TOKEN}"}}
    write(model, tests, server=server, models={"m": entry(model, api_key="${env:MODEL_KEY}")})
    fleet.add_workers(2, env=os.environ | secrets)
    remote = fleet.run("--runs", 2, "--store", "shared")

    assert remote.code == 1, remote.err
    assert mcprig("show", "last", "wrong", "--json").json["trace"]
    for theirs, ours in zip(essence(remote.json), essence(run("--runs", 2, env=secrets).json), strict=True):
        assert theirs == ours
    history = fleet.temporal("workflow", "show", "-w", f"mcprig-{remote.json['run']}", "-o", "json").out
    assert Counter(re.findall(r'"name": "(run_session|judge)"', history)) == {"run_session": 9, "judge": 2}
    payloads = b"".join(map(b64decode, re.findall(r'"data": "([^"]*)"', history)))
    kept = b"".join(path.read_bytes() for path in Path("shared").rglob("*") if path.is_file())
    assert b"shared" in payloads
    assert b"whoami" not in payloads
    assert b"whoami" in kept
    assert not any(secret.encode() in history.encode() + payloads + kept for secret in secrets.values())


@pytest.mark.parametrize("how", ["kill", pytest.param("terminate", marks=pytest.mark.slow)])
def test_a_lost_worker_costs_no_trial_and_hides_no_failure(how, fleet, scripted):
    model = scripted(*LOOKS)
    write(model, {"look": expects(calls=["look"])}, server=GATE, file="asks.rig.yaml")
    write(model, {"once": {"call": "write"}}, server=GATE, file="once.rig.yaml")
    write(model, {"again": {"call": "write"}}, server=GATE, file="again.rig.yaml", repeatable=True)
    flaky = {"fails at first": {"call": "is_open"} | expects(text="True"), "then waits": {"call": "look"}}
    write(model, flaky, server=GATE, file="flaky.rig.yaml")
    tidy = {"fails before its teardown": flaky["fails at first"] | {"teardown": [{"call": "look"}]}}
    write(model, tidy, server=GATE, file="tidy.rig.yaml")
    (doomed,) = fleet.add_workers()
    caller = fleet.begin("--jobs", "4")
    wait_until(lambda: calls() == {"write": 2, "look": 2})
    getattr(doomed, how)()
    doomed.wait()
    Path("open").touch()
    fleet.add_workers()
    report = json.loads(caller.communicate()[0])

    results = {each["name"]: each for each in report["results"]}
    verdicts = {
        "again": "passed",
        "look": "passed",
        "fails at first": "failed",
        "fails before its teardown": "failed",
        "then waits": "passed",
        "once": "error",
    }
    assert {name: each["verdict"] for name, each in results.items()} == verdicts
    assert "may have written" in results["once"]["reason"]
    assert calls() == {"write": 3, "look": 5}
    assert_each_once(report, 6)


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["caller", "server"])
def test_a_run_outlives_its(victim, fleet, scripted):
    write(scripted(*LOOKS), {"add": expects(calls=["add"]), "look": expects(calls=["look"])}, server=GATE)
    fleet.add_workers(2)
    caller = fleet.begin("--runs", "4", "--concurrency", "2")
    wait_until(lambda: calls() == {"look": 2} and len(mcprig("show", "--json").json["results"]) == 4)
    (killed := caller if victim == "caller" else fleet.server).kill()
    killed.wait()
    Path("open").touch()
    if victim == "server":
        fleet.start_server()
    report = (
        mcprig("attach", "last", "--json").json if victim == "caller" else json.loads(caller.communicate()[0])
    )

    assert report["verdict"] == "passed"
    assert calls() == {"look": 4}
    assert_each_once(report, 8)


def test_cancelling_leaves_no_process(fleet, scripted, folder):
    write(scripted(*LOOKS), {"add": expects(calls=["add"]), "look": expects(calls=["look"])}, server=GATE)
    fleet.add_workers()
    assert "to `mcprig attach`" in fleet.run("--detach", "--junit", "out.xml").json["message"]
    name = fleet.run("--runs", 3, "--concurrency", 2, "--detach").json["run"]
    wait_until(lambda: calls() == {"look": 2})

    assert mcprig("cancel", name).out == "Cancelled.\n"
    assert servers(folder) == []
    attached = mcprig("attach", name, "--json")
    assert attached.code == 130
    assert [attached.json["summary"][each] for each in ("passed", "stopped", "not_run")] == [3, 2, 1]
    caller = fleet.begin("--resume", name)
    wait_until(lambda: calls() == {"look": 4})
    caller.send_signal(signal.SIGINT)
    assert json.loads(caller.communicate()[0])["summary"] == attached.json["summary"]
    assert caller.returncode == 130
    assert servers(folder) == []


@pytest.mark.slow
def test_a_cancelled_run_reports_the_tests_that_had_begun(fleet, scripted):
    tests = {"right": ADD, "wrong": ADD | expects(data={"sum": 4}), "waits": {"call": "look"}}
    write(scripted(*LOOKS), tests, server=GATE)
    fleet.add_workers()
    name = fleet.run("--detach").json["run"]
    wait_until(calls)
    mcprig("cancel", name)
    attached = mcprig("attach", name, "--json")

    assert attached.code == 130
    assert list(attached.verdicts().values()) == ["passed", "failed", "error"]
    assert attached.json["summary"]["stopped"] == 1
    Path("open").touch()
    resumed = fleet.run("--resume", name)
    assert list(resumed.verdicts().values()) == ["passed", "failed", "passed"]
    assert_each_once(resumed.json, 3)


@pytest.mark.slow
def test_the_pages_start_a_run_on_workers_and_stop_one_test(fleet, scripted, ui, folder):
    write(scripted(*LOOKS), {"look": expects(calls=["look"]), "add": expects(calls=["add"])}, server=GATE)
    fleet.add_workers()
    visitor = Visitor(ui())
    page = visitor.post("/runs", temporal=fleet.address, runs=2, concurrency=1)["go"]
    wait_until(calls)
    visitor.post(f"{page}/stop", only="mcprig.yaml::look")
    wait_until(lambda: "Copy scorecard" in visitor.get(page)[1])

    assert list(mcprig("show", "--json").verdicts().values()) == ["error", "error", "passed", "passed"]
    assert mcprig("show", "last", "look [m #1]", "--json").json["result"]["usage"]["input_tokens"] > 0
    assert calls() == {"look": 1}
    assert servers(folder) == []


@pytest.mark.slow
def test_the_caps_hold_for_the_whole_fleet(fleet, scripted):
    model = scripted(part(".", "Fine."), latency=0.1)
    write(model, {"hello": expects(max_calls=0)})
    fleet.add_workers(2)
    one = run("--price", "0,1000").json["usage"]["cost"]
    capped = fleet.run(
        "--runs", 12, "--concurrency", 8, "--price", "0,1000", "--max-output-tokens", 10, "--max-cost", 0.02
    )

    assert capped.code == 3
    assert 0.02 - 0.01 < capped.json["usage"]["cost"] == pytest.approx(one * capped.json["summary"]["passed"])
    assert capped.json["usage"]["cost"] <= 0.02
    began = time.monotonic()
    assert fleet.run("--runs", 8, "--concurrency", 8, "--rpm", 60).code == 0
    assert time.monotonic() - began > 7  # which no machine's speed can shorten


@pytest.mark.slow
def test_what_is_in_the_way_is_said_plainly(fleet, scripted, monkeypatch):
    write(scripted(), {"adds": ADD}, server=GATE | {"env": {"A": "${env:ONLY_HERE}"}})
    older = "import mcprig.core.version as v; v.VERSION = '0.0.1'; from mcprig.cli import main; main()"
    Path("file").touch()

    def told(*flags, code=3):
        finished = fleet.run(*flags)
        assert finished.code == code, finished.out
        return finished.json["message"]

    assert "127.0.0.1:1 cannot be used" in told("--temporal", "127.0.0.1:1")
    assert "cannot be written" in told("--store", "file/store")
    assert "cannot go to workers" in told("--env", "API_KEY=spelled-out-here", "--", "sh", code=2)
    fleet.add_workers(program=[sys.executable, "-c", older])
    assert re.search("no worker of mcprig .* answers.* mcprig 0.0.1 on", told())
    fleet.add_workers()
    assert re.search("on the worker .*ONLY_HERE is not set", told())
    write(scripted(), {"hello": expects(max_calls=0)}, models={"m": "openai:a"})
    assert "with codex-0.0.9 answers" in told("--agents", "codex@0.0.9")
    assert mcprig("runs", "--json").json["runs"] == []
    write(scripted(), {"adds": ADD}, server="sh only-here.sh", file="below.yaml")
    Path("below").mkdir()
    monkeypatch.chdir("below")
    Path("../below.yaml").rename("mcprig.yaml")
    Path("only-here.sh").touch()
    assert "same folder of the project" in told()
    Path("../only-here.sh").write_text("an older version")
    assert "differs from the caller's in only-here.sh" in told()


@pytest.mark.slow
def test_evidence_can_go_through_an_s3_store(fleet, scripted, monkeypatch):
    # Naming the dependencies makes a new environment when they change.
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    ours, theirs = pypi("s3fs", *dependencies, "-e", f"{ROOT}[temporal]"), pypi("moto[server]")
    port = str(free_port())
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "made-up-for-a-test")
    fleet.start([theirs / "moto_server", "-H", "127.0.0.1", "-p", port], stdout=DEVNULL, stderr=DEVNULL)
    make = "import s3fs; s3fs.S3FileSystem().mkdir('evidence')"
    wait_until(lambda: mcprig("-c", make, program=[ours / "python"]).code == 0, 90)
    write(scripted(), {"adds": ADD | expects(data={"sum": 3})}, server=GATE)
    fleet.add_workers(program=[ours / "mcprig"])

    assert fleet.run("--store", "s3://evidence/runs", program=[ours / "mcprig"]).by_name() == {
        "adds": "passed"
    }
    assert fleet.run("--store", "s3://no-such-bucket", program=[ours / "mcprig"]).code == 3
