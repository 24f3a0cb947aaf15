"""A gate's specs and catalog, reports with evidence, and a merged run. gate_1/ is never made anew."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import ON_PATH, ROOT, mcprig


@pytest.fixture(autouse=True)
def samples(folder):
    shutil.copytree(Path(__file__).with_name("gate_1"), folder, dirs_exist_ok=True)
    Path(".mcprig").mkdir()
    with closing(sqlite3.connect(".mcprig/history.db")) as database:
        database.executescript(Path("history.sql").read_text(encoding="utf-8"))


def test_the_merged_run_opens_and_its_shards_merge_into_the_same():
    stored = mcprig("show", "--json")
    merged = mcprig("merge", "shard-1.json", "shard-2.json", "--json")

    assert [each["verdict"] for each in stored.json["by_server"]] == ["passed", "failed"]
    assert merged.json["by_server"] == stored.json["by_server"]
    assert Path(merged.json["results"][-1]["files"][0]).read_bytes().startswith(b"\x89PNG")
    assert "Water the plants" in mcprig("show", "last", "not there").out
    assert mcprig("diff", "previous", "last").out.startswith("PASSED  no changes")


def test_a_reports_digests_fit_the_frames_of_the_same_answers():
    changes = mcprig("diff", "report.json", "last", "--json").json["changes"]
    assert [each["subject"] for each in changes if each["breaking"]] == [
        "tasks.rig.yaml::shows a task that is not there"
    ]


@pytest.mark.slow
def test_the_catalog_and_its_accepted_break_still_hold():
    shutil.copytree(ROOT / "examples", "examples")
    run = mcprig("run", "notes.rig.yaml", "--json", env=ON_PATH)
    assert (run.code, run.json["suppressed"]) == (0, 1)
