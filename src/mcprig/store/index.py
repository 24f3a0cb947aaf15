"""The history as the pages read it: a little of one run at a time, however many trials are stored."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from mcprig.core.counts import Costs, Counts
from mcprig.core.results import TrialStatus
from mcprig.core.scores import Column, Grid
from mcprig.store.history import History
from mcprig.store.indexing import COSTS, COUNTS, Indexer, sum_of
from mcprig.store.records import RunHeader, StoredTrial

_NO_EXPERIMENT = "json_extract(CAST(header AS TEXT), '$.is_experiment') IS NOT 1"
_NUMBER = "(SELECT number FROM runs WHERE id = ?)"
_ONCE_ENDED = {TrialStatus.RUNNING: TrialStatus.STOPPED, TrialStatus.WAITING: TrialStatus.NOT_RUN}


class GridRow(Struct):
    test: str
    name: str
    suite: str
    cells: dict[Column, Counts]


class TrialIndex(History):
    """All that one index gives is of the same moment, so the figures on a page agree."""

    def __init__(self, project: Path = Path()) -> None:
        super().__init__(project)
        indexer = Indexer(self._db)
        self._db.execute("BEGIN")
        while indexer.is_behind():
            self._db.execute("COMMIT")
            with self._transaction():
                indexer.catch_up()
            self._db.execute("BEGIN")

    def header(self, run: str) -> RunHeader | None:
        return next(iter(self._headers("SELECT header FROM runs WHERE id = ?", run)), None)

    def headers_of(self, suite: str | None, offset: int, limit: int) -> list[RunHeader]:
        """Returns the newest runs first. With no suite, those of all."""
        if suite is None:
            return self._headers(
                "SELECT header FROM runs ORDER BY number DESC LIMIT ? OFFSET ?", limit, offset
            )
        joined = "SELECT header FROM suites JOIN runs ON number = run WHERE suite = ?"
        query = f"{joined} AND {_NO_EXPERIMENT} ORDER BY run DESC LIMIT ? OFFSET ?"
        return self._headers(query, suite, limit, offset)

    def recent(self, suite: str | None, offset: int, limit: int) -> list[tuple[RunHeader, Counts]]:
        return [(header, self.counts(header, suite)) for header in self.headers_of(suite, offset, limit)]

    def counts(self, run: RunHeader, suite: str | None = None) -> Counts:
        counts = Counts(*map(int, self._totals(COUNTS, run, suite)))
        return counts if run.is_running else counts.ended()

    def costs(self, run: RunHeader, suite: str | None = None) -> Costs:
        return Costs(*self._totals(COSTS, run, suite))

    def suites(self, limit: int) -> list[str]:
        """Finds each suite with one index lookup, however many runs it has."""
        query = """WITH RECURSIVE found (name) AS (SELECT min(suite) FROM suites UNION ALL
            SELECT (SELECT min(suite) FROM suites WHERE suite > name) FROM found WHERE name NOT NULL)
            SELECT name FROM found WHERE name NOT NULL LIMIT ?"""
        return [name for (name,) in self._query(query, limit)]

    def suites_of(self, run: RunHeader) -> list[str]:
        return [name for (name,) in self._query(f"SELECT suite FROM suites WHERE run = {_NUMBER}", run.id)]

    def columns(self, run: RunHeader) -> list[Column]:
        return self._query(f"SELECT agent, model FROM entrants WHERE run = {_NUMBER} ORDER BY rowid", run.id)

    def rows(self, run: RunHeader, only_notable: bool, words: str, offset: int, limit: int) -> list[GridRow]:
        """Of the tests that have `words` in their name."""
        condition = f"run = {_NUMBER} AND instr(lower(name), lower(?)){' AND is_notable' * only_notable}"
        query = f"SELECT test, name, suite FROM tests WHERE {condition} ORDER BY number LIMIT ? OFFSET ?"
        is_running = run.is_running
        return [
            GridRow(test, name, suite, self._cells(run, test, is_running))
            for test, name, suite in self._query(query, run.id, words, limit, offset)
        ]

    def next_notable(self, run: RunHeader, test: str) -> str | None:
        """The next test of the run that did not pass, or has a warning."""
        query = f"""SELECT later.test FROM tests JOIN tests AS later ON later.run = tests.run
            WHERE tests.run = {_NUMBER} AND tests.test = ? AND later.is_notable
            AND later.number > tests.number ORDER BY later.number LIMIT 1"""
        return next((name for (name,) in self._query(query, run.id, test)), None)

    def latest(self, test: str) -> tuple[str, dict[Column, Counts]] | None:
        """Returns the id of the last run that included the test, and the test's counts in it."""
        joined = "SELECT header FROM tests JOIN runs ON runs.number = run WHERE test = ?"
        headers = self._headers(f"{joined} AND {_NO_EXPERIMENT} ORDER BY run DESC LIMIT 1", test)
        return next(((run.id, self._cells(run, test, run.is_running)) for run in headers), None)

    def trials_in(
        self, run: RunHeader, test: str, column: Column | None, limit: int
    ) -> list[tuple[str, int, str]]:
        """Returns the id, repeat and status of each trial that has begun, in a cell or in a whole row."""
        query = f"""SELECT id, repeat, status FROM trials INDEXED BY trials_by_cell WHERE run = {_NUMBER}
            AND test = ? AND agent = coalesce(?, agent) AND model = coalesce(?, model)
            AND status != 'waiting' ORDER BY repeat LIMIT ?"""
        renamed = {} if run.is_running else _ONCE_ENDED
        rows = self._query(query, run.id, test, *(column or (None, None)), limit)
        return [(id, repeat, renamed.get(status, status)) for id, repeat, status in rows]

    def trial(self, run: RunHeader, id: str) -> StoredTrial | None:
        joined = "SELECT batches.trials FROM trials JOIN batches ON number = batch"
        if not (rows := self._query(f"{joined} WHERE trials.run = {_NUMBER} AND id = ?", run.id, id)):
            return None
        trials = msgspec.msgpack.decode(rows[0][0], type=list[StoredTrial])
        trial = next(each for each in reversed(trials) if each.result.id == id)
        run.mark_under_way([trial.result])
        return trial

    def grid(self, run: RunHeader, suite: str | None = None) -> Grid:
        """Counts the verdicts of the trials that have begun."""
        grid = Grid()
        query = f"SELECT test, name FROM tests WHERE run = {_NUMBER} AND suite = coalesce(?, suite)"
        names = dict(self._query(query, run.id, suite))
        query = f"""SELECT test, agent, model, sum(status = 'passed'), sum(status = 'failed')
            FROM trials INDEXED BY trials_by_cell
            WHERE run = {_NUMBER} AND status != 'waiting' GROUP BY 1, 2, 3"""
        grid.columns = {column: {} for column in self.columns(run)}
        for test, agent, model, passed, failed in self._query(query, run.id):
            if test in names:
                grid.names[test] = names[test]
                grid.columns[agent, model][test] = Counts(passed, failed)
        grid.columns = {column: cells for column, cells in grid.columns.items() if cells}
        return grid

    def _query(self, query: str, *values: object) -> list[Any]:
        return self._db.execute(query, values).fetchall()

    def _headers(self, query: str, *values: object) -> list[RunHeader]:
        return [msgspec.json.decode(header, type=RunHeader) for (header,) in self._query(query, *values)]

    def _totals(self, fields: tuple[str, ...], run: RunHeader, suite: str | None) -> Any:
        sums = ", ".join(map(sum_of, fields))
        query = f"SELECT {sums} FROM suites WHERE run = {_NUMBER} AND suite = coalesce(?, suite)"
        return self._query(query, run.id, suite)[0]

    def _cells(self, run: RunHeader, test: str, is_running: bool) -> dict[Column, Counts]:
        cells: dict[Column, Counts] = {}
        query = f"""SELECT agent, model, status, count(*) FROM trials INDEXED BY trials_by_cell
            WHERE run = {_NUMBER} AND test = ? GROUP BY 1, 2, 3"""
        for agent, model, status, trials in self._query(query, run.id, test):
            cells.setdefault((agent, model), Counts()).add(status, trials)
        return cells if is_running else {column: counts.ended() for column, counts in cells.items()}
