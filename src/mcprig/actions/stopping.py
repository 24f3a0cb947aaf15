"""Stopping a run from any process: the wish is put into the history, which the run watches."""

import asyncio
from collections.abc import Sequence

from mcprig.engine.cancellation import Halts
from mcprig.store.history import reading_history
from mcprig.store.history_writer import Keeper

_EVERYTHING = ""
_POLL = 0.2


def ask_to_stop(run: str, cases: Sequence[str] | None = None) -> None:
    with reading_history() as history:
        history.add_stops(run, cases or [_EVERYTHING])


async def heed_stops(keeper: Keeper, stop: asyncio.Event, halts: Halts) -> None:
    while True:
        await asyncio.sleep(_POLL)
        for case in keeper.stops():
            stop.set() if case == _EVERYTHING else halts.add(case)
