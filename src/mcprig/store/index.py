"""A row for each stored trial, so that a page reads only what it shows.

It is made from the history's batches when a page first needs it, and so costs a run nothing.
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
_OF_A_RUN = "run INTEGER NOT NULL REFERENCES runs (number) ON DELETE CASCADE"
_TABLES = f"""
CREATE TABLE IF NOT EXISTS indexed (run INTEGER, batch INTEGER);
INSERT INTO indexed SELECT 0, 0 WHERE NOT EXISTS (SELECT * FROM indexed);
CREATE TABLE IF NOT EXISTS trials ({_OF_A_RUN}, id, test, name, suite, agent, model, repeat, verdict,
    is_notable, cost, is_unpriced, batch, PRIMARY KEY (run, id)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS trials_by_cell ON trials (run, test, agent, model, verdict);
CREATE TABLE IF NOT EXISTS tests (number INTEGER PRIMARY KEY, {_OF_A_RUN}, test, name, is_notable DEFAULT 0,
    UNIQUE (test, run));
CREATE INDEX IF NOT EXISTS tests_in_order ON tests (run, number);
CREATE INDEX IF NOT EXISTS notable_tests ON tests (run, number) WHERE is_notable;
CREATE TABLE IF NOT EXISTS entrants ({_OF_A_RUN}, agent, model, UNIQUE (run, agent, model));
CREATE TABLE IF NOT EXISTS suites ({_OF_A_RUN}, suite, passed, failed, undecided, skipped, pending, cost,
    PRIMARY KEY (run, suite)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS suites_over_time ON suites (suite, run)
"""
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
    """A stored trial, less what is slow to read."""

    result: TrialResult
    findings: list[_FindingLevel]


class TrialIndex(History):
    def __init__(self, project: Path = Path()) -> None:
        super().__init__(project)
        if not self._all("SELECT 1 FROM sqlite_master WHERE name = 'suites_over_time'"):
            with self._transaction():
                for statement in _TABLES.split(";"):
                    self._db.execute(statement)
        newest = "(SELECT max(number) FROM runs) > run OR (SELECT max(number) FROM batches) > batch"
        while self._all(f"SELECT 1 FROM indexed WHERE {newest}"):
            with self._transaction():
                self._catch_up()

    def header(self, run: str) -> RunHeader | None:
        rows = self._all("SELECT header FROM runs WHERE id = ?", run)
        return msgspec.json.decode(rows[0][0], type=RunHeader) if rows else None

    def recent(self, suite: str | None, skip: int, most: int) -> list[tuple[RunHeader, TrialCounts]]:
        """Newest first. With a suite, the runs that had it, and only its share of them."""
        if suite is None:
            rows = self._all("SELECT header, id FROM runs ORDER BY number DESC LIMIT ? OFFSET ?", most, skip)
        else:
            joined = "SELECT header, id FROM suites JOIN runs ON number = run WHERE suite = ?"
            rows = self._all(f"{joined} ORDER BY run DESC LIMIT ? OFFSET ?", suite, most, skip)
        return [(msgspec.json.decode(header, type=RunHeader), self.counts(id, suite)) for header, id in rows]

    def counts(self, run: str, suite: str | None = None) -> TrialCounts:
        sums = ", ".join(f"coalesce(sum({name}), 0)" for name in TrialCounts.__struct_fields__[:-1])
        cost = "CASE WHEN count(cost) = count(*) THEN sum(cost) END"
        query = f"SELECT {sums}, {cost} FROM suites WHERE run = ? AND suite = coalesce(?, suite)"
        return TrialCounts(*self._all(query, self._number(run), suite)[0])

    def suites(self, most: int) -> list[str]:
        """Each is found by one step in the index, however many runs it has."""
        query = """WITH RECURSIVE found (name) AS (SELECT min(suite) FROM suites UNION ALL
            SELECT (SELECT min(suite) FROM suites WHERE suite > name) FROM found WHERE name NOT NULL)
            SELECT name FROM found WHERE name NOT NULL LIMIT ?"""
        return [name for (name,) in self._all(query, most)]

    def columns(self, run: str) -> list[Column]:
        return self._all("SELECT agent, model FROM entrants WHERE run = ? ORDER BY rowid", self._number(run))

    def rows(self, run: str, only_notable: bool, skip: int, most: int) -> list[GridRow]:
        number, which = self._number(run), "AND is_notable" if only_notable else ""
        query = f"SELECT test, name FROM tests WHERE run = ? {which} ORDER BY number LIMIT ? OFFSET ?"
        return [
            GridRow(test, name, self._cells(number, test))
            for test, name in self._all(query, number, most, skip)
        ]

    def latest(self, test: str) -> tuple[str, dict[Column, TrialCounts]] | None:
        """The last run that had it, and how it went there."""
        query = (
            "SELECT id, run FROM tests JOIN runs ON runs.number = run WHERE test = ? ORDER BY run DESC "
            "LIMIT 1"
        )
        return next(((id, self._cells(number, test)) for id, number in self._all(query, test)), None)

    def trials_in(self, run: str, test: str, column: Column, most: int) -> list[tuple[str, int, str]]:
        """Each one's id, repeat and verdict."""
        where = "run = ? AND test = ? AND agent = ? AND model = ?"
        query = (
            f"SELECT id, repeat, verdict FROM trials INDEXED BY trials_by_cell WHERE {where} ORDER BY "
            "repeat LIMIT ?"
        )
        return self._all(query, self._number(run), test, *column, most)

    def trial(self, run: str, id: str) -> StoredTrial | None:
        query = (
            "SELECT batches.trials FROM trials JOIN batches ON number = batch WHERE trials.run = ? AND id = ?"
        )
        for (batch,) in self._all(query, self._number(run), id):
            trials = msgspec.msgpack.decode(batch, type=list[StoredTrial])
            return next(each for each in reversed(trials) if each.result.id == id)
        return None

    def grid(self, run: str) -> Grid:
        """Of the trials that have ended. The tests with no agent have a column too."""
        number, grid = self._number(run), Grid()
        names = dict(self._all("SELECT test, name FROM tests WHERE run = ?", number))
        query = """SELECT test, agent, model, sum(verdict = 'passed'), sum(verdict = 'failed'),
            sum(verdict IN (?, ?)) FROM trials INDEXED BY trials_by_cell
            WHERE run = ? AND verdict != ? GROUP BY 1, 2, 3"""
        grid.columns = {column: {} for column in self.columns(run)}
        for test, agent, model, passed, failed, undecided in self._all(query, *_UNDECIDED, number, PENDING):
            grid.names[test] = names[test]
            grid.columns[agent, model][test] = GridCell(passed, failed, undecided)
        grid.columns = {column: cells for column, cells in grid.columns.items() if cells}
        return grid

    def _all(self, query: str, *values: object) -> list[Any]:
        return self._db.execute(query, values).fetchall()

    def _number(self, run: str) -> int | None:
        return next((number for (number,) in self._all("SELECT number FROM runs WHERE id = ?", run)), None)

    def _cells(self, run: int | None, test: str) -> dict[Column, TrialCounts]:
        verdicts: dict[Column, Counter[str]] = {}
        query = (
            "SELECT agent, model, verdict, count(*) FROM trials WHERE run = ? AND test = ? GROUP BY 1, 2, 3"
        )
        for agent, model, verdict, number in self._all(query, run, test):
            verdicts.setdefault((agent, model), Counter())[verdict] = number
        return {column: TrialCounts.of(each) for column, each in verdicts.items()}

    def _catch_up(self) -> None:
        ((last_run, last_batch),) = self._all("SELECT run, batch FROM indexed")
        touched: dict[int, set[str]] = {}
        for last_run, outline in self._all("SELECT number, outline FROM runs WHERE number > ?", last_run):  # noqa: B020
            planned = msgspec.msgpack.decode(outline, type=RunOutline).planned
            self._add(last_run, [(*each, PENDING, False, 0, False, None) for each in planned], touched)
        query = """SELECT batches.number, runs.number, json_extract(CAST(header AS TEXT), '$.label'), trials
            FROM batches JOIN runs ON id = run WHERE batches.number > ? ORDER BY 1 LIMIT ?"""
        for last_batch, run, label, batch in self._db.execute(query, (last_batch, _BATCHES_AT_ONCE)):  # noqa: B020
            trials = msgspec.msgpack.decode(batch, type=list[_TrialSummary])
            self._add(run, [(*_columns_of(each, label), last_batch) for each in trials], touched)
        for run, tests in touched.items():
            self._sum_up(run, tests)
        self._db.execute("UPDATE indexed SET run = ?, batch = ?", (last_run, last_batch))

    def _add(self, run: int, rows: Sequence[Sequence[Any]], touched: dict[int, set[str]]) -> None:
        many = self._db.executemany
        many(f"INSERT OR REPLACE INTO trials VALUES ({run}{', ?' * 12})", rows)
        many(
            f"INSERT OR IGNORE INTO tests (run, test, name) VALUES ({run}, ?, ?)", (row[1:3] for row in rows)
        )
        many(f"INSERT OR IGNORE INTO entrants VALUES ({run}, ?, ?)", dict.fromkeys(row[4:6] for row in rows))
        touched.setdefault(run, set()).update(row[1] for row in rows)

    def _sum_up(self, run: int, tests: set[str]) -> None:
        own = "run = ?1 AND test = ?2"
        notable = f"SELECT max(is_notable) FROM trials INDEXED BY trials_by_cell WHERE {own}"
        self._db.executemany(
            f"UPDATE tests SET is_notable = ({notable}) WHERE {own}", ((run, test) for test in tests)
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
    where = (
        result.id,
        result.case,
        result.name,
        result.file or label,
        result.agent or "",
        result.model or "",
    )
    return (*where, result.repeat, result.verdict.value, is_notable, (usage and usage.cost) or 0, is_unpriced)
