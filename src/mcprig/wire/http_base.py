"""What both HTTP transports share: the client, and the messages that are on their way."""

from abc import abstractmethod

from mcprig.core.protocol import EVENT_STREAM
from mcprig.core.target import Endpoint
from mcprig.wire.auth import TokenProvider
from mcprig.wire.codec import TooLarge
from mcprig.wire.http.client import HttpClient
from mcprig.wire.http.failures import HttpFailure
from mcprig.wire.http.fetch import Fetch
from mcprig.wire.oauth.grants import auth_for
from mcprig.wire.transport import PendingExchange, Receiver, Transport

GET_HEADERS = {"Accept": EVENT_STREAM}


class HttpBase(Transport):
    client: HttpClient
    receiver: Receiver

    def __init__(self, endpoint: Endpoint, auth: TokenProvider | None) -> None:
        super().__init__()
        self._endpoint = endpoint
        self._auth = auth or (None if endpoint.bearer else auth_for(endpoint))  # that is only a header
        self._is_started = False
        self.deliveries: dict[PendingExchange, Delivery] = {}

    async def start(self, receiver: Receiver) -> None:
        self.receiver = receiver
        self.client = HttpClient(self._endpoint, self._auth, self.default_headers, receiver.limits)
        self._is_started = True

    def abandon(self, pending: PendingExchange) -> None:
        if delivery := self.deliveries.pop(pending, None):
            delivery.cancel()

    async def close(self, grace: float) -> None:
        self._abandon_all()
        if self._is_started:
            await self.client.close()
            self._abandon_all()  # whatever was sent meanwhile

    def _abandon_all(self) -> None:
        for pending in list(self.deliveries):
            self.abandon(pending)


class Delivery(Fetch):
    """The HTTP requests that carry one message, and that bring its answer."""

    def __init__(self, transport: HttpBase, pending: PendingExchange) -> None:
        self.client = transport.client
        self.transport = transport
        self.pending = pending
        self.may_run_twice = pending.exchange.method != "tools/call"
        transport.deliveries[pending] = self

    @abstractmethod
    def start(self) -> None: ...

    def finish(self) -> None:
        self.transport.deliveries.pop(self.pending, None)

    def on_failure(self, failure: HttpFailure | TooLarge) -> None:
        if isinstance(failure, TooLarge):
            self.finish()
            self.transport.receiver.refuse_too_large(failure.head)
        else:
            self.continue_with(self._settle_failed, failure)

    async def _settle_failed(self, failure: HttpFailure) -> None:
        if self.transport.notice_exit:
            await self.transport.notice_exit()
        self.finish()
        self.transport.receiver.settle(self.pending, failure.reason, failure.detail)
