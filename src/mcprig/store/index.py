"""An index with a row for each stored trial, so that a web page reads only what it shows.

It is built from the history's batches when a page first needs it, so it does not slow a run.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from mcprig.core.finding import Level
from mcprig.core.results import TrialResult, Verdict
from mcprig.core.scores import Column, Grid, GridCell
from mcprig.core.transcript import Usage
from mcprig.store.history import History
from mcprig.store.records import RunHeader, RunOutline, StoredTrial

PENDING = "pending"
_RUN_COLUMN = "run INTEGER NOT NULL REFERENCES runs (number) ON DELETE CASCADE"
_TABLES = f"""
CREATE TABLE IF NOT EXISTS indexed (run INTEGER, batch INTEGER);
INSERT INTO indexed SELECT 0, 0 WHERE NOT EXISTS (SELECT * FROM indexed);
CREATE TABLE IF NOT EXISTS trials ({_RUN_COLUMN}, id, test, name, suite, agent, model, repeat, verdict,
    is_notable, cost, is_unpriced, batch, PRIMARY KEY (run, id)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS trials_by_cell ON trials (run, test, agent, model, verdict);
CREATE TABLE IF NOT EXISTS tests (number INTEGER PRIMARY KEY, {_RUN_COLUMN}, test, name, is_notable DEFAULT 0,
    UNIQUE (test, run));
CREATE INDEX IF NOT EXISTS tests_in_order ON tests (run, number);
CREATE INDEX IF NOT EXISTS notable_tests ON tests (run, number) WHERE is_notable;
CREATE TABLE IF NOT EXISTS entrants ({_RUN_COLUMN}, agent, model, UNIQUE (run, agent, model));
CREATE TABLE IF NOT EXISTS suites ({_RUN_COLUMN}, suite, passed, failed, undecided, skipped, pending, cost,
    PRIMARY KEY (run, suite)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS suites_over_time ON suites (suite, run)
"""
_NO_EXPERIMENT = "json_extract(CAST(header AS TEXT), '$.is_experiment') IS NOT 1"
_BATCHES_AT_ONCE = 200
_UNDECIDED = (Verdict.ERROR, Verdict.INCONCLUSIVE)


class TrialCounts(GridCell):
    skipped: int = 0
    pending: int = 0
    cost: float | None = None

    @property
    def rate(self) -> float | None:
        return self.passed / self.decided if self.decided else None

    @property
    def done(self) -> int:
        return self.decided + self.undecided + self.skipped

    @classmethod
    def of(cls, verdicts: Counter[str]) -> "TrialCounts":
        undecided = sum(verdicts[each] for each in _UNDECIDED)
        return cls(verdicts["passed"], verdicts["failed"], undecided, verdicts["skipped"], verdicts[PENDING])


class GridRow(Struct):
    test: str
    name: str
    cells: dict[Column, TrialCounts]


class _FindingLevel(Struct):
    level: Level
    suppressed: bool = False


class _TrialSummary(Struct):
    """A stored trial without the parts that are slow to decode."""

    result: TrialResult
    findings: list[_FindingLevel]


class TrialIndex(History):
    def __init__(self, project: Path = Path()) -> None:
        super().__init__(project)
        if not self._query("SELECT 1 FROM sqlite_master WHERE name = 'suites_over_time'"):
            with self._transaction():
                for statement in _TABLES.split(";"):
                    self._db.execute(statement)
        is_behind = "(SELECT max(number) FROM runs) > run OR (SELECT max(number) FROM batches) > batch"
        while self._query(f"SELECT 1 FROM indexed WHERE {is_behind}"):
            with self._transaction():
                self._catch_up()

    def header(self, run: str) -> RunHeader | None:
        rows = self._query("SELECT header FROM runs WHERE id = ?", run)
        return msgspec.json.decode(rows[0][0], type=RunHeader) if rows else None

    def recent(self, suite: str | None, offset: int, limit: int) -> list[tuple[RunHeader, TrialCounts]]:
        """Returns the newest runs first. With `suite`, only its runs and its trials are counted."""
        if suite is None:
            rows = self._query(
                "SELECT header, id FROM runs ORDER BY number DESC LIMIT ? OFFSET ?", limit, offset
            )
        else:
            joined = "SELECT header, id FROM suites JOIN runs ON number = run WHERE suite = ?"
            query = f"{joined} AND {_NO_EXPERIMENT} ORDER BY run DESC LIMIT ? OFFSET ?"
            rows = self._query(query, suite, limit, offset)
        return [(msgspec.json.decode(header, type=RunHeader), self.counts(id, suite)) for header, id in rows]

    def counts(self, run: str, suite: str | None = None) -> TrialCounts:
        sums = ", ".join(f"coalesce(sum({name}), 0)" for name in TrialCounts.__struct_fields__[:-1])
        cost = "CASE WHEN count(cost) = count(*) THEN sum(cost) END"
        query = f"SELECT {sums}, {cost} FROM suites WHERE run = ? AND suite = coalesce(?, suite)"
        return TrialCounts(*self._query(query, self._run_number(run), suite)[0])

    def suites(self, limit: int) -> list[str]:
        """Finds each suite with one index lookup, however many runs it has."""
        query = """WITH RECURSIVE found (name) AS (SELECT min(suite) FROM suites UNION ALL
            SELECT (SELECT min(suite) FROM suites WHERE suite > name) FROM found WHERE name NOT NULL)
            SELECT name FROM found WHERE name NOT NULL LIMIT ?"""
        return [name for (name,) in self._query(query, limit)]

    def columns(self, run: str) -> list[Column]:
        return self._query(
            "SELECT agent, model FROM entrants WHERE run = ? ORDER BY rowid", self._run_number(run)
        )

    def rows(self, run: str, only_notable: bool, offset: int, limit: int) -> list[GridRow]:
        number, condition = self._run_number(run), "AND is_notable" if only_notable else ""
        query = f"SELECT test, name FROM tests WHERE run = ? {condition} ORDER BY number LIMIT ? OFFSET ?"
        return [
            GridRow(test, name, self._cells(number, test))
            for test, name in self._query(query, number, limit, offset)
        ]

    def latest(self, test: str) -> tuple[str, dict[Column, TrialCounts]] | None:
        """Returns the id of the last run that included the test, and the test's counts in it."""
        joined = "SELECT id, run FROM tests JOIN runs ON runs.number = run WHERE test = ?"
        query = f"{joined} AND {_NO_EXPERIMENT} ORDER BY run DESC LIMIT 1"
        return next(((id, self._cells(number, test)) for id, number in self._query(query, test)), None)

    def trials_in(self, run: str, test: str, column: Column, limit: int) -> list[tuple[str, int, str]]:
        """Returns the id, repeat and verdict of each trial in one cell of the grid."""
        query = """SELECT id, repeat, verdict FROM trials INDEXED BY trials_by_cell
            WHERE run = ? AND test = ? AND agent = ? AND model = ? ORDER BY repeat LIMIT ?"""
        return self._query(query, self._run_number(run), test, *column, limit)

    def trial(self, run: str, id: str) -> StoredTrial | None:
        query = (
            "SELECT batches.trials FROM trials JOIN batches ON number = batch WHERE trials.run = ? AND id = ?"
        )
        if not (rows := self._query(query, self._run_number(run), id)):
            return None
        trials = msgspec.msgpack.decode(rows[0][0], type=list[StoredTrial])
        return next(each for each in reversed(trials) if each.result.id == id)

    def grid(self, run: str) -> Grid:
        """Counts the trials that have ended. Tests with no agent get a column too."""
        number, grid = self._run_number(run), Grid()
        names = dict(self._query("SELECT test, name FROM tests WHERE run = ?", number))
        query = """SELECT test, agent, model, sum(verdict = 'passed'), sum(verdict = 'failed'),
            sum(verdict IN (?, ?)) FROM trials INDEXED BY trials_by_cell
            WHERE run = ? AND verdict != ? GROUP BY 1, 2, 3"""
        grid.columns = {column: {} for column in self.columns(run)}
        for test, agent, model, passed, failed, undecided in self._query(query, *_UNDECIDED, number, PENDING):
            grid.names[test] = names[test]
            grid.columns[agent, model][test] = GridCell(passed, failed, undecided)
        grid.columns = {column: cells for column, cells in grid.columns.items() if cells}
        return grid

    def _query(self, query: str, *values: object) -> list[Any]:
        return self._db.execute(query, values).fetchall()

    def _run_number(self, run: str) -> int | None:
        return next((number for (number,) in self._query("SELECT number FROM runs WHERE id = ?", run)), None)

    def _cells(self, run: int | None, test: str) -> dict[Column, TrialCounts]:
        verdicts: dict[Column, Counter[str]] = {}
        query = (
            "SELECT agent, model, verdict, count(*) FROM trials WHERE run = ? AND test = ? GROUP BY 1, 2, 3"
        )
        for agent, model, verdict, number in self._query(query, run, test):
            verdicts.setdefault((agent, model), Counter())[verdict] = number
        return {column: TrialCounts.of(each) for column, each in verdicts.items()}

    def _catch_up(self) -> None:
        ((last_run, last_batch),) = self._query("SELECT run, batch FROM indexed")
        touched: dict[int, set[str]] = {}
        for last_run, outline in self._query("SELECT number, outline FROM runs WHERE number > ?", last_run):  # noqa: B020
            planned = msgspec.msgpack.decode(outline, type=RunOutline).planned
            self._add(last_run, [(*each, PENDING, False, 0, False, None) for each in planned], touched)
        query = """SELECT batches.number, runs.number, json_extract(CAST(header AS TEXT), '$.label'), trials
            FROM batches JOIN runs ON id = run WHERE batches.number > ? ORDER BY 1 LIMIT ?"""
        for last_batch, run, label, batch in self._db.execute(query, (last_batch, _BATCHES_AT_ONCE)):  # noqa: B020
            trials = msgspec.msgpack.decode(batch, type=list[_TrialSummary])
            self._add(run, [(*_columns_of(each, label), last_batch) for each in trials], touched)
        for run, tests in touched.items():
            self._update_totals(run, tests)
        self._db.execute("UPDATE indexed SET run = ?, batch = ?", (last_run, last_batch))

    def _add(self, run: int, rows: Sequence[Sequence[Any]], touched: dict[int, set[str]]) -> None:
        execute_many = self._db.executemany
        execute_many(f"INSERT OR REPLACE INTO trials VALUES ({run}{', ?' * 12})", rows)
        execute_many(
            f"INSERT OR IGNORE INTO tests (run, test, name) VALUES ({run}, ?, ?)", (row[1:3] for row in rows)
        )
        execute_many(
            f"INSERT OR IGNORE INTO entrants VALUES ({run}, ?, ?)", dict.fromkeys(row[4:6] for row in rows)
        )
        touched.setdefault(run, set()).update(row[1] for row in rows)

    def _update_totals(self, run: int, tests: set[str]) -> None:
        condition = "run = ?1 AND test = ?2"
        notable = f"SELECT max(is_notable) FROM trials INDEXED BY trials_by_cell WHERE {condition}"
        self._db.executemany(
            f"UPDATE tests SET is_notable = ({notable}) WHERE {condition}", ((run, test) for test in tests)
        )
        self._db.execute(
            """INSERT OR REPLACE INTO suites
            SELECT run, suite, sum(verdict = 'passed'), sum(verdict = 'failed'),
            sum(verdict IN ('error', 'inconclusive')), sum(verdict = 'skipped'), sum(verdict = 'pending'),
            CASE WHEN NOT max(is_unpriced) THEN sum(cost) END FROM trials WHERE run = ? GROUP BY suite""",
            (run,),
        )


def _columns_of(trial: _TrialSummary, label: str) -> tuple[Any, ...]:
    result = trial.result
    usage = Usage.of((result.usage, result.judge_usage))
    is_good = result.verdict in (Verdict.PASSED, Verdict.SKIPPED)
    is_notable = not is_good or any(
        each.level is not Level.INFO and not each.suppressed for each in trial.findings
    )
    is_unpriced = usage.cost is None if usage else bool(result.agent) and result.verdict not in _UNDECIDED
    identity = (
        result.id,
        result.case,
        result.name,
        result.file or label,
        result.agent or "",
        result.model or "",
    )
    return (
        *identity,
        result.repeat,
        result.verdict.value,
        is_notable,
        (usage and usage.cost) or 0,
        is_unpriced,
    )
