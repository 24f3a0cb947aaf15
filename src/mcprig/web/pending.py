"""Actions that are under way. They outlive their page, and one that takes long can be cancelled."""

import asyncio
import time

from starlette.responses import Response

_MAX_KEPT = 200


class PendingAction:
    task: asyncio.Task[Response]

    def __init__(self, id: str) -> None:
        self.id = id
        self.title: str | None = None  # set by an action that may take long
        self._began = time.monotonic()

    @property
    def seconds(self) -> int:
        return int(time.monotonic() - self._began)


class PendingActions:
    """The latest are kept after their end, so that a form which is sent twice acts once."""

    def __init__(self) -> None:
        self._by_id: dict[str, PendingAction] = {}

    def get(self, id: str) -> PendingAction | None:
        return self._by_id.get(id)

    def add(self, action: PendingAction) -> None:
        ended = [each.id for each in self._by_id.values() if each.task.done()]
        for id in ended[:-_MAX_KEPT]:
            del self._by_id[id]
        self._by_id[action.id] = action

    def shown(self) -> list[PendingAction]:
        return [each for each in list(self._by_id.values()) if each.title and not each.task.done()]
