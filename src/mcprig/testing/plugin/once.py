"""Doing a piece of work once for a whole pytest run, however many xdist workers need its outcome."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

import pytest


def once(config: pytest.Config, name: str, work: Callable[[], bytes]) -> bytes:
    worker = getattr(config, "workerinput", None)
    if worker is None or not config.option.basetemp:
        return work()
    from filelock import FileLock

    shared = Path(config.option.basetemp).parent / f"mcprig-{worker['testrunuid']}"
    shared.mkdir(parents=True, exist_ok=True)
    begun = shared / sha256(name.encode()).hexdigest()[:16]
    outcome = begun.with_suffix(".done")
    with FileLock(begun.with_suffix(".lock")):  # the system releases it when its holder dies
        if not outcome.exists():
            if begun.exists():  # its calls may have had effects, so they are not made again
                pytest.fail("the worker that was running these tests did not finish them", pytrace=False)
            begun.touch()
            begun.write_bytes(work())
            begun.rename(outcome)
    return outcome.read_bytes()
