"""Selections of frames and exchanges that a check can subscribe to, where a whole class is too wide."""

from functools import cache
from typing import Generic, TypeVar

from mcprig.core.catalog import ListKind
from mcprig.core.evidence import Exchange, Frame, Listing, NotOpened, Opened
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.record import EvidenceRecord
from mcprig.core.upstream_evidence import OutboundRecord

T = TypeVar("T")


class Topic(Generic[T]):
    """A key, which also tells the type checker what its checks receive."""


RECEIVED = Topic[Frame]()  # everything from the server
MALFORMED_FRAME = Topic[Frame]()  # not a JSON-RPC object, outside an HTTP error page
MESSAGE = Topic[Frame]()
STRAY_RESPONSE = Topic[Frame]()
NOTIFICATION = Topic[Frame]()
SERVER_REQUEST = Topic[Frame]()

EXCHANGE = Topic[Exchange]()  # every exchange that reached the server
ANY_RESULT = Topic[Exchange]()
ANY_ERROR = Topic[Exchange]()
UNANSWERED = Topic[Exchange]()
BLOCKED = Topic[Exchange]()  # blocked by the network, a gateway or authorization

UPSTREAM_HANG = Topic[Exchange]()  # it timed out after its API had failed, and goes to no other topic
# A start or a list that failed, with the requests that nothing answered. It goes to no other topic.
UPSTREAM_MISSED = Topic[tuple[EvidenceRecord, list[OutboundRecord]]]()

NOT_OPENED = Topic[NotOpened]()
LISTING = Topic[Listing]()
# These two topics and `listed` fire only in a session that reviews the catalog.
REVIEWED_SERVER = Topic[Opened]()
REVIEWED_LISTING = Topic[Listing]()


@cache
def listed(kind: ListKind) -> Topic[JsonObject]:
    return Topic()


@cache
def response_to(method: str) -> Topic[Exchange]:
    """An ordinary request that got a result or an error."""
    return Topic()


@cache
def reaction_to(intent: Intent) -> Topic[Exchange]:
    """A deliberately odd request that the server answered or ignored, and survived."""
    return Topic()


# What an exchange may have. A check that names one as `only_with` is spared the others, which are most calls.
NO_SUBJECT = 1  # it is no call, read or prompt
FAILURE = 2
STRUCTURED_CONTENT = 4
INPUT_REQUESTS = 8
API_REQUESTS = 16  # its trial has some
TASK = 32  # it asks for a task, starts one, is about one, or is the whole of a call that had one


TOOL = listed(ListKind.TOOLS)
