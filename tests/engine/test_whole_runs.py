"""No failure is lost between a trial and the exit code, however the run is arranged."""

import json
import random
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support import MCPRIG, command, mcprig

TOOLS = ("search", "other", "spare")
SERVER = {"command": command("legacy", "obeys_its_folder")}  # all of them have one name, and the same tools
HEADLINES = {0: "PASSED", 1: "FAILED", 3: "NO VERDICT"}
SEEDS = [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 16))]


def sound_tests():
    return [{"name": tool, "call": tool} for tool in TOOLS]


def write(folder, tests, name="mcprig.json", **head):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, name).write_text(json.dumps({"server": SERVER, **head, "tests": tests}))


def run(*words):
    """Returns the exit code and the report, once every other form of the report is seen to agree."""
    finished = mcprig(*words, "--json", "--junit", "out.xml", "--markdown", "out.md", "--html", "out.html")
    report, junit = finished.json, ElementTree.parse("out.xml").getroot()
    assert finished.code == {"passed": 0, "failed": 1}.get(report["verdict"], 3)
    assert (junit.get("failures") != "0") == (finished.code == 1)
    assert (junit.get("failures") == junit.get("errors") == "0") == (finished.code == 0)
    for page in ("out.md", "out.html"):
        assert re.search("|".join(HEADLINES.values()), Path(page).read_text())[0] == HEADLINES[finished.code]
    if words[0] == "run":
        stored = mcprig("show", "--json").json
        assert [stored[key] for key in ("verdict", "summary", "coverage")] == [
            report[key] for key in ("verdict", "summary", "coverage")
        ]
    return finished.code, report


def in_shards(count, *flags):
    names = [f"shard-{index}.out" for index in range(1, count + 1)]
    for index, name in enumerate(names, 1):
        Path(name).write_text(mcprig("run", "--json", "--shard", f"{index}/{count}", *flags).out)
    return run("merge", *names)


def failing_repository(chance):
    """Writes two servers' specs with one cause of failure among them, and returns the flags."""
    specs = {folder: sound_tests() for folder in ("a", "b")}
    flags = [*chance.choice([[], ["--bail"]]), *chance.choice([[], ["--min-pass", "10%"]])]
    for tests in specs.values():
        tests.insert(
            chance.randrange(4), {"name": "known", "call": "search", "expect": {"text": ""}, "xfail": True}
        )
    faulty, tool = chance.choice("ab"), chance.choice(TOOLS)
    test = next(each for each in specs[faulty] if each["name"] == tool)
    cause = chance.choice(["expectation", "rule", "coverage"])
    if cause == "expectation":
        test["expect"] = {"data": {"n": 2}}
    elif cause == "coverage":
        specs[faulty] = [each | {"skip": each["call"] == tool} for each in specs[faulty]]
        flags += ["--min-coverage", "70"]
    for folder, tests in specs.items():
        write(folder, tests)
    if cause == "rule":
        Path(faulty, tool).touch()
    return flags


@pytest.mark.parametrize("seed", SEEDS)
def test_a_failure_outlasts_resuming_sharding_retrying_and_additions(seed):
    flags = failing_repository(chance := random.Random(seed))
    assert run("run", *flags)[0] == 1
    assert run("run", "--resume", "last")[0] == 1
    assert run("run", "--last-failed", *flags)[0] == 1
    assert in_shards(chance.choice([2, 3]), *flags)[0] == 1
    write(chance.choice(["0", "c"]), sound_tests())
    write(chance.choice("ab"), [{"name": "more", "list": "tools"}], name="more.rig.json")
    assert run("run", "--jobs", chance.choice([1, 3]), *flags)[0] == 1


@pytest.mark.parametrize("seed", SEEDS[1:6])
def test_skipping_never_raises_coverage(seed):
    chance, specs = random.Random(seed), {folder: sound_tests() for folder in "ab"}
    order = [specs["b"].pop(), *chance.sample(specs["b"], 2), chance.choice(specs["a"])]
    used = 6
    for test in order:
        test["skip"] = True
        for folder, tests in specs.items():
            write(folder, tests)
        code, report = run("run", "--min-coverage", "100")
        assert code == 1
        assert used > (used := report["coverage"]["tools"]["used"])


def test_a_server_with_no_selected_test_fails_the_gate_unless_another_file_tests_it():
    write("a", [each | {"tags": ["quick"]} for each in sound_tests()])
    write("a", sound_tests(), name="slow.rig.json")
    assert run("run", "--tag", "quick", "--min-coverage", "100")[0] == 0
    write("b", sound_tests())
    code, report = run("run", "--tag", "quick", "--min-coverage", "100")
    assert code == 1
    assert report["coverage"]["unknown"] == ["b/mcprig.json"]


def test_a_run_that_passed_still_does_when_it_is_resumed_or_sharded():
    for folder in "ab":
        write(folder, sound_tests())
    _, whole = run("run", "--min-coverage", "100")
    for code, report in (run("run", "--resume", "last"), in_shards(2, "--min-coverage", "100")):
        assert code == 0
        assert report["coverage"] == whole["coverage"]


def test_a_failure_stands_when_its_file_is_run_again_by_a_resume():
    write("a", sound_tests())
    Path("a/search.once").touch()
    assert run("run", "--bail")[1]["summary"]["skipped"] == 2
    code, report = run("run", "--resume", "last")
    assert code == 1
    assert [each["verdict"] for each in report["results"]] == ["failed", "passed", "passed"]


def test_a_resume_runs_what_bail_left_out():
    write("a", sound_tests(), setup=[{"call": "search"}])
    write("b", sound_tests())
    Path("a/search.once").touch()
    Path("b/other").touch()
    assert run("run", "--bail")[0] == 3
    assert run("run", "--resume", "last")[0] == 1


@pytest.mark.slow
@pytest.mark.parametrize("names_servers", [True, False], ids=["new", "format 1"])
def test_a_baseline_accepts_a_fault_only_in_the_server_that_had_it(names_servers, monkeypatch):
    for folder in "ab":
        write(folder, sound_tests())
    Path("a/search").touch()
    baseline = mcprig("run", "--json").json
    for finding in () if names_servers else baseline["findings"]:
        del finding["server"]
    Path("base.out").write_text(json.dumps(baseline))
    write("a", sound_tests(), name="0.rig.json")
    assert run("run", "--baseline", "base.out")[0] == 0
    assert mcprig("run", "a/0.rig.json", "--baseline", "base.out").code == 0
    Path("b/search").touch()
    assert mcprig("run", "--baseline", "base.out").code == 1
    assert mcprig("run", "b", "--baseline", "base.out").code == 1
    monkeypatch.chdir("b")
    assert mcprig("run", "--baseline", "../base.out").code == 1


@pytest.mark.slow
def test_a_baseline_accepts_low_coverage_only_for_what_was_untouched_then():
    write("a", sound_tests()[:2])
    Path("base.out").write_text(mcprig("run", "--json", "--min-coverage", "100").out)
    flags = ("--min-coverage", "100", "--baseline", "base.out")
    assert run("run", *flags)[0] == in_shards(1, *flags)[0] == 0
    write("a", sound_tests()[:1])
    assert run("run", *flags)[0] == in_shards(1, *flags)[0] == 1


@pytest.mark.parametrize("flags", [["--update-snapshots"], ["--timeout", "99"], ["--bail"]], ids=str)
def test_a_shard_that_was_graded_in_another_way_is_refused(flags):
    for folder in "ab":
        write(folder, sound_tests()[:1])
    for index, own in ((1, []), (2, flags)):
        Path(f"{index}.out").write_text(mcprig("run", "--json", "--shard", f"{index}/2", *own).out)
    assert "other specs, flags" in mcprig("merge", "1.out", "2.out").err


def test_xfail_excuses_no_fault_of_a_tool_that_only_its_setup_called():
    known = {"name": "known", "call": "search", "expect": {"text": ""}, "xfail": True}
    write("a", [known | {"setup": [{"call": "other"}]}, {"name": "sound", "call": "spare"}])
    Path("a/other").touch()
    assert run("run")[0] == 1


def test_accepting_the_fault_of_an_xfail_test_does_not_fail_it():
    write("a", [{"name": "known", "call": "search", "xfail": True}, {"name": "sound", "call": "spare"}])
    Path("a/search").touch()
    assert run("run", "--ignore", "structured-content-conforms")[0] == 0


def test_a_run_whose_reader_has_gone_has_no_verdict():
    write("a", sound_tests())
    with subprocess.Popen([*MCPRIG, "run"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 3
