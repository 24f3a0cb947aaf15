"""What may take the place of a good baseline."""

from pathlib import Path

import pytest

from tests.support import mcprig, stdio, write_spec

ADD = "call: add, with: {a: 5, b: 2}, expect: {snapshot: true}"
BASELINE = Path("__snapshots__/mcprig/adds.json")
UPDATE = ("run", "--json", "--update-snapshots")


@pytest.fixture
def good(monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    write_spec(f"- {{name: adds, {ADD}}}", ("legacy",))
    assert mcprig("run").code == 0
    return BASELINE.read_bytes()


@pytest.mark.parametrize(
    "fault", ["breaks_its_output_schema", "logs_each_request_as_json", "prints_a_banner"]
)
def test_a_result_that_broke_a_rule_becomes_no_baseline(good, fault):
    broken = stdio("legacy", "subtracts", fault)

    assert mcprig(*UPDATE, *broken).code == 1
    assert BASELINE.read_bytes() == good
    BASELINE.unlink()
    assert mcprig("run", *broken).code == 1
    assert not (BASELINE.exists())


def test_an_update_keeps_the_mode_and_leaves_a_read_only_baseline(good):
    changed = stdio("legacy", "subtracts")
    BASELINE.chmod(0o444)
    refused = mcprig(*UPDATE, *changed)
    assert refused.code != 0
    assert "read-only" in refused.out
    assert BASELINE.read_bytes() == good

    BASELINE.chmod(0o600)
    mode = BASELINE.stat().st_mode
    assert mcprig(*UPDATE, *changed).code == 0
    assert BASELINE.read_bytes() != good
    assert BASELINE.stat().st_mode == mode


def test_a_baseline_that_is_saved_during_the_run_stays(good):
    write_spec(f"- {{name: adds, setup: [{{exec: [sh, -c, 'echo >> {BASELINE}']}}], {ADD}}}", ("legacy",))
    finished = mcprig(*UPDATE, *stdio("legacy", "subtracts"))

    assert finished.code != 0
    assert BASELINE.read_bytes() == good + b"\n"
    assert '"sum": 0' in Path(f"{BASELINE}.new").read_text()
