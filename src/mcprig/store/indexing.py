"""Keeps the tables that the pages read in step with the history. They hold nothing of their own."""

import sqlite3
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct, structs

from mcprig.core.counts import Costs, Counts
from mcprig.core.finding import Level
from mcprig.core.outline import RunOutline
from mcprig.core.results import KILLED, TrialResult, TrialStatus
from mcprig.core.scores import column_of

COUNTS, COSTS = Counts.__struct_fields__, Costs.__struct_fields__
_RUN = "run INTEGER NOT NULL REFERENCES runs (number) ON DELETE CASCADE"
_TABLES = f"""
CREATE TABLE indexed (run INTEGER, batch INTEGER);
INSERT INTO indexed VALUES (0, 0);
CREATE TABLE trials ({_RUN}, id, test, name, suite, agent, model, repeat, status, is_notable,
    {", ".join(COSTS)}, batch, PRIMARY KEY (run, id)) WITHOUT ROWID;
CREATE INDEX trials_by_cell ON trials (run, test, agent, model, status);
CREATE INDEX trials_under_way ON trials (run) WHERE status = 'running';
CREATE TABLE tests (number INTEGER PRIMARY KEY, {_RUN}, test, name, suite, is_notable DEFAULT 0,
    UNIQUE (test, run));
CREATE INDEX tests_in_order ON tests (run, number);
CREATE INDEX notable_tests ON tests (run, number) WHERE is_notable;
CREATE TABLE entrants ({_RUN}, agent, model, UNIQUE (run, agent, model));
CREATE TABLE planned ({_RUN}, suite, trials, PRIMARY KEY (run, suite)) WITHOUT ROWID;
CREATE TABLE suites ({_RUN}, suite, {", ".join(COUNTS + COSTS)}, PRIMARY KEY (run, suite)) WITHOUT ROWID;
CREATE INDEX suites_by_run ON suites (suite, run)
"""
_LAST_MADE = "suites_by_run"  # give it another name when the tables change, and they are made anew
_BATCHES_AT_ONCE = 200
_NO_COST = structs.astuple(Costs())


def sum_of(field: str) -> str:
    """SQL for one field of `Counts` or `Costs`. One unknown cost makes the sum unknown."""
    if field in ("is_estimated", "has_model"):
        return f"coalesce(max({field}), 0)"
    return f"CASE WHEN count({field}) = count(*) THEN round(total({field}), 10) END"


class _FindingLevel(Struct):
    level: Level
    suppressed: bool = False


class _TrialSummary(Struct):
    """A stored trial without the parts that are slow to decode."""

    result: TrialResult
    findings: list[_FindingLevel]


class Indexer:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._touched: dict[int, set[str]] = {}  # by run, the tests that have new trials

    def is_behind(self) -> bool:
        newer = "(SELECT max(number) FROM runs) > run OR (SELECT max(number) FROM batches) > batch"
        return not self._has_tables() or bool(
            self._db.execute(f"SELECT 1 FROM indexed WHERE {newer}").fetchall()
        )

    def catch_up(self) -> None:
        """Indexes some of what is new. It must be called in a transaction."""
        db = self._db
        if not self._has_tables():
            for table in ("indexed", "trials", "tests", "entrants", "planned", "suites"):
                db.execute(f"DROP TABLE IF EXISTS {table}")
            for statement in _TABLES.split(";"):
                db.execute(statement)
        ((last_run, last_batch),) = db.execute("SELECT run, batch FROM indexed")
        for last_run, outline in db.execute("SELECT number, outline FROM runs WHERE number > ?", (last_run,)):  # noqa: B020
            self._add_plan(last_run, msgspec.msgpack.decode(outline, type=RunOutline))
        query = """SELECT batches.number, runs.number, json_extract(CAST(header AS TEXT), '$.label'), trials
            FROM batches JOIN runs ON id = run WHERE batches.number > ? ORDER BY 1 LIMIT ?"""
        for last_batch, run, label, batch in db.execute(query, (last_batch, _BATCHES_AT_ONCE)):  # noqa: B020
            trials = msgspec.msgpack.decode(batch, type=list[_TrialSummary])
            self._add(run, [(*_columns_of(each, label), last_batch) for each in trials])
        for run, tests in self._touched.items():
            self._forget_vanished_trials(run)
            self._update_totals(run, tests)
        self._touched.clear()
        db.execute("UPDATE indexed SET run = ?, batch = ?", (last_run, last_batch))

    def _has_tables(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (_LAST_MADE,)).fetchall())

    def _add_plan(self, run: int, outline: RunOutline) -> None:
        self._add(run, [(*each, TrialStatus.WAITING, False, *_NO_COST, None) for each in outline.planned])
        sizes = Counter(each[3] for each in outline.planned) + Counter(outline.unnamed)
        self._db.executemany(f"INSERT INTO planned VALUES ({run}, ?, ?)", sizes.items())
        zeros = ", 0" * len(COUNTS + COSTS)
        self._db.executemany(f"INSERT INTO suites VALUES ({run}, ?{zeros})", zip(outline.unnamed))

    def _add(self, run: int, rows: Sequence[Sequence[Any]]) -> None:
        execute_many = self._db.executemany
        execute_many(f"INSERT OR REPLACE INTO trials VALUES ({run}{', ?' * (10 + len(COSTS))})", rows)
        execute_many(
            f"INSERT OR IGNORE INTO tests (run, test, name, suite) VALUES ({run}, ?, ?, ?)",
            (row[1:4] for row in rows),
        )
        execute_many(
            f"INSERT OR IGNORE INTO entrants VALUES ({run}, ?, ?)", dict.fromkeys(row[4:6] for row in rows)
        )
        self._touched.setdefault(run, set()).update(row[1] for row in rows)

    def _forget_vanished_trials(self, run: int) -> None:
        """A probe that was under way may turn out not to be needed, and then has no result."""
        vanished = """DELETE FROM trials INDEXED BY trials_under_way WHERE run = ? AND status = 'running'
            AND NOT EXISTS (SELECT * FROM batches WHERE number = batch) RETURNING test"""
        has_no_trial = "NOT EXISTS (SELECT * FROM trials WHERE run = ?1 AND test = ?2)"
        for (test,) in self._db.execute(vanished, (run,)).fetchall():
            self._db.execute(
                f"DELETE FROM tests WHERE run = ?1 AND test = ?2 AND {has_no_trial}", (run, test)
            )

    def _update_totals(self, run: int, tests: set[str]) -> None:
        condition = "run = ?1 AND test = ?2"
        notable = f"SELECT max(is_notable) FROM trials INDEXED BY trials_by_cell WHERE {condition}"
        self._db.executemany(
            f"UPDATE tests SET is_notable = ({notable}) WHERE {condition}", ((run, test) for test in tests)
        )
        sums = [*(f"sum(status = '{name}')" for name in COUNTS), *map(sum_of, COSTS)]
        query = f"SELECT run, suite, {', '.join(sums)} FROM trials WHERE run = ? GROUP BY suite"
        self._db.execute(f"INSERT OR REPLACE INTO suites {query}", (run,))
        # The tests that the outline only counts have no rows to wait in.
        self._db.execute(
            f"""UPDATE suites SET waiting = waiting + max(0, trials - ({" + ".join(COUNTS)})) FROM planned
            WHERE suites.run = ? AND planned.run = suites.run AND planned.suite = suites.suite""",
            (run,),
        )


def _columns_of(trial: _TrialSummary, label: str) -> tuple[Any, ...]:
    result = trial.result
    status = TrialStatus.RUNNING if result.reason == KILLED else result.status
    is_notable = status not in (TrialStatus.PASSED, TrialStatus.SKIPPED) or any(
        each.level is not Level.INFO and not each.suppressed for each in trial.findings
    )
    identity = (result.id, result.case, result.name, result.file or label, *column_of(result), result.repeat)
    return (*identity, status, is_notable, *structs.astuple(Costs.of_trial(result)))
