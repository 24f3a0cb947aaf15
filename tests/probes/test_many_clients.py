"""What the probes of overlapping calls and of two clients let pass, leave out and send."""

import json
import sys
import time
from collections import Counter
from itertools import cycle
from pathlib import Path

import pytest

from mcprig.core.client_evidence import foreign_mark
from tests.rules.records import frame
from tests.servers.over_http import serving
from tests.servers.slow_tool import LONG_WORK, find
from tests.servers.variants import before, build
from tests.support import ROOT, mcprig, named, processes_in, quick_if

OF_TWO = {"second-client", "two-clients"}
INTERRUPTED = {"overlapping-calls", "cancel", "hang-up"}
PROBES = (*OF_TWO, *INTERRUPTED, "slow-call", "resume")
ONLY_THESE = [word for name in PROBES for word in ("--probe", name)]


def passed(run):
    return {result["name"] for result in run.json["results"] if result["verdict"] == "passed"}


def count_calls(server):
    calls = Counter()
    before(server, "tools/call", lambda request: calls.update([request.params["name"]]))
    return calls


@pytest.mark.parametrize(
    ("over", "eras", "name", "looked_at"),
    [
        quick_if(True, "http", "legacy", "resumes_its_streams", {*OF_TWO, *INTERRUPTED, "resume"}),
        quick_if(True, "http", "legacy", "lists_what_all_have_asked", OF_TWO),
        quick_if(False, "http", "both", "takes_a_while", OF_TWO | INTERRUPTED),
        quick_if(False, "sse", "legacy", "takes_a_while", OF_TWO | INTERRUPTED),
        quick_if(False, "stdio", "both", "takes_a_while", {"overlapping-calls", "cancel"}),
        quick_if(False, "http", "both", "takes_a_second", {"slow-call"}),
        quick_if(False, "stdio", "legacy", "takes_a_second", {"slow-call"}),
        quick_if(False, "stdio", "legacy", "gives_a_child_its_own_stdin", {"overlapping-calls"}),
        quick_if(False, "http", "legacy", "tells_the_previous_title", OF_TWO),
        quick_if(False, "http", "legacy", "tosses_a_coin", OF_TWO),
        quick_if(False, "http", "legacy", "tells_every_client_of_a_change", OF_TWO),
        quick_if(False, "http", "legacy", "is_too_busy_for_a_second_call", OF_TWO | INTERRUPTED),
        quick_if(False, "http", "legacy", "has_room_for_one_session", INTERRUPTED),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_healthy_twin_passes(over, eras, name, looked_at):
    with named(over, eras, name) as server:
        run = mcprig("check", "--json", "--strict", *ONLY_THESE, *server)

    assert run.findings() == []
    assert run.code == 0
    assert passed(run) >= looked_at


def test_with_nothing_to_call_the_trials_are_skipped_with_the_reason():
    server = build("legacy")
    server.capabilities = {"tools": {}}
    calls = count_calls(server)
    with serving(server) as url:
        run = mcprig("check", "--json", "--tools", "none", *ONLY_THESE, url)

    reasons = {each["name"]: each["reason"] for each in run.json["results"] if each["verdict"] == "skipped"}
    assert reasons.keys() == set(PROBES) - {"second-client"}
    assert all("may be asked for twice" in reason for reason in reasons.values())
    assert calls == {}
    assert server.seen[0].server.sessions == {}


@pytest.mark.parametrize(
    ("annotations", "is_repeated"),
    [
        quick_if(True, {"readOnlyHint": False}, False),
        quick_if(False, {"idempotentHint": True}, False),
        quick_if(False, {"idempotentHint": True, "destructiveHint": False}, True),
        quick_if(False, {}, True),
    ],
    ids=str,
)
def test_a_tool_that_may_write_is_called_once_unless_more_calls_change_nothing(annotations, is_repeated):
    server = build("legacy")
    find(server, seconds=LONG_WORK, annotations=annotations)
    calls = count_calls(server)
    with serving(server) as url:
        run = mcprig("check", "--json", "--tools", "run", "--probe", "tools", *ONLY_THESE, url)

    assert run.code == 0
    assert calls["wipe"] == 1
    assert (calls["find"] > 1) == is_repeated


@pytest.mark.slow
def test_a_remote_server_gets_only_a_few_more_requests():
    server = build("legacy")
    for number in range(30):
        server.tool(f"add_{number}", server.run_add, inputSchema=server.add["inputSchema"])
    with serving(server) as url:
        mcprig("check", "--probe", "tools", url)
        without = len(server.seen)
        remote = "import mcprig.cli, mcprig.probes as p; p.ProbeContext.is_remote = True; mcprig.cli.main()"
        run = mcprig("check", "--probe", "tools", *ONLY_THESE, url, program=[sys.executable, "-c", remote])

    assert run.code == 0
    assert len(server.seen) - 2 * without <= 50


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("takes_a_while", []),
        ("keeps_only_its_newest_session", ["sessions-isolated"]),
        ("crashes_when_cancelled_work_ends", ["server-stays-up"]),
    ],
)
def test_two_clients_share_the_http_server_that_mcprig_starts(name, rules, folder):
    command = [sys.executable, str(ROOT / "tests/servers/over_a_port.py"), "${port}", name]
    server = {"command": command, "url": "http://127.0.0.1:${port}/mcp"}
    Path("spec.yaml").write_text(json.dumps({"server": server, "tests": [{"name": "a", "call": "add"}]}))
    run = mcprig("check", "--json", "--spec", "spec.yaml", *ONLY_THESE)

    assert [finding["rule"] for finding in run.findings()] == rules
    assert processes_in(folder) == []


@pytest.mark.parametrize(
    ("members", "found"),
    [
        ({"result": {"text": "THEIRS1"}}, "theirs1"),
        ({"result": {"text": "ours1 theirs1"}}, None),
        ({"result": {}}, None),
        ({"method": "notifications/message", "params": {"data": "theirs1"}}, "theirs1"),
        ({"method": "notifications/resources/updated", "params": {"uri": "a://theirs1"}}, None),
    ],
)
def test_a_frame_is_foreign_with_anothers_mark_and_not_its_own(members, found):
    assert foreign_mark(frame(**members), "ours1", ["theirs1"]) == found


@pytest.mark.slow
def test_a_ping_that_is_slow_by_chance_does_not_rule_the_interruptions_out():
    server, delays = build("legacy"), cycle([LONG_WORK, LONG_WORK, 0])
    find(server, seconds=LONG_WORK)
    before(server, "ping", lambda request: time.sleep(next(delays)))
    with serving(server) as url:
        run = mcprig("check", "--json", "--probe", "cancel", "--probe", "hang-up", url)

    assert passed(run) >= {"cancel", "hang-up"}
