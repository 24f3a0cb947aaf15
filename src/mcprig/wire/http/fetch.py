"""One request, through its redirects and a renewal of its token, to the end of its response."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable

from mcprig.core.errors import UsageError
from mcprig.core.evidence import HttpReply
from mcprig.wire.auth import AuthFailed, TokenProvider, challenge_of
from mcprig.wire.codec import TooLarge
from mcprig.wire.http.client import Headers, HttpAddress, HttpClient
from mcprig.wire.http.failures import RESET_AFTER_REUSE, Closing, HttpFailure
from mcprig.wire.http.inflating import Inflater, inflater_for
from mcprig.wire.http.sockets import HttpSocket
from mcprig.wire.transport import HttpOptions

_MAX_REDIRECTS = 5
_MAX_ERROR_PAGE_BYTES = 1 << 16


class Fetch(ABC):
    """A subclass is told of the response. After `on_end` or `on_failure` it may `send` again."""

    reply: HttpReply
    may_run_twice = True  # whether it is harmless to repeat a request that the server has probably not read
    socket: HttpSocket | None = None  # from when the request is written until its response has ended
    _task: asyncio.Task[None] | None = None
    _address: HttpAddress | None = None
    _is_cancelled = False

    def __init__(self, client: HttpClient) -> None:
        self.client = client

    @abstractmethod
    def on_reply(self, reply: HttpReply) -> bool:
        """Returns True to get the body piece by piece, in `on_piece`."""

    def on_piece(self, data: bytes) -> None:  # noqa: B027
        """May raise `TooLarge` or `HttpFailure`."""

    @abstractmethod
    def on_end(self, body: bytes) -> None: ...

    @abstractmethod
    def on_failure(self, failure: HttpFailure | TooLarge) -> None: ...

    def send(self, address: HttpAddress, options: HttpOptions, usual: Headers, body: bytes = b"") -> None:
        self._address, self._options, self._usual, self._body = address, options, usual, body
        self._redirects_left = _MAX_REDIRECTS
        self._token: str | None = None
        tokens = self.client.tokens
        self._may_renew = tokens is not None and not address.is_foreign and _is_as_user(options)
        if tokens and self._may_renew:
            self.continue_with(self._send_with_token, tokens)
        else:
            address.pool.lend(self)

    def continue_with(self, step: Callable[..., Awaitable[None]], *arguments: object) -> None:
        """Runs a step that has to wait. Cancelling the request cancels it."""
        if not self._is_cancelled:
            self._task = self.client.spawn(self._run(step, arguments))

    def linger(self) -> None:
        """The rest of the response is not needed, and is read only for a short while."""
        if self.socket and self._address:
            self._address.pool.linger(self.socket)

    def drop_socket(self) -> None:
        """Nothing more is heard of the response."""
        if self.socket:
            self.socket.close()
            self.socket = None

    def cancel(self) -> None:
        self._is_cancelled = True
        if self._task:
            self._task.cancel()
        if self._address:
            self._address.pool.withdraw(self)
        self.drop_socket()

    # What the pool and the socket call

    def use(self, socket: HttpSocket | None) -> None:
        assert self._address is not None
        if socket is None:
            self.continue_with(self._address.pool.open, self)
            return
        if self._is_cancelled:  # just as the connection opened
            socket.close()
            return
        self.socket = socket
        try:
            head, self._is_authorized = self.client.head(
                self._address, self._options, self._usual, self._token
            )
        except HttpFailure as failure:
            self.on_error(failure)
            return
        if self._body or self._options.verb != "GET":
            socket.send(b"%bContent-Length: %d\r\n\r\n%b" % (head, len(self._body), self._body), self)
        else:
            socket.send(head + b"\r\n", self)

    def on_head(self, status: int, headers: dict[str, str], cookies: list[str]) -> bool:
        address = self._address
        assert address is not None
        if cookies:
            self.client.take_cookies(address, cookies)
        reply = HttpReply(self._options.verb, address.text, status, headers, None, None, self._is_authorized)
        self.reply = reply
        self._received = bytearray()
        self._inflater: Inflater | None = None
        if "content-encoding" in headers:
            self._inflater = inflater_for(headers["content-encoding"])
        self._is_held = status > 300 and (self._is_redirect() or self._wants_another_token())
        self._is_streaming = not self._is_held and self.on_reply(reply)
        return True

    def on_data(self, data: bytes, is_last: bool) -> None:
        if is_last:
            self.socket = None
        try:
            for piece in self._inflater.feed(data) if self._inflater else (data,):
                if self._is_streaming:
                    self.on_piece(piece)
                elif not self._keep(piece):
                    self.drop_socket()
                    is_last = True
                    break
        except (HttpFailure, TooLarge) as failure:
            self.on_error(failure)
            return
        if not is_last:
            return
        if not self._is_held:
            self.on_end(bytes(self._received))
        elif self.reply.status in (307, 308):
            self._redirect()
        else:
            self.continue_with(self._renew_token, self.client.tokens)

    def on_no_response(self, closing: Closing, was_reused: bool) -> None:
        """A server may close a kept-alive connection at any time, even as a request is on its way."""
        self.socket = None
        is_probably_unread = closing is Closing.RESET and self.may_run_twice
        if was_reused and (closing is Closing.UNREAD or is_probably_unread or self._options.verb != "POST"):
            self.use(None)
        elif was_reused and closing is Closing.RESET:
            self.on_error(HttpFailure(RESET_AFTER_REUSE))
        else:
            self.on_error(HttpFailure("the server closed the connection"))

    def on_error(self, failure: HttpFailure | TooLarge) -> None:
        self.drop_socket()
        self.on_failure(failure)

    async def _run(self, step: Callable[..., Awaitable[None]], arguments: tuple[object, ...]) -> None:
        try:
            await step(*arguments)
        except (HttpFailure, TooLarge) as failure:
            self.on_error(failure)

    async def _send_with_token(self, tokens: TokenProvider) -> None:
        assert self._address is not None
        self._token = await tokens.token()
        self._address.pool.lend(self)

    def _keep(self, piece: bytes) -> bool:
        """Returns False once there is enough of an error page."""
        self._received += piece
        size = len(self._received)
        if size > _MAX_ERROR_PAGE_BYTES:
            if not self.reply.ok and "json" not in self.reply.media_type:
                return False
            if size > self.client.limits.message_bytes:
                raise TooLarge(self._received)
        return True

    def _is_redirect(self) -> bool:
        return self.reply.status in (307, 308) and self._redirects_left > 0

    def _wants_another_token(self) -> bool:
        reply = self.reply
        lacks_scope = reply.status == 403 and challenge_of(reply).get("error") == "insufficient_scope"
        return self._may_renew and (reply.status == 401 or lacks_scope)

    def _redirect(self) -> None:
        """Within the origin only, so that credentials stay there."""
        assert self._address is not None
        address = self.client.redirected(self._address, self.reply.headers.get("location", ""))
        if address:
            self._address = address
            self._redirects_left -= 1
            address.pool.lend(self)
        else:
            self._pass_on_held_reply()

    async def _renew_token(self, tokens: TokenProvider) -> None:
        self._may_renew = False
        try:
            if await tokens.renew(self.reply, self._token):
                await self._send_with_token(tokens)
                return
        except (AuthFailed, UsageError) as error:
            self.reply.no_token_because = str(error)
        self._pass_on_held_reply()

    def _pass_on_held_reply(self) -> None:
        body, self._received = bytes(self._received), bytearray()
        self._is_held, self._inflater = False, None
        self._is_streaming = self.on_reply(self.reply)
        self.on_data(body, True)


def _is_as_user(options: HttpOptions) -> bool:
    """A request that sets or removes Authorization is sent as it is."""
    return not options.anonymous and not any(name.lower() == "authorization" for name in options.headers)
