"""What the client raises. Each error carries the exchange, which is also in the recording."""

from mcprig.core.evidence import Exchange, NotOpened
from mcprig.core.jsonvalue import JsonObject


class WireError(Exception):
    def __init__(self, message: str, exchange: Exchange) -> None:
        super().__init__(message)
        self.exchange = exchange


class NoAnswer(WireError):
    """A request got no usable response."""

    def __init__(self, exchange: Exchange) -> None:
        super().__init__(exchange.summary, exchange)


class ErrorResponse(WireError):
    """The server answered with a JSON-RPC error."""

    def __init__(self, exchange: Exchange) -> None:
        super().__init__(exchange.summary, exchange)
        self.code = exchange.code


class InputUnavailable(WireError):
    """The server wants input for which there is no answer, or never stops asking."""


class ListIncomplete(WireError):
    """A list's pages do not end."""


class CannotOpen(WireError):
    def __init__(self, record: NotOpened) -> None:
        super().__init__(record.reason, record.exchange)
        self.kind = record.kind


def result_of(exchange: Exchange) -> JsonObject:
    if exchange.error is not None:
        raise ErrorResponse(exchange)
    if (result := exchange.result) is None:
        raise NoAnswer(exchange)
    return result
