"""A run of `ready`, with its checklists and hints. ready_1/ is never made anew."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from mcprig.core.jsonvalue import projected
from tests.support import mcprig


def test_the_run_opens_and_its_report_merges_with_all_that_it_had(folder):
    shutil.copytree(Path(__file__).with_name("ready_1"), folder, dirs_exist_ok=True)
    Path(".mcprig").mkdir()
    with closing(sqlite3.connect(".mcprig/history.db")) as database:
        database.executescript(Path("history.sql").read_text(encoding="utf-8"))
    report = json.loads(Path("report.json").read_bytes())
    before = {name: report[name] for name in ("verdict", "checklists", "hints", "findings")}

    assert projected(mcprig("show", "--json").json, before) == before  # fields may be added
    assert projected(mcprig("merge", "report.json", "--json").json, before) == before
    assert '"openWorldHint": true' in mcprig("show").out
