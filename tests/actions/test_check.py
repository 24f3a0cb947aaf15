import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import MCPRIG, mcprig, named, processes_in, stdio, wait_until
from tests.systems import INTERRUPTIBLE, STOP_SIGNALS, open_terminal, stop

BROKEN = stdio("legacy", "breaks_its_output_schema")


def tools_called():
    messages = (
        json.loads(line) for line in Path("received").read_bytes().splitlines() if b'"tools/call"' in line
    )
    return {message["params"].get("name") for message in messages} & {"add", "wipe"}


def test_the_report_has_the_fields_of_the_contract():
    report = mcprig("check", "--json", *BROKEN).json

    assert report["format"] == 1
    assert report["kind"] == "report"
    assert report["verdict"] == "failed"
    assert report["summary"]["failed"] == 1
    assert report["summary"]["total"] == len({result["id"] for result in report["results"]})
    result_fields = "id case name file line agent model repeat verdict reason duration_ms"
    assert set(result_fields.split()) <= report["results"][0].keys()
    (finding,) = report["findings"]
    assert finding["blame"] == "server"
    assert finding["protocol"] == "2025-11-25"
    assert finding["suppressed"] is False
    assert finding["trials"] == ["use-legacy/call add"]
    assert json.loads(finding["frame"])["result"]["structuredContent"] == {"sum": 2}
    assert finding["spec"].endswith("/2025-11-25/server/tools#output-schema")
    assert finding["fingerprint"] == mcprig("check", "--json", *BROKEN).findings()[0]["fingerprint"]


def test_a_fault_in_both_eras_is_one_finding():
    (finding,) = mcprig("check", "--json", *stdio("both", "breaks_its_output_schema")).findings()
    assert finding["trials"] == ["use-modern/call add", "use-legacy/call add"]


def test_a_healthy_report_is_short_and_plain_in_a_pipe():
    run = mcprig("check", *stdio())

    assert run.out.splitlines()[0] == "sound 1.0  stdio  2026-07-28, 2025-11-25"
    assert "PASSED" in run.out
    assert "1 of 2 tools called" in run.out
    assert "--tools run" in run.out
    assert len(run.out.splitlines()) < 6
    assert "\x1b" not in run.out
    assert run.err == ""


def in_a_terminal(*words, **env):
    ours, theirs = open_terminal()
    env = os.environ | {"TERM": "xterm"} | env
    with (
        subprocess.Popen([*MCPRIG, *words], stdout=theirs, stderr=theirs, env=env),
        os.fdopen(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        shown = b""
        try:
            while chunk := screen.read(4096):
                shown += chunk
        except OSError:  # how Linux says that the other end has closed
            pass
    return shown.decode()


def test_a_terminal_gets_colour_and_progress_unless_told_otherwise():
    assert "\x1b[1;32mPASSED" in in_a_terminal("check", *stdio("legacy"))
    plain = in_a_terminal("check", *stdio("legacy", "slow_to_start"), NO_COLOR="1")
    assert "waiting for the server to start" in plain
    assert not re.search(r"\x1b\[[\d;]*m", plain)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("over", "eras", "variant"),
    [
        ("stdio", "legacy", "breaks_its_output_schema"),
        ("stdio", "legacy", "dies_of_unknown_methods"),
        ("stdio", "legacy", "dies_of_bad_arguments"),
        ("stdio", "legacy", "contents_without_a_body"),
        ("stdio", "legacy", "ungettable_prompts"),
        ("stdio", "legacy", "python_type_name"),
        ("stdio", "legacy", "returns_its_key"),
        ("stdio", "modern", "tools_vary_by_process"),
        ("http", "legacy", "ended_session_gets_400"),
    ],
)
def test_the_printed_command_reproduces_the_finding(over, eras, variant):
    env = {"API_KEY": "sk-live-12345"}
    with named(over, eras, variant) as server:
        flags = ["--env", "API_KEY=sk-live-12345"] if over == "stdio" else []
        (finding,) = mcprig("check", "--json", *flags, *server).findings()
        line = finding["reproduce"].removeprefix("mcprig ").replace(" ", " --json ", 1)
        again = mcprig(f"{shlex.join(MCPRIG)} {line}", program=["sh", "-c"], env=env)

    assert "sk-live" not in finding["reproduce"]
    assert [other["fingerprint"] for other in again.findings()] == [finding["fingerprint"]]


@pytest.mark.parametrize(
    ("flags", "called"),
    [
        ([], {"add"}),
        (["--tools", "none"], set()),
        (["--tools", "run"], {"add", "wipe"}),
        (["--allow-tool", "w*"], {"add", "wipe"}),
        (["--tools", "run", "--allow-tool", "add", "--deny-tool", "a?d"], {"wipe"}),
    ],
)
def test_only_allowed_tools_ever_run(flags, called):
    run = mcprig("check", *flags, *stdio("both", "logged"))
    assert tools_called() == called
    assert f"{len(called)} of 2 tools called" in run.out


def test_rate_spaces_the_calls_out():
    run = mcprig("check", "--json", "--rate", "5", *stdio("legacy"))
    assert run.json["duration_ms"] >= 600  # one valid call, two invalid ones and an unknown tool


def test_strict_fails_on_warnings_but_not_on_info():
    assert mcprig("check", "--strict", *stdio("legacy", "undescribed")).code == 1
    assert mcprig("check", "--strict", *stdio("legacy", "unknown_tool_like_the_sdks")).code == 0


@pytest.mark.parametrize(("entry", "code"), [("", 0), (":add", 0), (":a*", 0), (":wipe", 1)])
def test_ignore(entry, code):
    run = mcprig("check", "--json", "--ignore", f"structured-content-conforms{entry}", *BROKEN)
    assert run.code == code
    assert run.json["suppressed"] == 1 - code
    assert run.findings()[0]["suppressed"] == (not code)


def test_ignoring_a_server_that_never_started_is_no_pass():
    assert mcprig("check", "--ignore", "server-starts", *stdio("both", "exits_at_start")).code == 3
    with named("http", "both", "needs_token") as server:
        assert mcprig("check", "--ignore", "access-granted", *server).code == 3


def test_a_tool_that_the_named_host_accepts_is_not_listed_under_its_error():
    server = stdio("legacy", "has_names_for_different_hosts")
    run = mcprig("check", "--json", "--probe", "lists", "--host", "openai", *server)
    assert [
        (finding["level"], finding["subject"], [other["subject"] for other in finding["also"]])
        for finding in run.findings()
        if finding["rule"] == "host-tool-name"
    ] == [("error", "a.b", ["c.d"]), ("warning", "3d", [])]


def test_a_refused_token_is_not_met_with_advice_to_pass_one():
    with named("http", "both", "needs_token") as server:
        (finding,) = mcprig("check", "--json", "--header", "Authorization: Bearer stale", *server).findings()
    assert "refused the credentials that were sent" in finding["message"]
    assert "audience" in finding["fix"]


def test_a_baseline_accepts_old_findings_and_not_the_same_fault_in_a_new_tool():
    Path("known.json").write_text(mcprig("check", "--json", *stdio("legacy", "dotted_name")).out)
    accepting = ("check", "--json", "--strict", "--baseline", "known.json")

    assert mcprig(*accepting, *stdio("legacy", "dotted_name")).code == 0
    assert mcprig(*accepting, "--host", "openai", *stdio("legacy", "dotted_name")).code == 1
    run = mcprig(*accepting, *stdio("legacy", "dotted_name", "another_dotted_name"))
    assert {finding["subject"]: finding["suppressed"] for finding in run.findings()} == {
        "notes.search": True,
        "notes.add": False,
    }


@pytest.mark.parametrize(
    ("content", "complaint"), [({"format": 2}, "format 2"), ({"kind": "catalog"}, "not a report")]
)
def test_a_wrong_baseline_is_refused(content, complaint):
    Path("known.json").write_text(json.dumps(content))
    run = mcprig("check", "--json", "--baseline", "known.json", *stdio())
    assert run.code == 2
    assert run.json["kind"] == "error"
    assert run.json["file"] == "known.json"
    assert complaint in run.json["message"]


def test_after_a_crash_the_other_probes_go_on():
    verdicts = mcprig("check", "--json", *stdio("legacy", "dies_in_a_tool")).verdicts()
    assert verdicts["use-legacy/call bomb"] == "failed"
    assert verdicts["use-legacy/read note://1"] == "passed"


def test_a_crash_at_start_shows_the_last_of_stderr():
    assert "RuntimeError: boom" in mcprig("check", *stdio("both", "exits_at_start")).out


@pytest.mark.parametrize(("eras", "starts"), [("legacy", 2), ("modern", 3), ("both", 4)])
def test_as_few_processes_start_as_the_eras_need(eras, starts):
    mcprig("check", *stdio(eras, "logged"))
    assert len(Path("starts").read_text().split()) == starts


def test_a_slow_start_is_no_fault_even_with_a_short_timeout():
    run = mcprig("check", "--json", "--timeout", "2", *stdio("modern", "slow_to_start"))
    assert run.code == 0
    assert run.findings() == []


def test_a_server_that_answers_discovery_only_to_say_that_it_is_legacy():
    run = mcprig("check", "--json", *stdio("legacy", "discovers_as_legacy"))
    assert run.code == 0
    assert run.findings() == []
    assert run.json["servers"][0]["protocol"] == "2025-11-25"
    assert (
        "2026-07-28"
        not in mcprig("inspect", "--json", "--revisions", *stdio("legacy", "discovers_as_legacy")).json[
            "revisions"
        ]
    )


def test_a_probe_that_does_not_apply_is_no_pass():
    assert mcprig("check", "--probe", "origin", *stdio()).code == 3


@pytest.mark.parametrize("variant", ["one_at_a_time", "locks_when_first_used"])
def test_a_server_that_runs_only_once_at_a_time_passes(variant):
    run = mcprig("check", "--json", *stdio("both", variant))
    assert run.code == 0
    assert run.findings() == []
    assert len(run.json["servers"]) == 2


@pytest.mark.slow
def test_ten_thousand_tools_are_within_the_limits_and_flags_move_them():
    server = stdio("legacy", "ten_thousand_tools")
    run = mcprig("check", "--json", *server)
    assert run.code == 0
    assert run.json["coverage"]["tools"]["listed"] == 10_000
    assert run.peak_mb < 300
    assert "--max-items" in mcprig("check", "--json", "--max-items", "9999", *server).findings()[0]["fix"]


@pytest.mark.parametrize("number", STOP_SIGNALS)
@pytest.mark.parametrize("variant", ["freezes_when_listing", "never_answers"])
def test_a_signal_ends_everything_and_reports_what_had_finished(number, variant, folder):
    words = ["check", "--json", *stdio("legacy", "logged", "will_not_die", variant)]
    with subprocess.Popen(
        [*MCPRIG, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE, **INTERRUPTIBLE
    ) as process:
        awaited = b"tools/list" if variant == "freezes_when_listing" else b"initialize"
        wait_until(lambda: Path("received").exists() and awaited in Path("received").read_bytes())
        stop(process, number)
        wait_until(lambda: len(processes_in(folder)) < 9)  # then a second one, in the middle of the clean-up
        stop(process, number)
        out, err = process.communicate(timeout=20)

    report = json.loads(out)
    assert process.returncode == 130
    assert report["interrupted"] is True
    assert report["verdict"] == "inconclusive"
    assert err == b""
    assert (report["summary"]["passed"] > 0) == (variant == "freezes_when_listing")
    assert processes_in(folder) == []


def test_help_imports_nothing_heavy():
    run = mcprig("check", "--help", program=[sys.executable, "-X", "importtime", "-m", "mcprig"])
    assert "mcprig check -- npx" in run.out
    assert not [name for name in ("asyncio", "aiohttp", "jsonschema_rs", "psutil") if f" {name}\n" in run.err]
