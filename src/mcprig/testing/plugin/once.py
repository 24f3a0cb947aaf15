"""Doing a piece of work once for a whole pytest run, however many xdist workers need its outcome."""

import os
import time
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

import psutil
import pytest

from mcprig.store.files import write_whole


def once(config: pytest.Config, name: str, work: Callable[[], bytes]) -> bytes:
    worker = getattr(config, "workerinput", None)
    if worker is None or not config.option.basetemp:
        return work()
    shared = Path(config.option.basetemp).parent / f"mcprig-{worker['testrunuid']}"
    claim = shared / sha256(name.encode()).hexdigest()[:16]
    outcome, owner = claim / "outcome", claim / "owner"
    shared.mkdir(parents=True, exist_ok=True)
    try:
        claim.mkdir()
    except FileExistsError:
        while not outcome.exists():
            is_lost = owner.exists() and not (owner.read_text() and psutil.pid_exists(int(owner.read_text())))
            if is_lost and not outcome.exists():
                pytest.fail("the worker that was running these tests did not finish them", pytrace=False)
            time.sleep(0.02)
        return outcome.read_bytes()
    write_whole(owner, str(os.getpid()))
    try:
        write_whole(outcome, result := work())
    finally:
        write_whole(owner, "")
    return result
