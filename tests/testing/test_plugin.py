"""The pytest plugin, in a pytest of its own."""

import json
import shlex
import sys
from pathlib import Path
from textwrap import dedent
from xml.etree import ElementTree

import pytest

from tests.support import ROOT, command, mcprig, processes_in, write_spec

SOUND = shlex.join(command("both", "interactive", "logged"))


def run_pytest(source=None, *flags, ini="", env=None):
    Path("pytest.ini").write_text(f"[pytest]\n{ini}\n")
    if source:
        Path("test_it.py").write_text("import pytest, mcprig\n" + dedent(source))
    run = mcprig(
        "--junitxml=out.xml",
        "-p",
        "no:cacheprovider",
        *flags,
        program=[sys.executable, "-m", "pytest"],
        env={"PYTHONIOENCODING": "utf-8"} | (env or {}),  # on Windows, pytest would write in the code page
    )
    cases = ElementTree.parse("out.xml").iter("testcase")
    run.outcomes = {case.get("name"): next((child.tag for child in case), "passed") for case in cases}
    return run


@pytest.mark.slow
def test_the_marker_beats_the_flag_which_beats_the_ini_option(folder):
    source = f"""
        def test_default(mcp_server):
            print("speaks", mcp_server.info.protocol)

        @pytest.mark.mcprig({command("2025-03-26")})
        def test_marked(mcp_server):
            assert mcp_server.info.protocol == "2025-03-26"
    """
    ini = f"mcprig_server = {shlex.join(command('legacy'))}"
    for flags, spoken in (([], "2025-11-25"), (["--mcprig-server", SOUND], "2026-07-28")):
        run = run_pytest(source, "-s", *flags, ini=ini)
        assert run.code == 0, run.out
        assert f"speaks {spoken}" in run.out, run.out
    assert "mcp_server needs a server" in run_pytest(source).out
    assert processes_in(folder) == []


def test_tests_share_a_process_but_not_a_history_unless_they_ask_for_their_own():
    source = """
        def test_first(mcp_server):
            assert mcp_server.call("count").text == "1"

        def test_second(mcp_server):
            assert (mcp_server.history, mcp_server.call("count").text) == ([], "2")

        @pytest.mark.mcprig(isolate=True, env={"A": "marked"})
        def test_alone(mcp_server):
            assert mcp_server.call("count").text == "1"
            env = mcp_server.call("environment").data["env"]
            assert env == mcprig.containing({"A": "marked", "B": "ini"})
    """
    run = run_pytest(source, ini=f"mcprig_server = {SOUND}\nmcprig_env = B=ini")
    assert run.code == 0, run.out


def test_a_failure_shows_a_diff_the_frames_and_stderr_and_is_in_the_history():
    source = """
        def test_before(mcp_server):
            mcp_server.call("count")

        def test_fails(mcp_server):
            mcp_server.call("complain")
            assert mcp_server.call("add", a=1, b=2).data == mcprig.containing({"sum": 4})
    """
    run = run_pytest(source, "--mcprig-server", SOUND)

    assert run.outcomes == {"test_before": "passed", "test_fails": "failure"}
    for shown in ("$.sum is 3, expected 4", '"name":"add","arguments":{"a":1,"b":2}', "disk is full"):
        assert shown in run.out
    assert '"name":"count"' not in run.out
    assert "disk is full" in mcprig("show", "last", "test_fails").out


def test_a_broken_rule_fails_the_test_that_caused_it_and_no_other():
    source = """
        def test_before(mcp_server):
            mcp_server.read("note://1")

        def test_breaks(mcp_server):
            mcp_server.call("add", a=1, b=2)

        def test_after(mcp_server):
            mcp_server.read("note://1")
    """
    run = run_pytest(source, "--mcprig-server", shlex.join(command("both", "breaks_its_output_schema")))
    assert run.outcomes == {"test_before": "passed", "test_breaks": "failure", "test_after": "passed"}
    assert "structured-content-conforms" in run.out
    assert "mcprig/testing" not in run.out


@pytest.mark.parametrize("flags", [[], ["-n", "2"]], ids=["alone", "xdist"])
def test_a_spec_is_an_item_for_each_test_and_runs_once_in_order(flags):
    counts = "".join(f"- {{name: count {n}, call: count, expect: {{text: {n}}}}}\n" for n in range(1, 7))
    others = """- {name: wrong, call: add, with: {a: 1, b: 2}, expect: {data: {sum: 4}}}
- {name: later, skip: not yet, call: crash}
- {name: known, xfail: true, call: add, with: {a: 1, b: 1}, expect: {data: {sum: 3}}}
- {name: left out, tags: [slow], call: crash}"""
    write_spec(counts + others, ("both", "interactive", "logged"), name="a.rig.yaml")
    run = run_pytest(None, "-k", "not slow", *flags)

    passed = {f"count {number}": "passed" for number in range(1, 7)}
    assert run.outcomes == passed | {"wrong": "failure", "later": "skipped", "known": "skipped"}
    assert "a.rig.yaml:9" in run.out
    assert "1 xfailed" in run.out
    assert "MCP frames" in run.out
    assert len(Path("starts").read_text("utf-8").split()) == 1


def test_a_wrong_spec_is_a_collection_error():
    write_spec("- {name: t, cal: add}", name="a.rig.yaml")
    run = run_pytest()
    assert run.code == 2
    assert "a.rig.yaml:3: unknown key 'cal'" in run.out


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["-n", "2"]], ids=["alone", "xdist"])
def test_the_check_is_an_item_for_each_probe(flags):
    faulty = shlex.join(command("both", "breaks_its_output_schema"))
    run = run_pytest(None, "--mcprig-check", "--mcprig-server", faulty, *flags)
    assert [name for name, outcome in run.outcomes.items() if outcome == "failure"] == ["tools"]
    assert run.outcomes["lists"] == "passed"
    assert run.outcomes["origin"] == "skipped"


def test_a_selected_probe_fails_if_the_server_does_not_start():
    run = run_pytest(None, "-k", "completion", ini="mcprig_server = false\nmcprig_check = true")
    assert run.outcomes == {"completion": "failure"}
    assert "server-starts" in run.out


@pytest.mark.slow
def test_async_tests_under_either_plugin():
    source = f"""
        pytestmark = pytest.mark.mcprig("{ROOT}/examples/notes_server.py:server")

        @pytest.mark.asyncio
        async def test_asyncio(async_mcp_server):
            assert await async_mcp_server.call("get_note", id=1)

        @pytest.mark.anyio
        async def test_anyio(async_mcp_server):
            assert await async_mcp_server.call("get_note", id=1)
    """
    run = run_pytest(source, "-W", "error", ini="asyncio_default_fixture_loop_scope = function")
    assert run.outcomes == dict.fromkeys(
        ["test_asyncio", "test_anyio[asyncio]", "test_anyio[trio]"], "passed"
    ), run.out


@pytest.mark.slow
def test_snapshots_are_named_after_their_test():
    source = """
        import os

        def test_echo(mcp_server):
            for word in ("same", os.environ["WORD"]):
                mcprig.expect(mcp_server.call("echo", word=word)).to_match_snapshot()
    """
    codes = [
        run_pytest(source, "--mcprig-server", SOUND, *flags, env={"WORD": word, "CI": ""}).code
        for word, flags in (("a", []), ("b", []), ("b", ["--mcprig-update-snapshots"]), ("b", []))
    ]
    assert codes == [0, 1, 0, 0]
    assert json.loads(Path("__snapshots__/test_it/test_echo-2.json").read_text("utf-8"))["snapshot"][
        "data"
    ] == {"word": "b"}


def test_a_run_that_does_not_use_it_loads_and_leaves_nothing():
    source = """
        import sys

        def test_light():
            ours = [name for name in sys.modules if name.startswith(("mcprig.", "msgspec"))]
            loaded = {name.rpartition(".")[2] for name in ours}
            assert loaded == {"core", "version", "flags", "testing", "plugin", "scope"}
    """
    assert run_pytest(source).code == 0
    assert not (Path(".mcprig").exists())


def test_a_check_that_was_not_awaited_fails():
    source = """
        from hypothesis import strategies

        def test_forgets():
            async def holds(number):
                return False

            mcprig.for_all(strategies.integers(), holds)
    """
    run = run_pytest(source)
    assert run.code == 1
    assert "was not awaited" in run.out


def test_a_request_that_was_not_awaited_and_a_failed_suite_that_nobody_read_fail():
    source = """
        def run(server, total):
            case = mcprig.Case("adds", {"a": 1, "b": 2}, expected={"sum": total})
            return mcprig.Suite("sums", [case], tool="add").run(server)

        @pytest.fixture
        def for_later(mcp_server):
            return run(mcp_server, 4)

        def test_unawaited(async_mcp_server):
            assert async_mcp_server.call("add")

        def test_unread(mcp_server):
            run(mcp_server, 4)

        def test_sound(mcp_server, for_later):
            run(mcp_server, 3)
            assert run(mcp_server, 4).failed == 1
    """
    run = run_pytest(source, "--mcprig-server", SOUND)
    assert run.outcomes == {"test_unawaited": "failure", "test_unread": "failure", "test_sound": "passed"}
    assert "AsyncClient.call() was not awaited" in run.out
    assert "failed adds: " in run.out


def test_an_interrupted_run_is_not_kept_as_passed():
    source = """
        def test_first(mcp_server):
            mcp_server.list_tools()

        def test_second(mcp_server):
            raise KeyboardInterrupt
    """
    run_pytest(source, "--mcprig-server", SOUND)
    assert mcprig("show", "last", "--json").json["interrupted"]


def test_xfail_excuses_only_the_failure_of_its_own_test():
    source = f"""
        import psutil
        from tests.support import wait_until

        pytestmark = pytest.mark.xfail(reason="a known bug")

        @pytest.mark.mcprig({command("legacy", "exits_at_start")})
        def test_no_server(mcp_server): ...

        @pytest.mark.mcprig({command("legacy", "exits_at_start")})
        @pytest.mark.xfail(raises=mcprig.ServerFault)
        def test_that_names_it(mcp_server): ...

        def test_no_such_tool(mcp_server):
            mcp_server.call("ad")

        def test_own_failure(mcp_server):
            assert mcp_server.call("add", a=1, b=1).data == 3

        def test_last():
            (server,) = (each for each in psutil.Process().children() if "over_stdio" in str(each.cmdline()))
            server.kill()
            wait_until(lambda: not server.is_running())
            assert False
    """
    run = run_pytest(source, "--mcprig-server", SOUND, "-rfEx", env={"PYTHONPATH": str(ROOT)})

    assert run.code == 1
    del run.outcomes["test_last"]  # it has two: its own, and its teardown's
    assert run.outcomes == {
        "test_no_server": "error",
        "test_that_names_it": "skipped",
        "test_no_such_tool": "failure",
        "test_own_failure": "skipped",
    }
    assert "ERROR test_it.py::test_last" in run.out
    assert mcprig("show", "--json").verdicts()["test_it.py::test_last [teardown]"] == "failed"


def test_the_history_has_no_pass_for_a_pytest_run_that_failed():
    source = """
        def test_server(mcp_server):
            assert mcp_server.call("add", a=1, b=1)

        def test_other():
            assert False
    """
    assert run_pytest(source, "--mcprig-server", SOUND).code == 1
    assert mcprig("show", "--json").json["verdict"] == "inconclusive"


def test_a_run_under_xdist_is_one_run_in_the_history():
    source = """
        def test_passes(mcp_server):
            mcp_server.call("count")

        def test_fails(mcp_server):
            assert not mcp_server.call("add", a=1, b=2, key="sk-4f9a-Zq71")
    """
    run_pytest(source, "-n", "2", ini=f"mcprig_server = {SOUND}\nmcprig_env = API_KEY=sk-4f9a-Zq71")
    assert mcprig("show", "last", "--json").by_name() == {"test_passes": "passed", "test_fails": "failed"}
    shown = mcprig("show", "last", "test_fails").out
    assert '"name":"add"' in shown
    assert "4f9a" not in shown


def test_an_expectation_with_no_matcher_fails_and_an_xfail_test_writes_no_snapshot():
    source = """
        def test_bare(mcp_server):
            mcprig.expect(mcp_server.call("count"))

        def test_asserted(mcp_server):
            assert mcprig.expect(mcp_server.call("count"))

        def test_not_called(mcp_server):
            assert mcprig.expect(mcp_server.call("count")).to_have_no_error

        def test_called(mcp_server):
            assert mcprig.expect(mcp_server.call("count")).to_have_no_error()

        @pytest.mark.xfail
        def test_known(mcp_server):
            mcprig.expect(mcp_server.call("count")).to_match_snapshot()

        @pytest.mark.xfail(False, reason="elsewhere")
        def test_sound(mcp_server):
            mcprig.expect(mcp_server.call("count")).to_match_snapshot()
    """
    run = run_pytest(source, "--mcprig-server", SOUND, "--mcprig-update-snapshots")
    failed = dict.fromkeys(("test_bare", "test_asserted", "test_not_called"), "failure")
    assert run.outcomes == failed | {"test_called": "passed", "test_known": "skipped", "test_sound": "passed"}
    assert [path.stem for path in Path("__snapshots__").rglob("*.json")] == ["test_sound"]


def test_an_update_does_not_hide_a_shared_snapshot_and_a_missing_notification_is_the_servers():
    source = """
        @pytest.mark.parametrize("word", "ab")
        def test_echo(mcp_server, word):
            mcprig.expect(mcp_server.call("echo", word=word)).to_match_snapshot("echo")

        def test_waits(mcp_server):
            mcp_server.wait_for_notification("notifications/tools/list_changed", timeout=0.01)
    """
    run = run_pytest(source, "--mcprig-server", SOUND, "--mcprig-update-snapshots")
    assert "2 failed, 1 passed" in run.out
    assert "give each snapshot its own name" in run.out
    explained = mcprig("explain").out
    assert "test_waits" in explained
    assert "blame: evidence" not in explained


def test_the_history_has_the_cause_of_each_way_to_fail():
    source = """
        import os

        def test_lost_field(mcp_server):
            mcp_server.call("add", a=1, b=2).data["total"]

        def test_no_refusal(mcp_server):
            with pytest.raises(ValueError):
                mcp_server.call("count")

        def test_subtests(mcp_server, subtests):
            for total in (4, 3):
                with subtests.test():
                    assert mcp_server.call("add", a=1, b=2).data["sum"] == total

        def test_own_variable(mcp_server):
            os.environ["NOT_SET_" + mcp_server.call("count").text]

        def test_no_matcher(mcp_server):
            mcprig.expect(mcp_server.call("count"))
    """
    run_pytest(source, "--mcprig-server", SOUND)
    report = json.loads(mcprig("show", "--json").out)
    assert report["summary"]["total"] == report["summary"]["failed"] == 5
    assert {each["trials"][0].partition("::test_")[2]: each["blame"] for each in report["findings"]} == {
        "lost_field": "server",
        "no_refusal": "server",
        "subtests": "server",
        "own_variable": "test",
        "no_matcher": "test",
    }
    assert report["results"][0]["reason"] == "KeyError: 'total'"
