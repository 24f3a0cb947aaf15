"""`mcprig fuzz` against a planted fault of each kind, and against the healthy twin."""

import shlex
from pathlib import Path

import pytest

from tests.servers.faults_fuzz import SHRUNK
from tests.servers.variants import FAULTS
from tests.support import mcprig, named, processes_in, stdio

QUICK = ("--timeout", "1", "--tools", "run", "--ignore", "tool-failure-kind")


def fuzz(*variants, seed=1, flags=()):
    return mcprig("fuzz", "--json", "--seed", seed, *QUICK, *flags, *stdio("legacy", *variants))


def is_found_and_shrunk(name, run):
    fault = FAULTS[name]
    found = [finding for finding in run.findings() if not finding["suppressed"]]
    return (
        [(each["rule"], each["level"], each["subject"]) for each in found]
        == [(fault.rule, fault.level, fault.subject)]
        and fault.says in found[0]["message"]
        and SHRUNK[name](found[0]["steps"][-1]["with"])
        and run.code == (fault.level == "error")
    )


@pytest.mark.parametrize("name", SHRUNK)
def test_a_fault_is_found_once_shrunk_and_saved_as_a_test_that_fails_until_it_is_mended(name, folder):
    run = fuzz(name, flags=["--save"])

    assert is_found_and_shrunk(name, run), run.findings()
    assert processes_in(folder) == []
    replayed = mcprig("run", "--json", "--timeout", "1")
    assert list(replayed.by_name().values()) == ["failed"]
    assert mcprig("run", *stdio("legacy", "shop")).code == 0


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", SHRUNK)
def test_a_fault_is_found_with_19_of_20_seeds(name):
    assert sum(is_found_and_shrunk(name, fuzz(name, seed=seed)) for seed in range(20)) >= 19


@pytest.mark.parametrize("over", ["stdio", "http"])
@pytest.mark.parametrize("eras", ["legacy", "modern"])
def test_the_healthy_twin_has_no_finding(over, eras):
    with named(over, eras, "shop") as server:
        run = mcprig("fuzz", "--json", "--strict", "--tools", "run", "--seed", 7, *server)

    assert run.code == 0
    assert run.findings() == []
    assert run.json["fuzzing"]["calls"] > 500
    assert run.json["coverage"]["tools"] == {"listed": 3, "used": 3, "only_errors": 0, "unused": []}


def test_a_member_that_works_with_other_values_beside_it_is_no_finding():
    run = fuzz("has_members_that_need_another_argument", flags=["--tool", "search", "--examples", 20])
    assert (run.code, run.findings()) == (0, [])


def test_the_command_that_a_finding_gives_shows_it_again():
    for name in ("breaks_its_schema_on_a_long_list", "fails_only_for_an_id_that_exists"):
        (finding,) = fuzz(name).findings()
        _, verb, *words = shlex.split(finding["reproduce"])
        assert [each["rule"] for each in mcprig(verb, "--json", *words).findings()] == [finding["rule"]]


def test_a_fault_that_needs_an_earlier_call_is_given_with_just_that_call():
    (finding,) = fuzz("crashes_after_an_empty_order").findings()
    assert [(step["call"], step["with"]) for step in finding["steps"]] == [
        ("place_order", {"item": ""}),
        ("search", {"query": "green tea"}),
    ]


@pytest.mark.slow
def test_work_that_grows_with_a_number_is_no_hang():
    run = mcprig(
        "fuzz", "--json", "--tool", "search", "--examples", 40, *stdio("legacy", "is_slow_for_large_numbers")
    )
    assert run.code == 0
    assert run.findings() == []


def test_only_read_only_tools_run_unless_more_are_allowed():
    run = mcprig("fuzz", "--examples", 5, *stdio("legacy", "shop"))
    assert run.code == 0
    assert "10 calls" in run.out
    assert "2 of 3 tools called" in run.out
    assert mcprig("fuzz", "--tool", "place_order", *stdio("legacy", "shop")).code == 3
    mistyped = mcprig("fuzz", "--tool", "serch", *stdio("legacy", "shop"))
    assert mistyped.code == 2
    assert "Did you mean 'search'?" in mistyped.err


def test_the_time_limit_ends_a_search():
    run = mcprig("fuzz", "--json", "--examples", 10**9, "--max-time", 1, *stdio("legacy", "shop"))
    assert run.code == 0
    assert "its time was up" in run.json["results"][2]["reason"]


def test_saving_keeps_what_is_in_the_file_and_adds_a_test_once():
    Path("mine.rig.yaml").write_text("server: sh # mine\ntests:\n  - {name: first, call: search} # kept\n")
    for _ in range(2):
        fuzz("refuses_an_enum_member", flags=["--save", "mine.rig.yaml"])
    text = Path("mine.rig.yaml").read_text("utf-8")
    assert "# mine" in text
    assert "# kept" in text
    assert text.count("documented-values-work") == 1


def test_a_hang_that_the_time_limit_cuts_short_is_no_pass():
    run = mcprig(
        "fuzz", "--json", "--tool", "search", "--max-time", 2, *stdio("legacy", "hangs_on_a_large_number")
    )
    assert run.code == 3
    assert run.by_name()["fuzz search"] == "inconclusive"


def test_a_crash_after_the_answer_is_laid_to_the_call_that_caused_it():
    (finding,) = fuzz(
        "crashes_a_moment_after_an_empty_order", flags=["--save", "--tool", "place_order"]
    ).findings()
    assert finding["steps"][0]["with"] == {"item": ""}
    assert mcprig("run").code == 1
    assert mcprig("run", *stdio("legacy", "shop")).code == 0


@pytest.mark.slow
def test_a_crash_of_background_work_is_laid_to_the_tool_that_started_it():
    flags = ["--save", "--tool", "start_job", "--tool", "find"]
    run = fuzz("starts_a_job_that_crashes_during_another_tools_call", flags=flags)
    assert {each["subject"] for each in run.findings() if each["level"] == "error"} == {"start_job"}
    assert list(mcprig("run", "--json").by_name().values()) == ["failed"]
