"""Stopping a run from any process: the wish is put into the history, which the run watches."""

import asyncio
from collections.abc import Sequence

from mcprig.engine.cancellation import Cancellations
from mcprig.store.history import reading_history
from mcprig.store.history_writer import HistoryWriter

_EVERYTHING = ""
_POLL = 0.2


def ask_to_stop(run: str, cases: Sequence[str] | None = None) -> None:
    with reading_history() as history:
        history.add_stops(run, cases or [_EVERYTHING])


async def poll_stop_requests(keeper: HistoryWriter, stop: asyncio.Event, halts: Cancellations) -> None:
    while True:
        await asyncio.sleep(_POLL)
        for case in keeper.stop_requests():
            stop.set() if case == _EVERYTHING else halts.cancel(case)
