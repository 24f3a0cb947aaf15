"""Stops a run from any process: writes a stop request to the database, which the running process polls."""

import asyncio
from collections.abc import Sequence

from mcprig.engine.cancellation import Cancellations
from mcprig.store.history import reading_history
from mcprig.store.history_writer import HistoryWriter

_WHOLE_RUN = ""
_POLL_SECONDS = 0.2


def request_stop(run: str, cases: Sequence[str] | None = None) -> None:
    with reading_history() as history:
        history.add_stops(run, cases or [_WHOLE_RUN])


async def poll_stop_requests(
    writer: HistoryWriter, stop: asyncio.Event, cancellations: Cancellations
) -> None:
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        for case in writer.stop_requests():
            if case == _WHOLE_RUN:
                stop.set()
            else:
                cancellations.cancel(case)
