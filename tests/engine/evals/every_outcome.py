"""A run that has every kind of outcome, once it is stopped in the test that places an order."""

import subprocess
from contextlib import contextmanager

from mcprig.actions.history import load_run
from mcprig.core.errors import UsageError
from tests.engine.evals.support import ORDER, SEARCH, entry, expects, judging, part, verdict, write
from tests.support import MCPRIG, wait_until
from tests.systems import INTERRUPTIBLE

COUNTS = "2 failed, 8 passed, 4 undecided, 1 stopped, 7 not run, 1 skipped"
PRICE = {"input": 10, "output": 50}
WAITS = {"status": 429, "retry_after": 100}
RUBRIC = "Names the teas."


def write_suite(scripted):
    model = scripted(
        judging(verdict(1, "Find tea")),
        part("Find tea", SEARCH, "There are **three**."),
        part("sometimes", "I would rather not.", model="weak", times=1),
        part("down", {"status": 400, "say": "The provider is down."}),
        part("order", ORDER, WAITS, times=2),
        part("order", ORDER),
        part(".", SEARCH),
    )
    searches = expects(calls=["search"])
    tests = {
        "counts": SEARCH | expects(data={"count": 3}),
        "miscounts": SEARCH | expects(data={"count": 4}),
        "left out": SEARCH | {"skip": "not yet"},
        "Find tea": expects(rubric=RUBRIC),
        "sometimes": searches,
        "down": searches,
        "order": expects(calls=["place_order"]),
        "later": searches,
    }
    models = {name: entry(model, model=name, price=PRICE, retries=1) for name in ("good", "weak")}
    write(model, tests, models=models, matrix={"models": list(models), "runs": 2}, tools={"mode": "run"})
    return model


def stored_order():
    """The trial that has placed its order, as the history has it so far."""
    try:
        trials = load_run(None).trials
    except UsageError:
        return None
    with_agent = (each for each in trials if each.evaluation and each.evaluation.transcript)
    return next(
        (
            each
            for each in with_agent
            if any(use.result for use in each.evaluation.transcript.calls if use.name == "place_order")
        ),
        None,
    )


@contextmanager
def waiting_after_the_order(*flags):
    with subprocess.Popen(
        [*MCPRIG, "run", "--concurrency", "1", *flags],
        stdout=subprocess.PIPE,
        encoding="utf-8",
        **INTERRUPTIBLE,
    ) as process:
        try:
            wait_until(stored_order, 90)
            yield process
        finally:
            process.kill()
