"""What a connection and its transport know of each other."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from math import inf
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from mcprig.core.evidence import Exchange, Frame, NoResponseReason
from mcprig.core.limits import Limits
from mcprig.core.target import TransportKind
from mcprig.wire.recorder import Recorder

if TYPE_CHECKING:
    from mcprig.sandbox.writes import WriteWatch

RequestId = int | str


class HttpOptions(Struct, frozen=True, kw_only=True):
    """How one message travels over HTTP. Other transports ignore it."""

    headers: Mapping[str, str | None] = {}  # None removes a header
    verb: str = "POST"
    url: str | None = None
    anonymous: bool = False  # with none of the user's headers or tokens


PLAIN = HttpOptions()


class Expiry(Struct, gc=False):
    """What it means if an exchange reaches its deadline."""

    delay: float
    failure: NoResponseReason
    detail: str = ""
    was_paused: bool = False


class PendingExchange:
    """An exchange in flight."""

    __slots__ = (
        "awaited",
        "deadline",
        "done",
        "exchange",
        "expiry",
        "first",
        "http",
        "is_working",
        "last_event_id",
        "on_abandon",
        "progress_token",
        "raised",
        "whole",
    )

    def __init__(
        self, exchange: Exchange, awaited: list[RequestId], http: HttpOptions, done: asyncio.Future[Exchange]
    ) -> None:
        self.exchange = exchange
        self.awaited = awaited
        self.http = http
        self.done = done
        self.last_event_id: str | None = None  # from where its event stream could be resumed
        self.progress_token: object = None
        self.deadline = inf  # by `time.monotonic`
        self.expiry: Expiry | None = None
        self.on_abandon: Callable[[PendingExchange], None] | None = None
        # A call that may start a task is a pair: its request, and the whole call. Each names the other.
        self.whole: PendingExchange | None = None
        self.first: PendingExchange | None = None
        self.is_working: Callable[[], bool] | None = None  # whether its task is only slow
        self.raised: Exception | None = None  # why its task was given up


class Receiver(Protocol):
    recorder: Recorder
    limits: Limits

    def receive(self, raw: bytes, via: PendingExchange | None = None, status: int | None = None) -> Frame:
        """One frame arrived, in the HTTP response to `via` if there is one."""

    def refuse_too_large(self, head: bytes) -> None: ...

    def settle(
        self, pending: PendingExchange, failure: NoResponseReason | None = None, detail: str = ""
    ) -> None: ...

    def lose(self, failure: NoResponseReason, detail: str) -> None:
        """The connection is over."""


class Transport(ABC):
    kind: TransportKind
    may_download = False
    process_id: int | None = None  # of a server on stdio
    is_sandboxed = False
    has_named_endpoint = False  # an HTTP+SSE stream has said where to post
    write_watch: "WriteWatch | None" = None  # watches the sandbox's files
    # Set if mcprig started the HTTP server. It waits briefly after a failed request, in case of a crash.
    notice_exit: Callable[[], Awaitable[None]] | None = None

    # Set by the peer. It opens a new session that has been told the same as the last, or returns False.
    renew_session: Callable[[list[Exchange]], Awaitable[bool]]

    def __init__(self) -> None:
        self.default_headers: dict[str, str] = {}

    @abstractmethod
    async def start(self, receiver: Receiver) -> None: ...

    @abstractmethod
    def send(self, pending: PendingExchange) -> None:
        """Deliver the request. The transport settles it only if it knows that no response will come."""

    @abstractmethod
    async def close(self, grace: float) -> None: ...

    def abandon(self, pending: PendingExchange) -> None:  # noqa: B027
        """Nobody waits for it any more. Over HTTP its connection is closed."""

    def read_now(self) -> None:  # noqa: B027
        """Take in what arrives within a millisecond, where that can be done without the event loop."""

    def is_paused(self) -> bool:
        """Whether a debugger holds the server, so that no timeout should run."""
        return False

    def has_unread_input(self) -> bool | None:
        """Whether the server has yet to read what was sent, if that can be known."""
        return False
