"""What shows where two clients, or two calls of one client, meet in a server."""

from collections.abc import Iterable
from enum import StrEnum, auto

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


class Crossing(StrEnum):
    """What reached the wrong client, or the wrong call."""

    DATA = auto()
    REPLY = auto()
    PROGRESS = auto()
    IDENTITY = auto()  # the other client's name or session id
    TENANT = auto()  # the very answer that a client with other credentials gets
    REPLAY = auto()  # events, on a resumed stream
    BORROWED_REPLAY = auto()  # the same, when asked for with the other client's event id


class CrossedFrame(UntracedRecord):
    """A client was sent what belongs to another."""

    frame: Frame
    exchange: Exchange | None = None  # the receiver's own request at that time
    what: Crossing = Crossing.DATA
    is_one_client: bool = False  # it crossed between two calls of one client

    @property
    def subject(self) -> str | None:
        return self.exchange.subject if self.exchange else None


class Interference(StrEnum):
    """What happened beside a request that failed."""

    OVERLAP = auto()  # another call ran
    SAME_ID = auto()  # another client's call ran under the same id
    MIXED_OUTPUT = auto()  # another call ran, and what came is not JSON
    CANCELLED = auto()  # another client cancelled its own request of that id
    HUNG_UP = auto()
    JOINED = auto()  # another client opened a session
    LEFT = auto()


class ReplyLost(UntracedRecord):
    """A request failed beside something else, and is served without that."""

    exchange: Exchange
    beside: Interference
    is_one_client: bool = False


class SessionsEnded(UntracedRecord):
    """Under a load, the server has once more ended a session that had only just opened."""

    request: Frame


class CallsStuck(UntracedRecord):
    """A call got no answer beside other requests, and nothing shows that its reply went elsewhere."""

    exchange: Exchange


class SecondClientRefused(UntracedRecord):
    exchange: Exchange  # its opening
    ended_the_first: bool  # the first client was not served after that either


class HeldUpUnderLoad(UntracedRecord):
    """Under a load, a ping waited beside a call of a tool that is always slow, and not in a long queue."""

    call_beside: Exchange
    ping: Exchange


class CallsTimed(UntracedRecord):
    """One slow call by itself, and then twice at once."""

    alone: Exchange
    earlier: Exchange
    later: Exchange


class StreamResumed(UntracedRecord):
    """A call's event stream was asked for again, from the last event that had come."""

    exchange: Exchange
    frames: list[Frame]  # all that came from then on
