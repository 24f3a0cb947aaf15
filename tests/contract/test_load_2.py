"""A finished load with a timeline, a killed one and two shards still open. load_2/ is never made anew."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from mcprig.core.jsonvalue import projected
from tests.support import mcprig
from tests.web.support import Visitor


def test_the_history_has_their_charts_and_the_shards_timelines_merge(folder, ui):
    shutil.copytree(Path(__file__).with_name("load_2"), folder, dirs_exist_ok=True)
    Path(".mcprig").mkdir()
    with closing(sqlite3.connect(".mcprig/history.db")) as database:
        database.executescript(Path("history.sql").read_text(encoding="utf-8"))
        ids = [id for (id,) in database.execute("SELECT id FROM runs")]
    before, visitor = json.loads(Path("report.json").read_bytes()), Visitor(ui())

    merged = mcprig("merge", "shard-1.json", "shard-2.json", "--json").json["load"]

    assert projected(mcprig("show", before["run"], "--json").json, before) == before  # fields may be added
    assert [visitor.get(f"/runs/{id}")[1].count('<svg role="img"') for id in ids] == [4, 4]
    assert sum(each["calls"] for each in merged["timeline"]) == merged["calls"] == 12
