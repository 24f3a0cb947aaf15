"""What shows where two clients, or two calls of one client, meet in a server."""

from collections.abc import Iterable

from mcprig.core.evidence import Exchange, Frame
from mcprig.core.protocol import CHANGE_FILTERS
from mcprig.core.record import UntracedRecord


def has_mark(frame: Frame, mark: str) -> bool:
    """A mark is ASCII letters and digits, so that no escaping hides it. A change of case does not either."""
    return mark.lower().encode() in frame.raw.lower()


def foreign_mark(frame: Frame, own: str, others: Iterable[str]) -> str | None:
    """Another client's mark, if the frame has that and not its own client's.

    One with both may list what the clients share. Change notifications are for every client.
    """
    if frame.method in CHANGE_FILTERS or has_mark(frame, own):
        return None
    return next((mark for mark in others if has_mark(frame, mark)), None)


class CrossedFrame(UntracedRecord):
    """A client was sent what belongs to another."""

    frame: Frame
    exchange: Exchange | None = None  # the receiver's own request at that time
